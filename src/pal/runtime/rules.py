"""What the gate also holds an unattended run to."""

from pal.base.text import listed
from pal.engine.gate import ApplyStep, Rule, Step, ToolStep, Verdict
from pal.insight.boundaries import boundaries_of
from pal.sandbox.command_rules import is_allowed, is_check
from pal.sandbox.plain_commands import plain_commands

_ONLY_LOOK = ("ls", "cat", "head", "tail", "wc", "grep", "pwd", "git status")


def boundaries_need_a_person(step: Step) -> Verdict | None:
    crossed = {path: boundaries_of(path) for path in step.paths} if isinstance(step, ApplyStep) else {}
    if not (labels := list(dict.fromkeys(each.label for found in crossed.values() for each in found))):
        return None
    files = listed([path for path, found in crossed.items() if found])
    return Verdict("ask", f"It crosses the {' and '.join(labels)} boundary, in {files}.")


def only_what_it_was_given(step: Step) -> Verdict | None:
    if not isinstance(step, ToolStep) or step.agent.is_mode:
        return None
    call, agent = step.call, step.agent
    if call.tool.name == "use_connector" and call.counted_as not in agent.connectors:
        return Verdict("deny", f"The connectors of {agent.name} are {', '.join(agent.connectors)}.")
    if call.tool.name == "read" and "read" not in agent.tools and call.tool.paths(call.args):
        return Verdict("deny", "Here read takes only the handle of a result that was cut.")
    return None


def commands_need_the_right(step: Step) -> Verdict | None:
    if isinstance(step, ToolStep) and step.call.tool.name == "shell_exec" and not step.rights.can_exec:
        return Verdict("ask", f"At autonomy {step.rights.level} no command runs unasked.")
    return None


def no_way_around_a_boundary(step: Step) -> Verdict | None:
    """What a command writes is staged, and so judged, only where commands are isolated."""
    if not (isinstance(step, ToolStep) and step.call.tool.command and step.rights.auto_exec):
        return None
    runner, text = step.context.runner(), step.call.tool.command(step.call.args).text
    rules, parts = runner.settings, plain_commands(text) or []
    if not runner.why_not_isolated or is_allowed(text, [*rules.allow, *rules.allow_outside, *_ONLY_LOOK]):
        return None
    is_only_a_check = len(parts) == 1 and is_check(text)
    return None if is_only_a_check else Verdict("ask", "It is not isolated, and so could change any file unseen.")


def signals(step: Step) -> Verdict | None:
    if not isinstance(step, ToolStep) or step.call.tool.effect != "wait":
        return None
    name = step.call.arguments["name"]
    return Verdict("ask", f"It waits for the signal {name}.", signal=name)


RULES: tuple[Rule, ...] = (
    boundaries_need_a_person,
    no_way_around_a_boundary,
    only_what_it_was_given,
    commands_need_the_right,
    signals,
)
