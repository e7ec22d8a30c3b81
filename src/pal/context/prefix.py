"""The tools, system text and project rules that begin every request."""

from pathlib import Path

from pal.base.messages import ToolSpec
from pal.context.rules import Rule, hashes
from pal.models.wire import Traits
from pal.store.events import Prefix

_PROMPTS = Path(__file__).with_name("prompts")


def prompt(name: str) -> str:
    return (_PROMPTS / f"{name}.md").read_text(encoding="utf-8").strip()


def build_prefix(
    model: str, traits: Traits, tools: list[ToolSpec], rules: list[Rule], skills: str, *, is_chat: bool
) -> Prefix:
    tiny = traits.dialect == "whole"
    opening = [prompt("tiny_system")] if tiny else [prompt("chat_system" if is_chat else "system"), skills]
    system = "\n".join([*filter(None, opening), *(rule.block for rule in rules)])
    return Prefix(
        model, traits.dialect, traits.window, system, [] if tiny else tools, hashes(rules), traits.sees_images
    )
