"""What the gate also holds an unattended run to."""

from pal.base.text import listed
from pal.engine.gate import ApplyStep, Rule, Step, ToolStep, Verdict
from pal.insight.boundaries import boundaries_of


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


def signals(step: Step) -> Verdict | None:
    if not isinstance(step, ToolStep) or step.call.tool.effect != "wait":
        return None
    name = step.call.arguments["name"]
    return Verdict("ask", f"It waits for the signal {name}.", signal=name)


RULES: tuple[Rule, ...] = (boundaries_need_a_person, only_what_it_was_given, commands_need_the_right, signals)
