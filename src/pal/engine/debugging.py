"""Debugging a command: while it fails, Build gets its output and proposes a fix."""

from collections.abc import Sequence

from pal.base.text import listed, plural
from pal.engine import applying, views
from pal.engine.gate import PutBackStep
from pal.engine.rewind import go_back
from pal.engine.work import Work
from pal.sandbox.command import Command
from pal.store.events import Applied, CheckEnded, Concluded, DebugStarted, Event, RunStatus, after_latest, latest
from pal.store.parts import Errand


def session(events: Sequence[Event]) -> DebugStarted | None:
    """The debug session that is under way."""
    return latest(views.present_job(events), DebugStarted)


async def run_command(work: Work) -> RunStatus:
    """The user gave the command, and means it as their shell would run it."""
    await applying.run_check(work, Command(_started(work).command, network=True, real_folder=True))
    return "done"


async def judge(work: Work) -> RunStatus:
    events, started = work.thread.events, _started(work)
    check, repairs = latest(events, CheckEnded), views.repairs_so_far(events)
    if check and check.outcome == "passed":
        *_, last = Applied([]), *_fixes(work)  # It carries the ones before.
        headline = [f"Make `{started.command}` pass"] * (len(last.summaries) > 1)
        return await applying.conclude(work, last, [*headline, *last.summaries])
    if repairs < started.tries:
        request = f"The command `{started.command}` fails. Fix the cause; it is run again afterwards."
        return await work.errand(request, Errand("repair", repairs + 1, is_sequel=True))
    return _give_up(work, f"It still fails after {plural(repairs, 'attempt')}.")


async def offer_fix(work: Work) -> RunStatus:
    if not work.thread.ledger.staged:
        return _give_up(work, "Build proposed no fix.")
    verdict = work.permit(*applying.question(work))
    if verdict.answer == "deny":
        return _give_up(work, "The last fix was not applied.")
    if verdict.answer == "allow":
        applying.write(work, checks=())
    return "done" if verdict.answer == "allow" else "paused"


def _give_up(work: Work, why: str) -> RunStatus:
    thread, fixes = work.thread, len(_fixes(work))
    state = ""
    if fixes:
        action = f"put back: everything as it was before {plural(fixes, 'applied change')}"
        verdict = work.permit(PutBackStep(), "put-back", action)
        if verdict.answer == "ask":
            return "paused"
        state = " What was applied stays; `pal undo` takes it back."
        if verdict.answer == "allow":
            start = work.project.store.threads.line(thread.id, only=[DebugStarted])[-1].seq
            left_alone = go_back(work.project, thread, start, code=True, conversation=False).left_alone
            but = f", but for {listed(left_alone)}, which you changed since" if left_alone else ""
            state = f" Everything was put back{but}."
    thread.record(Concluded(False, why + state))
    return "failed"


def _started(work: Work) -> DebugStarted:
    started = session(work.thread.events)
    assert started is not None, "only a debug session leads here"
    return started


def _fixes(work: Work) -> list[Applied]:
    return [event for event in after_latest(work.thread.events, DebugStarted) if isinstance(event, Applied)]
