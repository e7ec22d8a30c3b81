"""Events in words, for every front end that shows text. Streams, progress and tool calls are each one's own to draw."""

import re
from collections.abc import Callable, Iterator, Mapping

from msgspec import Struct

from pal.base.messages import Usage
from pal.base.signals import Countdown, Noted, Notice, Overview, Progress, Retrying, ThinkingDelta
from pal.base.text import listed, plural
from pal.store import events as stored

_MOST_SOURCES_NAMED = 4
_OUTPUT_LINES_SHOWN = 40
_WHY_COMPACTED = {
    "window": ", to fit the window",
    "pays_back": ", which now pays for itself",
    "cold_cache": ", as the cache had lapsed",
    "no_cache": ", as the endpoint has no cache",
    "asked": "",
}
_FOR_A_TERMINAL = re.compile(
    r"(?:(?<=[.?!] )|^)[^.`]*`pal (?:ask --continue|apply|reject|undo)[^`]*`(?:[^.`]|`[^`]*`)*\."
)
Wording = Mapping[str, str | Callable[[re.Match[str]], str]]  # Patterns and their replacements, taken in order.


class Line(Struct, frozen=True):
    text: str
    is_aside: bool = False  # Shown faintly.


def lines_about(event: object, *, is_mid_reply: bool) -> Iterator[Line]:
    match event:
        case stored.UserMessage():
            yield from _about_message(event)
        case Retrying():
            void = " The text so far is void." if is_mid_reply else ""
            yield Line(f"{event.reason}{void} Try {event.attempt} of {event.attempts} in {event.seconds:g} s.")
        case Notice(text):
            yield Line(text)
        case stored.FellBack(model, fallback, reason):
            yield Line(f"{reason} So {fallback} answers in place of {model}.")
        case stored.HelperRan(job, model, usage, seconds, outcome):
            yield Line(f"Helper {model}, {job}: {outcome} ({describe_usage(usage)}, {seconds:.1f} s)", is_aside=True)
        case _:
            yield from (*_about_context(event), *_about_edits(event))


def _about_message(message: stored.UserMessage) -> Iterator[Line]:
    if message.errand:
        yield Line(f"{message.errand.kind.title()} {message.errand.number}:")
    if sources := message.sources:
        named = sources[:_MOST_SOURCES_NAMED]
        places = [f"{s.path} ({s.place})" if s.place else f"{s.path}:{s.start}-{s.end}" for s in named]
        more = f" and {len(sources) - len(places)} more" if len(sources) > len(places) else ""
        yield Line(f"Sent {', '.join(places)}{more}", is_aside=True)
    for note in message.notes:
        yield Line(f"Recalled note {note.id} of {note.date}: {note.text}", is_aside=True)
    if message.session:
        yield Line(f"Recalled the session {message.session}", is_aside=True)
    if turns := message.recalled:
        yield Line(f"Recalled turn{'s' * (len(turns) > 1)} {', '.join(map(str, turns))}", is_aside=True)


def _about_context(event: object) -> Iterator[Line]:
    match event:
        case Noted(name, text):
            yield Line(f"Noted as {name}: {text}", is_aside=True)
        case stored.Compacted(reason, before=before, after=after):
            yield Line(f"Compacted from about {before:,} to {after:,} tokens{_WHY_COMPACTED[reason]}.", is_aside=True)
            if event.no_room_for:
                yield Line(f"The window had no room for {listed(event.no_room_for)}.")
        case stored.Overflowed():
            yield Line("The request was too long for the model, so Pal shortens it.", is_aside=True)
        case stored.Reminded(text):
            yield Line("\n".join(f"! {line}" for line in text.split("\n")[1:-2]), is_aside=True)
        case stored.Loaded(items) if items[0].is_automatic:
            yield Line(f"Loaded {listed([item.name for item in items])}", is_aside=True)


def _about_edits(event: object) -> Iterator[Line]:
    match event:
        case stored.Planned(steps):
            kept = f"{plural(len(steps), 'step')} kept, in place of any earlier ones."
            yield Line(f"{kept} `pal plans continue` builds the next; add `all` for all.")
        case stored.Applied(writes) if writes:
            yield Line(f"Applied {listed([write.path for write in writes])}. `pal undo` takes it back.")
        case stored.Applied(carried=[_, *_] as carried):
            yield Line(f"Going on with the earlier apply of {listed([write.path for write in carried])}.")
        case stored.Applied():
            yield Line("Your files already held the staged edits.")
        case stored.CheckEnded(command, outcome, summary, output):
            if outcome == "failed" and output.strip():
                yield Line("\n".join(output.rstrip().split("\n")[-_OUTPUT_LINES_SHOWN:]))
            yield Line(f"{outcome.title()}: {command} ({summary})")
        case stored.Undone(paths, restaged=restaged) if restaged:
            yield Line(f"Rolled back {listed(paths)}.")
        case stored.Concluded(succeeded=True, note=note) if note:
            yield Line(note)


def activity_of(event: stored.ModelCalled | ThinkingDelta | Countdown | Progress) -> str:
    """What is going on from now on; empty once it is over."""
    match event:
        case stored.ModelCalled(model):
            return f"Waiting for {model}"
        case ThinkingDelta():
            return "Thinking"
        case Countdown(seconds):
            return f"Trying again in {seconds} s" if seconds else ""
        case Progress(label, done, total, unit):
            whole = f"{total:,} MB" if unit == "MB" else plural(total, unit)
            return f"{label} {done:,} of {whole}" if done < total else ""


def describe_usage(usage: Usage) -> str:
    counts = {"cached": usage.cache_read_tokens, "written to the cache": usage.cache_write_tokens}
    cached = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    cost, about = f", {describe_cost(usage.cost)}" if usage.cost else "", "about " if usage.estimated else ""
    return f"{about}{usage.input_tokens:,} tokens in{f' ({cached})' * bool(cached)}, {usage.output_tokens:,} out{cost}"


def describe_cost(cost: float) -> str:
    return "free" if not cost else "under $0.0001" if cost < 0.0001 else f"${cost:,.4f}"


def overview_parts(overview: Overview) -> list[str]:
    parts = [
        overview.model,
        overview.code_tokens and f"map {overview.map_tokens:,} tokens, code {overview.code_tokens:,}",
        overview.definitions
        and f"graph: {plural(overview.definitions, 'definition')}, {plural(overview.references, 'reference')}",
        overview.files and plural(overview.documents, "document"),
        f"tests: {overview.test_command}"
        if overview.test_command
        else overview.definitions and "no test command found",
    ]
    return [str(part) for part in parts if part]


def reworded(text: str, wording: Wording) -> str:
    """The engine advises a shell's user. A front end's `wording` says how the same is done there."""
    for advice, there in wording.items():
        text = re.sub(advice, there, text)
    return text


def without_commands(problem: str) -> str:
    """Without the engine's advice to someone at a terminal."""
    return _FOR_A_TERMINAL.sub("", problem).strip() or problem
