"""The one place that answers allow, ask or deny before every step."""

from collections.abc import Callable, Iterable
from typing import Literal

from msgspec import Struct

from pal.base.errors import PalError
from pal.base.messages import Dialect
from pal.base.settings import Autonomy
from pal.engine.agent import Agent
from pal.tools.catalog import BoundCall
from pal.tools.tool import ToolContext


class ModelStep(Struct, frozen=True):
    rounds: int  # Of tool calls, so far in this turn.
    max_rounds: int
    dialect: Dialect


class ToolStep(Struct, frozen=True):
    agent: Agent
    autonomy: Autonomy
    call: BoundCall
    context: ToolContext
    user_words: str  # All that the user typed or attached by name in this conversation.
    started_before: bool  # And never finished, so its outcome is unknown.


class ApplyStep(Struct, frozen=True):
    autonomy: Autonomy


Step = ModelStep | ToolStep | ApplyStep


class Verdict(Struct, frozen=True):
    answer: Literal["allow", "ask", "deny"]
    reason: str = ""


ALLOW = Verdict("allow")
Rule = Callable[[Step], Verdict | None]  # None: this rule has no opinion.


class Gate:
    def __init__(self, rules: Iterable[Rule]) -> None:
        self._rules = list(rules)

    def add(self, rule: Rule) -> None:
        self._rules.append(rule)

    def decide(self, step: Step, *, approved: bool = False) -> Verdict:
        """The strictest rule wins. An approval settles an ask, and never a denial."""
        verdicts = []
        for rule in self._rules:
            try:
                verdict = rule(step)
            except Exception as error:  # A gate that cannot decide denies.
                return Verdict("deny", str(error) if isinstance(error, PalError) else f"A rule failed: {error!r}.")
            if verdict and verdict.answer == "deny":
                return verdict
            verdicts += [verdict] if verdict else []
        if not verdicts:
            return Verdict("deny", "No rule allows this.")
        reasons = [verdict.reason for verdict in verdicts if verdict.answer == "ask"]
        return Verdict("ask", " ".join(reasons)) if reasons and not approved else ALLOW
