"""Whether a command may run, by where it would run and by the user's saved rules."""

from pal.base.masking import PLACEHOLDER
from pal.engine.gate import ALLOW, CommandStep, Verdict
from pal.sandbox.command_rules import denied_by, hides_commands, is_allowed

ALWAYS_ISOLATED = "allow isolated, offline commands in this folder"


def judge(step: CommandStep) -> Verdict:
    command, rules = step.command, step.rules
    if rule := denied_by(command.text, rules.deny):
        return Verdict("deny", f"The user's rules deny `{rule}`.")
    if PLACEHOLDER.search(command.text):
        return Verdict("deny", "It holds a masked secret, which no command is given.")
    where = _where(step)
    if rules.deny and hides_commands(command.text):
        return Verdict("ask", f"{where} Your deny rules cannot be checked, as it hides what it runs.")
    if is_allowed(command.text, rules.allow_outside):
        return ALLOW
    # Auto-exec and allow rules were given for commands that stay inside, wherever there is an inside.
    if (rules.isolation == "required" or not step.why_not_isolated) and (
        command.real_folder or (command.network and not rules.network)
    ):
        return Verdict("ask", where)
    if step.rights.auto_exec or is_allowed(command.text, [*rules.allow, *rules.allow_outside]):
        return ALLOW
    if command.network:
        return Verdict("ask", where)
    return ALLOW if rules.allow_isolated else Verdict("ask", where, always=ALWAYS_ISOLATED)


def _where(step: CommandStep) -> str:
    if why := step.why_not_isolated:
        return f"Commands are not isolated, because {why}: it would run in your folder, with your rights."
    if step.command.real_folder:
        return "It must act on the real folder: it would run with your rights, not isolated, and not see staged edits."
    network = "with the network" if step.command.network else "offline"
    return f"It would run isolated and {network}, and cannot change your files."
