"""Seeded changes to files of many encodings, line ends and modes, through the installed command and back."""

import random

import pytest

from support.driver import posix_only, snapshot
from support.model_server import call
from support.random_edits import random_edits

MODES = [0o644, 0o600, 0o755, 0o444, 0o664]


def random_change(pal, seed):
    """The calls, and the mode and bytes that each file must have after them."""
    chance, calls, expected = random.Random(seed), [], {}
    for number, edit in enumerate(random_edits(seed, 120)):
        path, mode = f"{chance.choice(['', 'a/', 'a/b c/', f'only{number}/'])}{number}.txt", chance.choice(MODES)
        pal.write(path, edit.original).chmod(mode)
        calls.append(call("edit", path=path, old=edit.old, new=edit.new))
        match chance.choice(["edit"] * 5 + ["rename", "delete"]):
            case "edit":
                expected[path] = mode, edit.expected
            case "rename":
                calls.append(call("rename", path=path, to=f"moved/名/{number}.txt"))
                expected[f"moved/名/{number}.txt"] = mode, edit.expected
            case "delete":
                calls.append(call("delete", path=path))
    return calls, expected


@posix_only
@pytest.mark.parametrize("seed", range(5))
def test_apply_changes_only_the_edited_bytes_and_undo_is_its_inverse(pal, build, seed):
    (pal.folder / "stats.py").unlink()
    calls, expected = random_change(pal, seed)
    before = snapshot(pal.folder)
    build(*calls)

    pal("apply", "--yes")
    files = {path: entry for path, entry in snapshot(pal.folder).items() if path.is_file()}
    pal("undo")

    assert {str(path.relative_to(pal.folder)): (mode & 0o777, data) for path, (mode, data) in files.items()} == expected
    assert snapshot(pal.folder) == before
