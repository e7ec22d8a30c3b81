"""`pal diff`, `pal apply` and `pal undo`."""

import os
import stat

import pytest

from support.driver import FIX, FIXED_STATS, STATS, posix_only, snapshot
from support.model_server import call


def test_build_diff_apply_undo(pal, build):
    assert "Staged: stats.py (+1 -1)" in build(FIX).err
    assert pal.read("stats.py") == STATS
    assert "-    return sum(values) / (len(values) + 1)\n+    return sum(values) / len(values)\n" in pal("diff").out

    assert "Applied stats.py" in pal("apply", "--yes").err
    assert pal.read("stats.py") == FIXED_STATS
    assert pal("diff").out == ""
    assert "Nothing is staged" in pal("apply", "--yes").err

    assert "Took back the apply in stats.py" in pal("undo").err
    assert pal.read("stats.py") == STATS
    assert "nothing to undo" in pal("undo", code=1).error


@posix_only
def test_every_kind_of_change_is_a_valid_patch_and_undoes_exactly(pal, build):
    pal.git("init")
    pal.write("run.sh", "echo one\r\necho two").chmod(0o755)
    pal.write("private.txt", "one\n").chmod(0o600)
    pal.write('名 "x".py', "\ufeffx = 1\n")
    pal.write("old.txt", "bye\n")
    pal.write("tool.sh", "exit\n").chmod(0o755)
    before = snapshot(pal.folder)
    build(
        call("edit", path="run.sh", old="echo one\necho two", new="echo 1\necho 1.5\necho two"),
        call("write", path="private.txt", content="two\n"),
        call("edit", path='名 "x".py', old="x = 1", new="x = 2"),
        call("write", path="deep/er/new.md", content="```\ncode\n```"),
        call("write", path="deep/__init__.py", content=""),
        call("delete", path="old.txt"),
        call("rename", path="tool.sh", to="bin/tool.sh"),
    )
    patch = pal("diff").raw

    pal("apply", "--yes")
    applied = snapshot(pal.folder)
    pal("undo")

    assert snapshot(pal.folder) == before
    assert applied[pal.folder / "run.sh"] == (stat.S_IFREG | 0o755, b"echo 1\r\necho 1.5\r\necho two")
    assert applied[pal.folder / "private.txt"] == (stat.S_IFREG | 0o600, b"two\n")
    assert applied[pal.folder / "bin/tool.sh"] == (stat.S_IFREG | 0o755, b"exit\n")
    pal.git("apply", stdin=patch)
    assert {path: data for path, (_, data) in snapshot(pal.folder).items()} == {p: d for p, (_, d) in applied.items()}


@posix_only
def test_an_edit_goes_through_a_link_and_keeps_it(pal, build):
    (pal.folder / "link.py").symlink_to("stats.py")
    build(call("edit", path="link.py", old="(len(values) + 1)", new="len(values)"))

    pal("apply", "--yes")

    assert (pal.folder / "link.py").is_symlink()
    assert pal.read("stats.py") == FIXED_STATS


@posix_only
def test_a_folder_swapped_for_a_link_after_staging_is_refused(pal, build):
    build(call("write", path="out/new.txt", content="x"))
    (elsewhere := pal.scratch / "elsewhere").mkdir()
    (pal.folder / "out").symlink_to(elsewhere)

    assert "outside the project" in pal("apply", "--yes", code=1).error
    assert os.listdir(elsewhere) == []


def test_undo_before_apply_drops_one_turn_at_a_time(pal, build):
    build(FIX)
    build(call("edit", path="stats.py", old="spread", new="width"), call("write", path="new.py", content="x\n"))

    assert pal("undo", "--json").json == {"undid": "staging", "restored": ["new.py", "stats.py"], "left_alone": []}
    [file] = pal("diff", "--json").json["files"]
    assert (file["path"], file["status"], file["added"], file["removed"]) == ("stats.py", "modified", 1, 1)
    pal("undo")
    assert pal("diff").out == ""


def test_a_new_question_hides_neither_staged_nor_applied_edits(pal, model, build):
    build(FIX)

    assert "still staged" in pal("ask", "what does mean do?").err
    assert [message["role"] for message in model.requests[-1].messages] == ["system", "user"]
    assert "sum(values) / len(values)" in model.requests[-1].last
    pal("apply", "--yes")
    pal("ask", "hello")
    pal("undo")
    assert pal.read("stats.py") == STATS


def test_folders_have_their_own_plans(pal, build):
    build(FIX)
    (other := pal.scratch / "other").mkdir()

    assert pal("diff", cwd=other).out == ""


def test_the_users_later_edit_is_merged_and_survives_undo(pal, build):
    build(FIX)
    pal.write("stats.py", STATS + "\n# mine\n")

    pal("apply", "--yes")
    assert pal.read("stats.py") == FIXED_STATS + "\n# mine\n"
    pal("undo")
    assert pal.read("stats.py") == STATS + "\n# mine\n"


@pytest.mark.parametrize("mine", [STATS.replace("+ 1", "+ 5"), None], ids=["edited", "deleted"])
def test_a_conflict_is_named_and_nothing_is_written(pal, build, mine):
    build(call("write", path="a.py", content="x\n"), FIX)
    if mine:
        pal.write("stats.py", mine)
    else:
        (pal.folder / "stats.py").unlink()
    before = snapshot(pal.folder)

    assert "stats.py changed on disk" in pal("apply", "--yes", code=1).error
    assert snapshot(pal.folder) == before
    assert len(pal("diff", "--json").json["files"]) == 2


def test_a_write_that_fails_halfway_is_rolled_back(pal, build):
    build(FIX, call("write", path="z/new.py", content="x\n"))
    pal.write("z", "now a file")
    before = snapshot(pal.folder)

    assert "Cannot write z/new.py: a file stands where its folder should be" in pal("apply", "--yes", code=1).error
    assert snapshot(pal.folder) == before


def test_undo_leaves_what_the_user_changed_since(pal, build):
    build(FIX, call("write", path="new.py", content="x\n"))
    pal("apply", "--yes")
    pal.write("new.py", "mine now\n")

    assert "new.py" in pal("undo", code=1).error
    assert (pal.read("stats.py"), pal.read("new.py")) == (STATS, "mine now\n")


def test_full_autonomy_applies_at_the_end_of_the_turn(pal, build):
    assert "Applied stats.py" in build(FIX, flags=["--autonomy", "full"]).err
    assert pal.read("stats.py") == FIXED_STATS


def test_undo_goes_past_a_changed_file_only_when_told(pal, model):
    for name in ("one", "two"):
        model.will(call("write", path=name, content="x\n"), "Done.")
        pal("ask", "--build", "--autonomy", "full", "go")
    pal.write("two", "mine\n")

    assert "--skip" in pal("undo", code=1).error
    pal("undo", "--skip")
    pal("undo")

    assert not (pal.folder / "one").exists()
    assert pal.read("two") == "mine\n"


def test_a_subfolder_points_to_the_edits_staged_above_it(pal, model):
    model.will(call("write", path="new.py", content="x\n"))
    pal("ask", "--build", "go")

    assert f"staged in {pal.folder}" in pal("diff", cwd=pal.write("sub/a", "").parent).err
