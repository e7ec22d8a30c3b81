"""Taking a reply's tool calls through the gate, and running them."""

import asyncio
import inspect
from collections.abc import Awaitable
from functools import partial
from typing import cast

from msgspec.structs import replace

from pal.base.errors import PalError, explain
from pal.base.markup import block
from pal.base.messages import ToolCall
from pal.context import skills
from pal.context.request import attached_documents, holding
from pal.engine import hooks, results, views
from pal.engine.gate import ToolStep, Verdict
from pal.engine.project import Project
from pal.engine.run import Run
from pal.index.pack import Excerpt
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
        verdict = await _with_hooks(run, call, bound, _judge(run, call, bound))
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
    is_attended = run.project.is_attended or answer is not None
    step = ToolStep(run.agent, run.rights, bound, _context(run), user_words, was_started, repeats, is_attended)
    return run.project.gate.decide(step).given(answer)


async def _with_hooks(run: Run, call: ToolCall, bound: BoundCall, verdict: Verdict) -> Verdict:
    """They have their say before the user is asked, and so not again after the answer."""
    if verdict.answer == "deny" or views.answer_for(run.thread.conversation, call):
        return verdict
    heard = await hooks.fire(run.project, "PreToolUse", run.thread.id, bound.tool.name, **_facts(call, bound))
    if heard.objection:
        return Verdict("deny", heard.objection)
    return Verdict("ask", heard.question) if heard.question and verdict.answer == "allow" else verdict


def _facts(call: ToolCall, bound: BoundCall) -> dict[str, object]:
    return {"tool_name": bound.tool.name, "tool_input": bound.arguments, "tool_use_id": call.id}


def _context(run: Run, answer: str = "") -> ToolContext:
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
        lambda path: skills.text_of(skills.skills_of(project.folder, project.tell_once), path),
        partial(_documents_like, project),
        answer,
    )


async def _documents_like(project: Project, query: str) -> list[Excerpt]:
    from pal.engine.likeness import documents_like

    return await documents_like(project, query)


async def _together(run: Run, reads: list[tuple[ToolCall, BoundCall]]) -> None:
    outcomes = await asyncio.gather(*(_execute(run, call, bound) for call, bound in reads), return_exceptions=True)
    for outcome in outcomes:
        if outcome is not None:
            raise outcome


async def _execute(run: Run, call: ToolCall, bound: BoundCall) -> None:
    thread, tool, answered = run.thread, bound.tool, views.answer_for(run.thread.conversation, call)
    thread.record(ToolStarted(call.id, bound.title))
    try:
        context = _context(run, answered.text if answered else "")
        if inspect.iscoroutinefunction(tool.run):
            result = await cast(Awaitable[ToolResult], tool.run(bound.args, context))
        else:
            result = cast(ToolResult, await asyncio.to_thread(tool.run, bound.args, context))
    except Exception as error:  # A broken tool costs one call, not the run.
        thread.record(results.failure(run, call, "", str(error) if isinstance(error, PalError) else explain(error)))
        return
    finished = await results.finished(run, call, result)
    facts = _facts(call, bound) | {"tool_response": finished.output}
    heard = await hooks.fire(run.project, "PostToolUse", thread.id, tool.name, **facts)
    if remark := heard.objection or heard.context:
        finished = replace(finished, output=f"{finished.output}\n{block('hook', remark)}", ends_turn=False)
    # In one transaction: after a crash an edit is either staged and answered, or neither.
    staged = [Staged(list(result.changes))] if result.changes else []
    thread.record(*staged, *([Suggested(list(result.checks))] if result.checks else []), finished)
