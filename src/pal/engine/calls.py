"""Taking a reply's tool calls through the gate, and running them."""

import asyncio
import inspect
from collections.abc import Awaitable
from typing import cast

from pal.base.errors import PalError, explain
from pal.base.messages import ToolCall
from pal.context.request import attached_documents, holding
from pal.engine import results, views
from pal.engine.gate import ToolStep, Verdict
from pal.engine.run import Run
from pal.store.events import Staged, Suggested, ToolStarted, UserMessage
from pal.tools.catalog import BoundCall, bind
from pal.tools.tool import ToolContext, ToolResult


async def settle(run: Run, calls: list[ToolCall]) -> bool:
    """Give each call its result, in order, neighbouring reads in parallel. False if one must wait for an answer."""
    reads: list[tuple[ToolCall, BoundCall]] = []
    for call in calls:
        try:
            bound = bind(call)
        except PalError as error:
            run.thread.record(results.failure(run, call, call.name, str(error)))
            continue
        verdict = _judge(run, call, bound)
        if verdict.answer == "deny":
            run.thread.record(results.failure(run, call, bound.title, f"Refused: {verdict.reason}"))
        elif verdict.answer == "allow" and bound.tool.effect == "read":
            reads.append((call, bound))
        else:
            await _together(run, reads)
            reads = []
            if verdict.answer == "ask":
                run.thread.request_approval(views.call_subject(call.id), bound.in_full, verdict, run.rights.level)
                return False
            await _execute(run, call, bound)
    await _together(run, reads)
    return True


def _judge(run: Run, call: ToolCall, bound: BoundCall) -> Verdict:
    events = run.thread.conversation
    answer = views.answer_for(events, call)
    if answer and not answer.approved:
        earlier = " It was cut off by a crash, and its outcome is unknown." if views.was_started(events, call) else ""
        return Verdict("deny", f"The user said no. Do not try it again.{earlier}")
    messages = [event for event in events if isinstance(event, UserMessage)]
    user_words = "\n".join(
        part for message in messages for part in (message.text, *(s.path for s in message.sources), *message.loaded)
    )
    was_started, repeats = views.was_started(events, call), len(views.same_results(events, call))
    step = ToolStep(run.agent, run.rights, bound, _context(run), user_words, was_started, repeats)
    return run.project.gate.decide(step).given(answer)


def _context(run: Run) -> ToolContext:
    events, project = run.thread.conversation, run.project
    request = next(event.text for event in reversed(events) if isinstance(event, UserMessage))
    return ToolContext(
        run.thread.workspace,
        project.index,
        project.settings,
        results.room(run),
        request,
        holding(events, project.mask),
        run.agent.effects,
        attached_documents(events),
        project.mask,
        lambda: project.runner,
        lambda number: results.turn_in_full(events, number),
    )


async def _together(run: Run, reads: list[tuple[ToolCall, BoundCall]]) -> None:
    outcomes = await asyncio.gather(*(_execute(run, call, bound) for call, bound in reads), return_exceptions=True)
    for outcome in outcomes:
        if outcome is not None:
            raise outcome


async def _execute(run: Run, call: ToolCall, bound: BoundCall) -> None:
    thread, tool = run.thread, bound.tool
    thread.record(ToolStarted(call.id, bound.title))
    try:
        if inspect.iscoroutinefunction(tool.run):
            result = await cast(Awaitable[ToolResult], tool.run(bound.args, _context(run)))
        else:
            result = cast(ToolResult, await asyncio.to_thread(tool.run, bound.args, _context(run)))
    except Exception as error:  # A broken tool costs one call, not the run.
        thread.record(results.failure(run, call, "", str(error) if isinstance(error, PalError) else explain(error)))
        return
    finished = await results.finished(run, call, result)
    # In one transaction: after a crash an edit is either staged and answered, or neither.
    staged = [Staged(list(result.changes))] if result.changes else []
    thread.record(*staged, *([Suggested(list(result.checks))] if result.checks else []), finished)
