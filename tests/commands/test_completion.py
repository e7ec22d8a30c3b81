"""Completion in real shells, and help by topic."""

import os
import shutil
import subprocess

import pytest

from support.driver import PAL

SCRIPTS = {
    "bash": 'eval "$(pal completion bash)"; COMP_WORDS=(pal plans re); '
    'COMP_CWORD=2; _pal_completion pal; echo "${COMPREPLY[@]}"',
    "fish": "pal completion fish | source; complete -C 'pal plans re'",
    "zsh": 'compdef() { :; }; _describe() { print -l $completions_with_descriptions; }; eval "$(pal completion zsh)"; '
    "words=(pal plans re); CURRENT=3; _pal_completion; true",
}


@pytest.mark.parametrize("shell", SCRIPTS)
def test_a_shell_completes_subcommands(pal, shell):
    if not shutil.which(shell) or os.name != "posix":
        pytest.skip(f"needs {shell}")
    env = pal.env | {"PATH": f"{PAL.parent}{os.pathsep}{pal.env['PATH']}"}

    done = subprocess.run(
        [shell, "-c", SCRIPTS[shell]], env=env, cwd=pal.folder, capture_output=True, text=True, check=True
    )

    assert [name in done.stdout for name in ("rename", "resume", "rewind", "delete")] == [True, True, True, False]


def test_help_is_grouped_and_nothing_in_it_is_cut(pal):
    shown = pal("--help").out

    assert shown.index("Talk:") < shown.index("  ask ") < shown.index("Edits:") < shown.index("  apply ")
    assert not [line for line in shown.splitlines()[1:] if line.endswith("...")]
