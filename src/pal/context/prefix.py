"""The tools, system text and project rules that begin every request."""

from functools import cache
from pathlib import Path

from pal.base.messages import ToolSpec
from pal.context.rules import Rule, hashes
from pal.models.wire import Traits
from pal.store.events import Prefix

_PROMPTS = Path(__file__).with_name("prompts")


@cache
def prompt(name: str) -> str:
    return (_PROMPTS / f"{name}.md").read_text(encoding="utf-8").strip()


def pals_opening(traits: Traits, skills: str, *, is_chat: bool) -> list[str]:
    if traits.dialect == "whole":
        return [prompt("tiny_system")]
    return [prompt("chat_system" if is_chat else "system"), skills]


def build_prefix(model: str, traits: Traits, opening: list[str], tools: list[ToolSpec], rules: list[Rule]) -> Prefix:
    system = "\n".join([*filter(None, opening), *(rule.block for rule in rules)])
    tools = [] if traits.dialect == "whole" else tools
    return Prefix(model, traits.dialect, traits.window, system, tools, hashes(rules), traits.sees_images)
