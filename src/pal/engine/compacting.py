"""Compacting the latest conversation because the user asks: by rule, or with a summary by the model."""

from msgspec.structs import replace

from pal.base.errors import PalError, UsageError
from pal.base.messages import Prompt
from pal.base.text import estimate_tokens, valid_unicode
from pal.context.prefix import prompt
from pal.context.request import build_request
from pal.engine import fitting, views
from pal.engine.agent import load_agent
from pal.engine.calling import call
from pal.engine.choosing import Choices, model_for, required
from pal.engine.current import existing, latest_plan
from pal.engine.project import Project
from pal.engine.run import Run
from pal.engine.thread import HeldThread, wait_for_lease
from pal.engine.work import working
from pal.models.size import request_size, size_of
from pal.store.events import Compacted, ModelBilled, ModelReplied, RunStarted, latest

MOST_FOCUS_TOKENS = 300
_SUMMARY_TOKENS = 500  # One of the length that was asked for is taken, even in place of less.


async def compact(project: Project, focus: str = "") -> Compacted | None:
    """With no focus, the last turn stays whole; None if that leaves nothing to gain."""
    focus = project.mask.hide(valid_unicode(focus).strip())
    if estimate_tokens(focus) > MOST_FOCUS_TOKENS:
        raise UsageError(f"A focus has at most {MOST_FOCUS_TOKENS} tokens. Name the topic in a sentence.")
    async with working(project, await wait_for_lease(project, existing(latest_plan(project))), None) as work:
        thread = work.thread
        if latest(thread.conversation, ModelReplied) is None:
            return None
        if views.open_calls(thread.conversation):
            raise UsageError(
                "The last turn is paused. Answer it with `pal approve` or `pal deny`, or send a new message."
            )
        if not focus:
            return _by_rule(project, thread)
        previous = latest(thread.events, RunStarted)
        agent = load_agent(previous.agent if previous else "ask")
        work.model = required(await model_for(project, Choices(), agent, previous), "A summary", project)
        run = Run(project, thread, agent, work.model, work.rights)
        await run.freeze_prefix()
        return _by_rule(project, thread, await thread.until_cancelled(_summary(run, focus)))


def _by_rule(project: Project, thread: HeldThread, summary: str = "") -> Compacted | None:
    work = fitting.compactor(project, thread, thread.conversation, is_mid_turn=False)
    work = replace(work, pinned=replace(work.pinned, summary=summary))
    last = work.turns[-1]
    by_tokens = replace(work, settings=replace(work.settings, hot_turns=1)).usual_cut(is_paging=True)
    made = work.at(len(work.said) if summary else max(last.start, by_tokens), "asked")
    if made.after >= made.before + _SUMMARY_TOKENS * bool(summary):
        return None
    thread.record(made)
    return made


async def _summary(run: Run, focus: str) -> str:
    """The request only adds to the last one, so it is read from the cache."""
    thread, question = run.thread, Prompt(prompt("summary").format(focus=focus))
    limit = run.window.limit - size_of(question)
    if request_size(build_request(thread.conversation)) > limit:
        thread.record(*filter(None, [fitting.forced_compaction(run, thread.conversation, limit, is_mid_turn=False)]))
    request = build_request(thread.conversation, thread.blobs)
    request = replace(request, messages=[*request.messages, question], schema=None, rewrite_target=None)
    if (size := request_size(request)) > run.window.limit:
        raise PalError(fitting.too_large(run, size))
    request = replace(request, output_room=run.window.room_for_reply(size))
    reply, usage = await call(run, request, size, lambda _: None, rounds=0)
    thread.record(ModelBilled(run.model.name, usage, is_summary=True))
    if reply.calls or not reply.text.strip():
        raise PalError(f"{run.model.name} wrote no summary, so nothing changed. With no focus, Pal compacts by rule.")
    return reply.text.strip()
