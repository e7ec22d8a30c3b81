"""Running a shell command in the project's folder."""

from msgspec import Struct

from pal.base.errors import PalError
from pal.base.system import SHELL
from pal.base.text import plural
from pal.sandbox.process import run_command
from pal.tools.tool import Tool, ToolContext, ToolResult


class Run(Struct):
    command: str


async def _run(args: Run, context: ToolContext) -> ToolResult:
    if not args.command.strip() or "\0" in args.command:
        raise PalError("The command is empty or holds a NUL character.")
    finished = await run_command(args.command, context.workspace.root, context.settings.commands.timeout)
    outcome = finished.stopped or f"exit code {finished.exit_code}"
    if staged := len(context.workspace.staged):  # A check of the old files must never pass for one of the change.
        outcome += f"; it ran on the files on disk, without the {plural(staged, 'staged edit')}"
    return ToolResult(f"[{outcome}]\n{finished.output}".rstrip(), summary=outcome)


RUN = Tool(
    "run",
    f"Run a {SHELL} command in the project root. It does not see staged edits.",
    Run,
    _run,
    effect="execute",
)
