"""Agents are data: Markdown instructions under front matter that says what they may do."""

from pathlib import Path

import msgspec

from pal.base.cache import remembered
from pal.base.errors import UsageError
from pal.tools.tool import Effect

_BUILT_IN = Path(__file__).with_name("agents")


class Agent(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    description: str
    instructions: str
    tools: list[str]  # Listed in the prefix. Agents with the same list share a cache.
    effects: frozenset[Effect]  # Enforced by the gate, whatever is listed.
    keeps_steps: bool = False  # The numbered list in its answer becomes the plan's steps.
    model: str | None = None  # Or a capability. The user's choice for the agent comes first.

    @property
    def prepares_edits(self) -> bool:
        return "stage" in self.effects or self.keeps_steps


def agent_names() -> list[str]:
    return sorted(path.stem for path in _BUILT_IN.glob("*.md"))


def load_agent(name: str) -> Agent:
    if name not in agent_names():
        raise UsageError(f"There is no agent {name}. Use one of {', '.join(agent_names())}.")
    text = (_BUILT_IN / f"{name}.md").read_text(encoding="utf-8")
    return remembered(f"agent-{name}", text, Agent, lambda: _parse(name, text))  # Importing YAML is the slow part.


def _parse(name: str, text: str) -> Agent:
    from pal.base.yaml_text import parse_yaml

    _, front_matter, body = text.split("---\n", 2)
    return msgspec.convert({**parse_yaml(front_matter, name), "name": name, "instructions": body.strip()}, Agent)
