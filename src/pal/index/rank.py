"""Ranking files and their chunks: for a task, by where its change would go; for a question, by where its answer is."""

import heapq
import math
from collections.abc import Callable, Collection, Sequence

from msgspec import Struct

from pal.index.answers import answer_chances
from pal.index.chunks import Chunk
from pal.index.closeup import Closeup
from pal.index.evidence import Evidence
from pal.index.kinds import Kind
from pal.index.model import Signals, Stage, chances, softmax
from pal.index.records import File
from pal.index.shortlist import Shortlist

Model = Callable[[Stage, Signals], list[float]]
CLOSELY_READ = 8
_WORTH_READING = 0.02  # The chance that a kind needs for its files to be read closely.
# Log odds against source. Tests and docs repeat the words of the code that they are about, and would bury it.
_ODDS = {Kind.SOURCE: 0.0, Kind.TEST: -4.0, Kind.DOCUMENT: -2.5, Kind.OTHER: -2.0}
_REPORT_ODDS, _ASKED_FOR_ODDS, _NAMED_ODDS = -4.0, 7.0, 5.0
_SHARPNESS = 7  # A kind whose best match is half as good loses 4.9 in log odds.


class Ranked(Struct, frozen=True):
    file: File
    chance: float
    chunks: Sequence[tuple[Chunk, float]] = ()  # With their chances, where the file was read closely.


def rank(evidence: Evidence, kinds: Collection[Kind], without: Collection[str], model: Model = chances) -> list[Ranked]:
    """Best first."""
    holds_news = evidence.holding_new_words()

    def is_wanted(file: File) -> bool:
        return file.kind in kinds and file.path not in without and holds_news(file)

    ranked = (
        _for_task(evidence, is_wanted, model)
        if evidence.question.intent.is_task
        else _for_question(evidence, is_wanted)
    )
    return sorted(ranked, key=lambda each: -each.chance)


def _for_question(evidence: Evidence, is_wanted: Callable[[File], bool]) -> list[Ranked]:
    """A file is as good as its few best chunks, so that a long one does not win by length."""
    return [
        Ranked(file, sum(chance / place for place, chance in enumerate(heapq.nlargest(3, best), 1)), chunks)
        for file, chunks in answer_chances(evidence, is_wanted).items()
        if (best := [chance for _, chance in chunks])
    ]


def _for_task(evidence: Evidence, is_wanted: Callable[[File], bool], model: Model) -> list[Ranked]:
    """Fitted models order the files of one kind, and the wording decides between kinds."""
    shortlist = Shortlist(evidence)
    candidates = {kind: files for kind in Kind if (files := list(filter(is_wanted, shortlist.candidates(kind))))}
    ranked = []
    for kind, chance in _kind_chances(evidence, candidates).items():
        files = candidates[kind]
        first = sorted(zip(model("shortlist", shortlist.signals(files)), files, strict=True), key=lambda pair: -pair[0])
        count = CLOSELY_READ if chance >= _WORTH_READING else 0
        close = _read_closely(evidence, first[:count], chance, model) if count else []
        ceiling = min((each.chance for each in close), default=1)
        ranked += [*close, *(Ranked(file, min(chance * own, ceiling)) for own, file in first[count:])]
    return ranked


def _read_closely(evidence: Evidence, first: list[tuple[float, File]], of_kind: float, model: Model) -> list[Ranked]:
    closeup = Closeup(evidence, [file for _, file in first], [chance for chance, _ in first])
    of_chunks = model("chunks", closeup.chunk_signals())
    total = of_kind * sum(closeup.before)
    ranked = []
    for parts, own, inside in zip(
        closeup.parts, model("final", closeup.file_signals(of_chunks)), closeup.split(of_chunks), strict=True
    ):
        scale = total * own / sum(inside)
        ranked.append(
            Ranked(parts.file, total * own, [(c, scale * p) for c, p in zip(parts.chunks, inside, strict=True)])
        )
    return ranked


def _kind_chances(evidence: Evidence, candidates: dict[Kind, list[File]]) -> dict[Kind, float]:
    question, odds = evidence.question, {}
    named = evidence.frames + (
        [] if question.intent.is_report else [each for each in evidence.mentioned if each.has_suffix]
    )
    for kind, files in candidates.items():
        strength = evidence.strength({file.key for file in files})
        odds[kind] = _ODDS[kind] + _SHARPNESS * math.log(strength + 0.05)
        odds[kind] += _REPORT_ODDS * (question.intent.is_report and kind != Kind.SOURCE)
        odds[kind] += _ASKED_FOR_ODDS * (kind in question.intent.asks_for)
        odds[kind] += _NAMED_ODDS * any(file.kind == kind for each in named for file in each.files)
    return dict(zip(odds, softmax(list(odds.values())), strict=True)) if odds else {}
