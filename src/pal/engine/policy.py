"""The gate's built-in rules."""

from pal.base.secrets import is_secret_file
from pal.base.text import plural
from pal.engine.gate import ALLOW, ApplyStep, ModelStep, Rule, Step, ToolStep, Verdict

_TINY_MODEL_TRIES = 3


def bounded_rounds(step: Step) -> Verdict | None:
    if not isinstance(step, ModelStep):
        return None
    if step.dialect == "whole" and step.rounds >= _TINY_MODEL_TRIES:
        return Verdict(
            "deny", f"The model gave no usable edit in {step.rounds} tries. Reword it, or use a larger model."
        )
    if step.rounds >= step.max_rounds:
        stopped = f"Stopped after {plural(step.rounds, 'round')} of tool calls (agent.max_rounds)."
        return Verdict("deny", f"{stopped} `pal ask --continue` goes on.")
    return ALLOW


def within_the_agents_effects(step: Step) -> Verdict | None:
    if not isinstance(step, ToolStep):
        return None
    if step.call.tool.effect in step.agent.effects:
        return ALLOW
    return Verdict("deny", f"{step.call.tool.name} is not allowed in {step.agent.name.title()} mode. That takes Build.")


def only_project_files(step: Step) -> Verdict | None:
    if not isinstance(step, ToolStep):
        return None
    workspace, index = step.context.workspace, step.context.index
    for given in step.call.tool.paths(step.call.args):
        path = workspace.resolve(given)
        if is_secret_file(path):
            return Verdict("deny", f"{given} looks like a file of secrets, which Pal neither reads nor edits.")
        on_disk = path not in workspace.staged and (workspace.root / path).is_file()
        if on_disk and path not in step.user_words and index.ignores(path):
            return Verdict("deny", f"{given} is ignored by the project. It is used only if the user names it.")
    return None


def autonomy(step: Step) -> Verdict | None:
    if isinstance(step, ApplyStep):
        return ALLOW if step.autonomy == "full" else Verdict("ask", "This writes to your files.")
    if not isinstance(step, ToolStep) or step.call.tool.effect != "execute" or step.autonomy == "full":
        return None
    if step.autonomy in ("none", "basic"):
        return Verdict("deny", f"Commands are off at autonomy {step.autonomy}. Tell the user what to run instead.")
    return Verdict("ask", "Commands are not isolated: it would run in your folder, with your rights.")


def no_blind_repeats(step: Step) -> Verdict | None:
    if isinstance(step, ToolStep) and step.started_before and not step.call.tool.repeatable:
        return Verdict("ask", "Pal was killed during this step, so it may already have run.")
    return None


BUILT_IN_RULES: tuple[Rule, ...] = (
    bounded_rounds,
    within_the_agents_effects,
    only_project_files,
    no_blind_repeats,
    autonomy,
)
