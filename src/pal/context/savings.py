"""What a plain chat would have been sent in place of what Pal sends."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from pal.base.files import digest
from pal.base.markup import block
from pal.models.size import cautious_tokens
from pal.store.events import Event, ToolFinished, UserMessage
from pal.store.parts import Saving, SavingStage

_SAMPLES, _SAMPLE_LENGTH = 40, 500


class Comparison(Struct, frozen=True):
    stage: SavingStage
    plain: str
    sent: str
    files: list[str] = []  # The versions that the plain chat holds from now on.

    @property
    def estimated(self) -> Saving:
        return Saving(self.stage, _roughly(self.plain) - _roughly(self.sent), files=self.files)


def _roughly(text: str) -> int:
    """A long text is judged by samples, as the first request waits for this."""
    if len(text) <= _SAMPLES * _SAMPLE_LENGTH:
        return cautious_tokens(text)
    sample = "".join(text[at : at + _SAMPLE_LENGTH] for at in range(0, len(text), len(text) // _SAMPLES))
    return cautious_tokens(sample) * len(text) // len(sample)


def by_stage(comparisons: Iterable[Comparison]) -> list[Comparison]:
    stages: dict[SavingStage, Comparison] = {}
    for each in comparisons:
        if each.plain != each.sent or each.files:
            sum_ = stages.get(each.stage) or Comparison(each.stage, "", "")
            stages[each.stage] = Comparison(
                each.stage, sum_.plain + each.plain, sum_.sent + each.sent, sum_.files + each.files
            )
    return list(stages.values())


def version(path: str, text: str) -> str:
    return f"{path}@{digest(text.rstrip().encode(errors='replace'))[:8]}"


def pasted_versions(events: Sequence[Event]) -> set[str]:
    savings = (each for event in events if isinstance(event, UserMessage | ToolFinished) for each in event.savings)
    return {file for each in savings for file in each.files}


def for_excerpts(sent: dict[str, str], whole: dict[str, str], pasted: set[str]) -> Iterator[Comparison]:
    """Both are by path. The plain chat pastes each version of a file once, so a later excerpt of it is a loss."""
    for path, excerpts in sent.items():
        if (name := version(path, whole[path])) in pasted:
            yield Comparison("excerpts", "", excerpts)
        else:
            yield Comparison("excerpts", block("file", whole[path], path=path), excerpts, [name])
