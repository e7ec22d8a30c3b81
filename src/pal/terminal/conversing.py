"""Seeing an action through with the user: setting a model up, questions, approvals and the diff."""

import asyncio
from typing import TYPE_CHECKING

from rich.text import Text

from pal.base.errors import PalError
from pal.base.text import plural
from pal.changes.diff import FileDiff
from pal.engine import approvals, attending, review
from pal.engine.outcome import Outcome
from pal.engine.views import APPLY_SUBJECT
from pal.store.events import ApprovalRequested
from pal.terminal import diffs, ink
from pal.terminal.state import Card, Option
from pal.terminal.wizard import Wizard

if TYPE_CHECKING:
    from pal.terminal.session import Action, Session

_YES, _NO = Option("y", "Yes"), Option("n", "No")
_WRITE, _KEEP = Option("y", "Yes, write them"), Option("n", "No, keep them staged")
_BY_HUNK, _REJECT = Option("h", "Choose hunk by hunk"), Option("r", "Reject them")


def carry_out(session: "Session", action: "Action[Outcome]") -> Outcome:
    outcome, project = _once_set_up(session, action), session.project
    while outcome.status != "interrupted":
        if request := outcome.approval:
            session.ring()
            if (following := _put(session, request, outcome.staged)) is None:
                return outcome
            outcome = following
        elif outcome.error:
            raise PalError(outcome.error)
        elif session.has_new_edits and outcome.staged:
            outcome = session.run(review.offer(project, None))
        else:
            return outcome
    raise asyncio.CancelledError


def _once_set_up(session: "Session", action: "Action[Outcome]") -> Outcome:
    session.has_new_edits = False
    return Wizard(session.project, session.run, session).with_a_model(action)


def _put(session: "Session", request: ApprovalRequested, staged: list[FileDiff]) -> Outcome | None:
    """None if it is left unanswered."""
    if request.options:
        return _question(session, request)
    if request.subject.startswith(APPLY_SUBJECT):
        return _edits(session, request, staged)
    session.out.gap()
    session.out.show([ink.unwrapped(ink.styled(request.action, "bold"))])
    always = Option("a", f"Yes, and always {request.always}")
    options = [_YES, _NO, *[always] * bool(request.always)]
    if (picked := _picked(session, request, f"{request.reason} Go ahead?", options)) is None:
        return None
    return session.run(approvals.answer(session.project, request.id, approved=picked != _NO, always=picked == always))


def _question(session: "Session", request: ApprovalRequested) -> Outcome:
    keys = session.state.shortcuts
    session.out.gap()
    session.out.show(ink.wrapped(ink.styled(request.reason, "bold"), session.out.width(), Text("? ", "bold cyan")))
    options = [Option(str(number), text) for number, text in enumerate(request.options, 1)]
    hint = f"A number, or arrows and {keys.label('send')} · or type your own · {keys.label('stop')} skips"
    while isinstance(picked := session.pick(Card(options, hint, selected=0)), str) and _is_command(session, picked):
        if not attending.is_waiting(session.project, request):
            return Outcome("done")
    text = picked.label if isinstance(picked, Option) else picked or ""
    _show_answer(session, text or "Skipped")
    return session.run(approvals.answer(session.project, request.id, approved=True, text=text))


def _edits(session: "Session", request: ApprovalRequested, staged: list[FileDiff]) -> Outcome | None:
    project, session.has_new_edits, session.state.staged = session.project, False, len(staged)
    session.show_figures()
    session.out.show([*diffs.coloured(staged), ""])
    warning = request.reason.removeprefix("This writes to your files").strip(".")
    question = f"Write the edits to {plural(len(staged), 'file')}{warning}?"
    has_parts = sum(max(each.hunks, 1) for each in staged) > 1
    picked = _picked(session, request, question, [_WRITE, _KEEP, *[_BY_HUNK] * has_parts, _REJECT])
    declined = _declined(session, staged) if picked == _BY_HUNK else {}
    if picked is None:
        return None
    if declined:
        session.tell(f"Left out: {', '.join(_named(path, hunks) for path, hunks in declined.items())}.")
        return session.run(review.apply_part(project, request, declined))
    is_approved = picked in (_WRITE, _BY_HUNK) and declined is not None
    outcome = session.run(approvals.answer(project, request.id, approved=is_approved))
    if picked == _REJECT and outcome.staged and not outcome.approval:
        session.run_program("reject", ".")
    elif not is_approved and outcome.staged:
        session.out.tell("They stay staged: /apply writes them, and /reject drops them.", "dim")
    return outcome


def _declined(session: "Session", staged: list[FileDiff]) -> dict[str, list[int]] | None:
    """The hunks to leave out; none stands for a whole file. None if the user gives up."""
    parts = [(diff, number, hunk) for diff in staged for number, hunk in enumerate(diffs.hunks_of(diff) or [[]], 1)]
    take, leave, take_rest = Option("y", "Write it"), Option("n", "Leave it out"), Option("a", "Write it and the rest")
    hint, declined = f"{session.state.shortcuts.label('stop')} writes nothing", dict[str, list[int]]()
    for at, (diff, number, hunk) in enumerate(parts, 1):
        session.out.show(["", *diffs.heading(diff), *diffs.hunk_lines(hunk), ""])
        session.out.tell(f"Change {at} of {len(parts)}", "bold")
        while isinstance(picked := session.pick(Card([take, leave, take_rest], hint)), str):
            session.state.queue.append(picked)
        if picked is None:
            return None
        _show_answer(session, picked.label)
        if picked == take_rest:
            break
        if picked == leave:
            declined.setdefault(diff.path, []).append(number)
    counts = {diff.path: max(diff.hunks, 1) for diff in staged}
    return {path: hunks * (len(hunks) < counts[path]) for path, hunks in declined.items()}


def _picked(session: "Session", request: ApprovalRequested, question: str, options: list[Option]) -> Option | None:
    """A message in place of an answer is sent next. A command is run, and the card comes back."""
    is_for_edits, stop = request.subject.startswith(APPLY_SUBJECT), session.state.shortcuts.label("stop")
    hint = f"Or type what to {'change' if is_for_edits else 'do instead'} · {stop} leaves it for later"
    session.out.tell(question, "bold" * is_for_edits)
    while isinstance(picked := session.pick(Card(options, hint)), str) and _is_command(session, picked):
        if not attending.is_waiting(session.project, request):
            return None
        session.out.tell(question if is_for_edits else f"{request.action}\n{question}", "bold")
    if isinstance(picked, Option):
        _show_answer(session, picked.label)
        return picked
    if picked:
        session.state.queue.appendleft(picked)
    else:
        session.out.tell(f"Left for later. {'/apply' if is_for_edits else '/continue'} asks again.", "yellow")
        session.empty_queue()
    return None


def _is_command(session: "Session", line: str) -> bool:
    """If it is one, it has been run."""
    if line.startswith("/"):
        session.echo_typed(line)
        with session.reporting():
            session.dispatch(session, line)
        session.out.gap()
    return line.startswith("/")


def _named(path: str, hunks: list[int]) -> str:
    return f"{path} (hunk {', '.join(map(str, hunks))})" if hunks else path


def _show_answer(session: "Session", text: str) -> None:
    session.out.show(ink.wrapped(ink.styled(text, "cyan"), session.out.width(), Text("→ ", "cyan")))
