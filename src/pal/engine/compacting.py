"""Compacting the latest conversation because the user asks: by rule, or with a summary by the model."""

from msgspec.structs import replace

from pal.base.errors import PalError, UsageError
from pal.base.text import estimate_tokens, valid_unicode
from pal.context.prefix import prompt
from pal.engine import fitting, side, views
from pal.engine.choosing import Choices
from pal.engine.current import existing, latest_plan
from pal.engine.project import Project
from pal.engine.thread import HeldThread, wait_for_lease
from pal.engine.work import working
from pal.store.events import Compacted, ModelReplied, latest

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
        reply = await side.put(work, prompt("summary").format(focus=focus), Choices(), lambda _: None)
        if reply.calls or not reply.text.strip():
            raise PalError("The model wrote no summary, so nothing changed. With no focus, Pal compacts by rule.")
        return _by_rule(project, thread, reply.text.strip())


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
