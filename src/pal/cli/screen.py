"""Drawing events for a headless command: the answer on stdout and all else on stderr, or JSON Lines."""

import os
import sys

import click
import msgspec

from pal.base.messages import Usage
from pal.base.signals import Countdown, Noted, Notice, Overview, Progress, Retrying, Signal, TextDelta, ThinkingDelta
from pal.base.text import listed, plural, printable
from pal.changes.diff import FileDiff
from pal.cli.options import echo_json
from pal.store.events import (
    Applied,
    CheckEnded,
    CheckStarted,
    Compacted,
    Concluded,
    Entry,
    FellBack,
    HelperRan,
    Loaded,
    ModelBilled,
    ModelReplied,
    Overflowed,
    Planned,
    Reminded,
    RunStarted,
    ToolFinished,
    ToolStarted,
    Undone,
    UserMessage,
)

_MOST_SOURCES_NAMED = 4
_BAR_WIDTH = 24
_OUTPUT_LINES_SHOWN = 40
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan", "#": "yellow"}
_WHY_COMPACTED = {
    "window": ", to fit the window",
    "pays_back": ", which now pays for itself",
    "cold_cache": ", as the cache had lapsed",
    "no_cache": ", as the endpoint has no cache",
    "asked": "",
}


class Screen:
    def __init__(self, *, as_json: bool = False, is_quiet: bool = False) -> None:
        """`is_quiet` leaves stdout to the command."""
        self.as_json = as_json
        self.has_drawn_events = False
        self._is_quiet = is_quiet
        self.usage = Usage()
        self.model: str | None = None
        self.thread: str | None = None
        self._mid_line = False
        self._mid_progress = False
        self._thinking = False

    def __call__(self, happened: Entry | Signal) -> None:
        event = happened.event if isinstance(happened, Entry) else happened
        if isinstance(happened, Entry) and isinstance(event, RunStarted):
            self.model, self.thread = event.model, happened.thread
        if isinstance(event, ModelReplied | ModelBilled):
            self.usage, self.model = self.usage + event.usage, event.model
        if isinstance(event, Countdown):
            self._in_place(f"Trying again in {event.seconds} s", is_over=not event.seconds)
        elif self.as_json:
            place = {"seq": happened.seq, "at": happened.at} if isinstance(happened, Entry) else {}
            echo_json(msgspec.to_builtins(event) | place)
        elif not (self._is_quiet and isinstance(event, TextDelta)):
            self.has_drawn_events |= isinstance(happened, Entry)
            if isinstance(event, UserMessage) and event.errand:
                self.tell(f"{event.errand.kind.title()} {event.errand.number}:")
            self._draw(event)
            self._draw_follow_up(event)
            self._draw_other_models(event)
            self._draw_memory(event)

    def _draw(self, event: object) -> None:
        match event:
            case TextDelta(text) if text:
                click.echo(printable(text.replace("\r", "")), nl=False)
                self._mid_line = not text.endswith("\n")
            case ThinkingDelta() if not self._thinking:
                self._thinking = True
                self.aside("Thinking...")
            case ModelReplied():
                self._thinking = False
                self.end_line()
            case UserMessage(sources=sources) if sources:
                places = [
                    f"{s.path} ({s.place})" if s.place else f"{s.path}:{s.start}-{s.end}"
                    for s in sources[:_MOST_SOURCES_NAMED]
                ]
                more = f" and {len(sources) - len(places)} more" if len(sources) > len(places) else ""
                self.aside(f"Sent {', '.join(places)}{more}")
            case ToolStarted(title=title):
                self.aside(f"> {title}")
            case ToolFinished(summary=summary) if summary:
                self.aside(f"{'!' if event.failed else ' '} {summary}")
            case Retrying():
                void = " The text so far is void." if self._mid_line else ""
                self.tell(f"{event.reason}{void} Try {event.attempt} of {event.attempts} in {event.seconds:g} s.")
            case Notice(text):
                self.tell(text)
            case Overview():
                self.aside(describe(event))
            case Progress():
                self._progress(event)

    def _draw_follow_up(self, event: object) -> None:
        match event:
            case Reminded(text):
                self.aside("\n".join(f"! {line}" for line in text.split("\n")[1:-2]))
            case Planned(steps):
                kept = f"{plural(len(steps), 'step')} kept, in place of any earlier ones."
                self.tell(f"{kept} `pal plans continue` builds the next; add `all` for all.")
            case Loaded(items) if items[0].is_automatic:
                self.aside(f"Loaded {listed([item.name for item in items])}")
            case Applied(writes) if writes:
                self.tell(f"Applied {listed([write.path for write in writes])}. `pal undo` takes it back.")
            case Applied(carried=[_, *_] as carried):
                self.tell(f"Going on with the earlier apply of {listed([write.path for write in carried])}.")
            case Applied():
                self.tell("Your files already held the staged edits.")
            case CheckStarted(command):
                self.aside(f"> {command}")
            case CheckEnded(command, outcome, summary, output):
                if outcome == "failed" and output.strip():
                    self.tell("\n".join(output.rstrip().split("\n")[-_OUTPUT_LINES_SHOWN:]))
                self.tell(f"{outcome.title()}: {command} ({summary})")
            case Undone(paths, restaged=restaged) if restaged:
                self.tell(f"Rolled back {listed(paths)}.")
            case Concluded(succeeded=True, note=note) if note:
                self.tell(note)

    def _draw_other_models(self, event: object) -> None:
        match event:
            case FellBack(model, fallback, reason):
                self.tell(f"{reason} So {fallback} answers in place of {model}.")
            case HelperRan(job, model, usage, seconds, outcome):
                self.aside(f"Helper {model}, {job}: {outcome} ({describe_usage(usage)}, {seconds:.1f} s)")

    def _draw_memory(self, event: object) -> None:
        match event:
            case UserMessage(notes=notes, recalled=turns):
                for note in notes:
                    self.aside(f"Recalled note {note.id} of {note.date}: {note.text}")
                if turns:
                    self.aside(f"Recalled turn{'s' * (len(turns) > 1)} {', '.join(map(str, turns))}")
            case Noted(name, text):
                self.aside(f"Noted as {name}: {text}")
            case Compacted(reason, before=before, after=after):
                self.aside(f"Compacted from about {before:,} to {after:,} tokens{_WHY_COMPACTED[reason]}.")
                if event.no_room_for:
                    self.tell(f"The window had no room for {listed(event.no_room_for)}.")
            case Overflowed():
                self.aside("The request was too long for the model, so Pal shortens it.")
            case ModelBilled(model, usage, is_summary=True):
                self.aside(f"{model}: {describe_usage(usage)}")

    def end_line(self) -> None:
        if self._mid_line:
            click.echo()
        if self._mid_progress:
            click.echo("\r\x1b[K", nl=False, err=True)
        self._mid_line = self._mid_progress = False

    def tell(self, text: str) -> None:
        self.end_line()
        click.echo(printable(text), err=True)

    def aside(self, text: str) -> None:
        self.end_line()
        click.secho(printable(text), err=True, dim=True, color=_colour())

    def _progress(self, progress: Progress) -> None:
        bar = ("#" * (_BAR_WIDTH * progress.done // progress.total)).ljust(_BAR_WIDTH, "-")
        total = plural(progress.total, "file") if progress.unit == "file" else f"{progress.total:,} {progress.unit}"
        self._in_place(
            f"{progress.label} [{bar}] {progress.done:,} of {total}", is_over=progress.done == progress.total
        )

    def _in_place(self, text: str, *, is_over: bool) -> None:
        if sys.stderr.isatty() and not self.as_json:
            click.echo(f"\r{printable(text)}\x1b[K", nl=False, err=True)
            self._mid_progress = True
            if is_over:
                self.end_line()


def describe_usage(usage: Usage) -> str:
    counts = {"cached": usage.cache_read_tokens, "written to the cache": usage.cache_write_tokens}
    cached = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    cost = "" if not usage.cost else ", under $0.0001" if usage.cost < 0.0001 else f", ${usage.cost:,.4f}"
    about = "about " if usage.estimated else ""
    return f"{about}{usage.input_tokens:,} tokens in{f' ({cached})' * bool(cached)}, {usage.output_tokens:,} out{cost}"


def describe(overview: Overview) -> str:
    parts = [
        overview.model,
        overview.code_tokens and f"map {overview.map_tokens:,} tokens, code {overview.code_tokens:,}",
        overview.definitions
        and f"graph: {plural(overview.definitions, 'definition')}, {plural(overview.references, 'reference')}",
        plural(overview.documents, "document") if overview.files else "nothing indexed yet",
        f"tests: {overview.test_command}" if overview.test_command else "no test command found",
    ]
    return " | ".join(str(part) for part in parts if part)


def echo_diff(diffs: list[FileDiff], *, err: bool = False) -> None:
    """Exact when piped, so that it applies; made harmless and coloured for a terminal."""
    # Git skips the lines between two files' patches.
    patch = "".join("".join(f"# {p.describe(each.path)}\n" for p in each.problems) + each.patch for each in diffs)
    if not (sys.stderr if err else sys.stdout).isatty():
        click.echo(patch.encode(), nl=False, err=err)
        return
    for line in printable(patch).splitlines():
        heading = line.startswith(("diff --git ", "--- ", "+++ "))
        click.secho(line, fg=None if heading else _DIFF_COLOURS.get(line[:1]), bold=heading, err=err, color=_colour())


def _colour() -> bool | None:
    return False if os.environ.get("NO_COLOR") else None
