"""Commands on staged edits."""

import click

from pal.base.errors import PalError
from pal.cli.options import echo_json, json_events, json_output

_NOTHING_STAGED = "Nothing is staged in this folder. `pal ask --build` stages edits."


@click.command()
@json_output
def diff(as_json: bool) -> None:
    """Show the staged edits."""
    from pal.cli.screen import Screen, echo_diff
    from pal.cli.session import call
    from pal.engine import review

    screen = Screen()
    diffs = call(review.diff, screen)
    if as_json:
        echo_json({"files": diffs})
    elif diffs:
        echo_diff(diffs)
    else:
        screen.tell(_NOTHING_STAGED)


@click.command()
@click.option("--yes", "-y", is_flag=True, help="Write without asking.")
@json_events
def apply(yes: bool, as_json: bool) -> int:
    """Write the staged edits to your files: all, or none."""
    from pal.cli.session import advance
    from pal.engine import review

    return advance(lambda project: review.apply(project, approved=yes), as_json=as_json, if_idle=_NOTHING_STAGED)


@click.command()
@click.option("--skip", is_flag=True, help="Give up on files changed since the apply, so that undo can go further.")
@json_output
def undo(skip: bool, as_json: bool) -> None:
    """Take back the latest staged edits, or the latest apply."""
    from pal.cli.screen import Screen
    from pal.cli.session import call
    from pal.engine import review

    screen = Screen()
    done = call(lambda project: review.undo(project, skip=skip), screen)
    if as_json:
        echo_json(done)
    elif done.restored:
        verb = "Dropped the latest staged edits to" if done.undid == "staging" else "Took back the apply in"
        screen.tell(f"{verb} {', '.join(done.restored)}.")
    left_alone = f"Left alone, as changed since the apply: {', '.join(done.left_alone)}."
    if done.left_alone and not skip:
        raise PalError(f"{left_alone} Revert your change and undo again, or go past it with `pal undo --skip`.")
    if done.left_alone:
        screen.tell(left_alone)


COMMANDS = (diff, apply, undo)
