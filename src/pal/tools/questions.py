"""Asking the user. The gate pauses the call until there is an answer."""

from typing import Annotated

from msgspec import Meta, Struct

from pal.base.text import shorten
from pal.tools.tool import Tool, ToolContext, ToolResult


class AskUser(Struct):
    question: str
    options: Annotated[list[str], Meta(min_length=2, max_length=4)]


def _pass_on_the_answer(args: AskUser, context: ToolContext) -> ToolResult:
    if not context.answer:
        return ToolResult("The user skipped it. Go on with your best guess, and say what you assumed.", "skipped")
    return ToolResult(f"The user answered: {context.answer}", shorten(context.answer, 200))


ASK_USER = Tool(
    "ask_user",
    "In Ask mode only, and only if the request is ambiguous: ask the user. Put the best option first.",
    AskUser,
    _pass_on_the_answer,
    effect="question",
    repeatable=True,
)
