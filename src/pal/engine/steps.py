"""Building the numbered steps that Plan wrote."""

from pal.base.signals import Notice
from pal.base.text import shorten
from pal.engine import views
from pal.engine.gate import NextStep
from pal.engine.planned import Step, next_open, steps_of
from pal.engine.work import Work
from pal.store.events import Concluded, Planned, RunStatus, StepBuilt, UserMessage, after_latest, latest
from pal.store.parts import Errand


async def build(work: Work, step: Step, *, goes_on: bool, is_sequel: bool = False) -> RunStatus:
    events = work.thread.events
    request = f"Build step {step.number}, and no other: {step.text}"
    if latest(views.conversation(events), Planned) is None and not is_sequel:
        outline = [f"{each.number}. {each.text}{' (built)' * each.built}" for each in steps_of(events)]
        request = "\n".join([request, "The whole plan is:", *outline])
    status = await work.errand(request, Errand("step", step.number, goes_on, is_sequel))
    if status == "done" and not latest(after_latest(work.thread.events, UserMessage), StepBuilt):
        work.project.emit(Notice(f"Step {step.number} was not built. Answer with `pal ask --continue --build`."))
    return status


async def build_next(work: Work) -> RunStatus:
    step = next_open(work.thread.events)
    assert step is not None, "it is due only while a step is open"
    verdict = work.permit(
        NextStep(work.rights), f"step:{step.number}", f"step {step.number}: {shorten(step.text, 200)}"
    )
    if verdict.answer == "allow":
        return await build(work, step, goes_on=True, is_sequel=True)
    if verdict.answer == "ask":
        return "paused"
    work.thread.record(Concluded(True, f"Stopped before step {step.number}."))
    return "done"
