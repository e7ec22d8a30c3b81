"""What both sides are asked to do, and what is measured of it."""

from pathlib import Path

import msgspec
from msgspec import Struct

from pal.base.messages import Usage

EXPERIMENTS = ("qa", "build", "rag", "launch")


class Step(Struct, frozen=True):
    message: str
    builds: bool = False
    expects: list[str] = []  # Patterns that a right answer holds.
    kept_as: str = ""  # The file that its answer is saved to.


class Task(Struct, frozen=True):
    name: str
    steps: list[Step]
    about: str = ""
    files: dict[str, str] | None = None  # The project. None is a copy of the user's.
    test: str | None = None  # Run after each step that builds.


class StepResult(Struct, frozen=True):
    message: str
    answer: str = ""
    usage: Usage = Usage()
    seconds: float = 0
    changed: list[str] = []
    tests_pass: bool | None = None
    has_edited_tests: bool = False
    is_right: bool | None = None
    error: str | None = None


class Side(Struct, frozen=True):
    steps: list[StepResult]
    usage: Usage
    seconds: float
    tests_pass: bool | None  # At the end.
    right_answers: int
    is_complete: bool  # Every step was taken, and none failed.

    @classmethod
    def of(cls, steps: list[StepResult], wanted: int) -> "Side":
        return cls(
            steps,
            sum((step.usage for step in steps), Usage()),
            round(sum(step.seconds for step in steps), 2),
            next((step.tests_pass for step in reversed(steps) if step.tests_pass is not None), None),
            sum(bool(step.is_right) for step in steps),
            len(steps) == wanted and not any(step.error for step in steps),
        )


class Comparison(Struct, frozen=True):
    name: str
    model: str
    test_command: str | None
    tests_passed_before: bool | None
    pal: Side
    plain: Side
    saved_in: str


def experiment(name: str) -> Task:
    import yaml

    text = (Path(__file__).with_name("experiments") / f"{name}.yaml").read_text(encoding="utf-8")
    return msgspec.convert({"name": name} | yaml.safe_load(text), Task)
