"""Asking the user, or waiting for a signal. The gate pauses the call until there is an answer."""

from typing import Annotated

from msgspec import Meta, Struct

from pal.base.json_text import json_or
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


class WaitForSignal(Struct, forbid_unknown_fields=True):
    name: Annotated[str, Meta(pattern=r"^[A-Za-z0-9_.:-]{1,100}$")]


def _pass_on_the_value(args: WaitForSignal, context: ToolContext) -> ToolResult:
    return ToolResult(context.answer, shorten(context.answer, 200), data={"value": json_or(context.answer, None)})


WAIT_FOR_SIGNAL = Tool(
    "wait_for_signal",
    "Pause until a value of this name is sent to the run, and return it.",
    WaitForSignal,
    _pass_on_the_value,
    effect="wait",
    repeatable=True,
)
