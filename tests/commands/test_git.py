"""Committing an apply, in every kind of repository."""

import shutil

import pytest

from support.driver import FIX, FIXED_STATS, STATS, posix_only, snapshot, wait_until
from support.model_server import call

ADD = call("write", path="lib/new.py", content="x = 1\n")
BOTH = ["lib/new.py", "stats.py"]


@pytest.fixture
def apply(pal, build):
    def build_and_apply(*calls, **env):
        build(*calls, says="Done.\nCommit: Fix the mean", **env)
        return pal("apply", "--yes", **env)

    return build_and_apply


def committed(pal, *where):
    return pal.git(*where, "show", "-z", "--name-only", "--no-renames", "--format=").decode().split("\0")[:-1]


def status(pal):
    return pal.git("status", "--porcelain").decode().splitlines()


def hook(pal, script, name="pre-commit"):
    pal.write(f".git/hooks/{name}", f"#!/bin/sh\n{script}\n").chmod(0o755)


def test_only_pals_paths_are_committed_and_the_index_stays(pal, apply):
    for name in ("half.txt", "unfinished.txt", "old.txt"):
        pal.write(name, f"{name}\n")
    pal.commit_all()
    pal.write("half.txt", "staged\n")
    pal.git("add", "half.txt")
    for name in ("half.txt", "unfinished.txt", "untracked.txt"):
        pal.write(name, "mine\n")
    before = status(pal)

    apply(FIX, ADD, call("rename", path="old.txt", to="new.txt"))

    assert committed(pal) == ["lib/new.py", "new.txt", "old.txt", "stats.py"]
    assert pal.git("log", "-1", "--format=%B") == b"Fix the mean\n\n"
    assert (status(pal), pal.git("show", ":half.txt")) == (before, b"staged\n")


@pytest.mark.parametrize("is_added", [False, True])
def test_the_users_uncommitted_lines_in_the_same_file_stop_the_commit(pal, apply, is_added):
    pal.commit_all()
    pal.write("stats.py", STATS + "# mine\n")
    if is_added:
        pal.git("add", "stats.py")
    index = pal.git("ls-files", "--stage")

    assert "Not committed: your own uncommitted changes share stats.py" in apply(FIX, ADD).err
    assert (pal.read("stats.py"), pal.git("ls-files", "--stage")) == (FIXED_STATS + "# mine\n", index)


@posix_only
def test_a_failing_hook_is_shown_and_the_files_stay(pal, apply):
    pal.commit_all()
    hook(pal, "echo 'lint says no'; exit 1")

    result = apply(FIX, ADD)

    assert "lint says no\nNot committed" in result.err
    assert (pal.read("stats.py"), status(pal)) == (FIXED_STATS, [" M stats.py", "?? lib/"])


@posix_only
@pytest.mark.parametrize("then", ["git add stats.py", "exit 1"], ids=["adds its fix", "fails once"])
def test_what_a_hook_reformats_is_read_again(pal, model, apply, then):
    pal.commit_all()
    hook(pal, f"grep -q tidy stats.py && exit 0; echo '# tidy' >> stats.py; {then}")

    apply(FIX)

    assert (pal.git("show", "HEAD:stats.py").decode(), status(pal)) == (FIXED_STATS + "# tidy\n", [])
    pal("ask", "--continue", "hello")
    assert "hook reformatted stats.py" in model.requests[-1].last
    pal("undo")
    assert pal.read("stats.py") == STATS


@posix_only
@pytest.mark.parametrize("name", ["pre-commit", "post-commit"])
def test_a_kill_in_mid_commit_leaves_no_lock_and_the_next_apply_finishes(pal, build, name):
    pal.commit_all()
    hook(pal, 'rm "$0"; touch ../reached; sleep 600', name)
    build(FIX, ADD)
    process = pal.start("apply", "--yes")
    wait_until((pal.scratch / "reached").exists)

    process.kill()

    wait_until(lambda: not list(pal.folder.glob(".git/*.lock")))
    assert "Not committed" not in pal("apply").err
    assert (committed(pal), status(pal), pal.git("rev-list", "--count", "HEAD")) == (BOTH, [], b"2\n")


def move_into(pal, name):
    pal.folder = pal.scratch / name


def linked_worktree(pal):
    pal.git("worktree", "add", "../linked")
    move_into(pal, "linked")


def submodule(pal):
    pal.git("init", "../outer")
    move_into(pal, "outer")
    pal.git("-c", "protocol.file.allow=always", "submodule", "add", "../project", "inner")
    move_into(pal, "outer/inner")


def detached(pal):
    pal.git("checkout", "--detach")


def shallow(pal):
    pal.git("commit", "--allow-empty", "--message", "Later")
    pal.git("clone", "--depth=1", pal.folder.as_uri(), "../shallow")
    move_into(pal, "shallow")


def sparse(pal):
    pal.git("sparse-checkout", "set", "--cone", "elsewhere")


def converting_line_ends(pal):
    pal.write(".git/info/attributes", "* text eol=crlf\n")
    (pal.folder / "stats.py").unlink()
    pal.git("checkout", ".")


@pytest.mark.parametrize("arrange", [linked_worktree, submodule, detached, shallow, sparse, converting_line_ends])
def test_every_kind_of_checkout(pal, apply, arrange):
    pal.write("docs/a.md", "text\n")
    pal.commit_all()
    arrange(pal)
    before = snapshot(pal.folder)

    apply(FIX, ADD)

    assert (committed(pal), status(pal)) == (BOTH, [])
    pal("undo")
    assert snapshot(pal.folder) == before


def test_a_submodules_file_is_committed_in_the_submodule(pal, apply):
    pal.commit_all()
    submodule(pal)
    move_into(pal, "outer")
    pal.commit_all()

    apply(call("edit", path="inner/stats.py", old="+ 1", new="+ 0"), ADD)

    assert (committed(pal), committed(pal, "-C", "inner")) == (["lib/new.py"], ["stats.py"])


def test_a_project_below_the_top_of_its_repository(pal, apply):
    pal.write("sub/stats.py", STATS)
    pal.commit_all()
    move_into(pal, "project/sub")

    apply(FIX, ADD)

    assert committed(pal) == [f"sub/{path}" for path in BOTH]


def test_no_commits_and_no_identity(pal, apply):
    pal.git("init")
    pal.git("config", "user.useConfigOnly", "true")

    apply(ADD)

    assert (committed(pal), status(pal)) == (["lib/new.py"], ["?? stats.py"])
    assert pal.git("log", "--format=%an") == b"Pal\n"


def test_the_users_identity_is_used(pal, apply):
    pal.commit_all()
    pal.git("config", "user.name", "Owner")
    pal.git("config", "user.email", "owner@example.invalid")

    apply(FIX)

    assert pal.git("log", "-1", "--format=%an %ae") == b"Owner owner@example.invalid\n"


@pytest.mark.parametrize("is_repository", [True, False])
def test_without_the_git_program(pal, apply, is_repository):
    if is_repository:
        pal.commit_all()
    assert shutil.which("git", path=pal.scratch) is None

    apply(FIX, PATH=str(pal.scratch))

    assert pal.read("stats.py") == FIXED_STATS
    pal("undo", PATH=str(pal.scratch))
    assert pal.read("stats.py") == STATS


def test_nothing_is_committed_in_the_middle_of_a_merge(pal, apply):
    pal.commit_all()
    pal.git("checkout", "-b", "side")
    pal.git("commit", "--allow-empty", "--message", "Side")
    pal.git("checkout", "-")
    pal.git("merge", "--no-ff", "--no-commit", "side")

    assert "is under way" in apply(FIX).err


def test_auto_commit_can_be_off(pal, apply):
    pal.commit_all()
    pal("autonomy", "auto-commit", "off")

    apply(FIX)

    assert status(pal) == [" M stats.py"]


@posix_only
@pytest.mark.parametrize("name", ["名前 'a' \"b\".py", "-rf", ":(top)x", "[s]tats.py"])
def test_an_odd_name_is_edited_committed_and_restored(pal, apply, name):
    pal.write(name, "x = 1\n")
    pal.commit_all()
    pal.write("stats.py", "mine\n")

    apply(call("edit", path=name, old="1", new="2"))

    assert committed(pal) == [name]
    pal("undo")
    assert pal.read(name) == "x = 1\n"


def test_undo_after_the_user_went_on_resets_and_cleans_nothing(pal, apply):
    pal.commit_all()
    apply(FIX, ADD)
    pal.write("lib/new.py", "mine\n")
    pal.write("lib/added.py", "mine\n")
    pal.commit_all()
    pal.write("lib/untracked.py", "mine\n")
    head = pal.git("rev-parse", "HEAD")

    pal("undo", "--skip")

    assert pal.read("stats.py") == STATS
    assert [pal.read(f"lib/{name}.py") for name in ("new", "added", "untracked")] == ["mine\n"] * 3
    assert (pal.git("rev-parse", "HEAD"), status(pal)) == (head, [" M stats.py", "?? lib/untracked.py"])


def test_a_better_version_after_an_undo_is_committed(pal, apply):
    pal.commit_all()
    apply(call("edit", path="stats.py", old="+ 1", new="+ 2"))
    pal("undo")

    apply(FIX)

    assert (pal.git("show", "HEAD:stats.py").decode(), status(pal)) == (FIXED_STATS, [])


@posix_only
def test_what_a_hook_refused_is_committed_with_its_fix(pal, apply):
    pal.commit_all()
    hook(pal, "grep -q 'x = 2' lib/new.py")
    apply(FIX, ADD)
    assert "hooks refused" in pal("apply").err

    apply(call("edit", path="lib/new.py", old="1", new="2"))

    assert (committed(pal), status(pal)) == (BOTH, [])


@posix_only
def test_a_hook_that_adds_other_files_is_named(pal, apply):
    pal.commit_all()
    hook(pal, "git add --update")
    pal.write("stats.py", "mine\n")

    assert "hook also put stats.py into the commit" in apply(ADD).err
    assert status(pal) == []


def test_a_file_becomes_a_folder(pal, apply):
    pal.write("lib", "old\n")
    pal.commit_all()

    apply(call("delete", path="lib"), ADD)

    assert (committed(pal), status(pal)) == (["lib", "lib/new.py"], [])


@posix_only
def test_the_users_own_chmod_and_a_stale_lock_stop_the_commit(pal, apply):
    pal.commit_all()
    (pal.folder / "stats.py").chmod(0o755)
    assert "share stats.py" in apply(FIX).err

    pal.write(".git/index.lock", "")
    assert "index.lock" in apply(ADD).err


def test_a_rejected_turn_gives_the_commit_neither_subject_nor_check(pal, build):
    pal.commit_all()
    build(ADD, says="Commit: Add a module\nCheck: false")
    build(FIX, says="Commit: Fix the mean")
    pal("reject", "lib")

    pal("apply", "--yes")

    assert pal.git("log", "-1", "--format=%B") == b"Fix the mean\n\n"


def test_undo_on_another_git_branch_is_not_used_up(pal, apply):
    pal.commit_all()
    pal.git("checkout", "-b", "side")
    apply(FIX)
    pal.git("checkout", "-")

    assert "another git branch" in pal("undo", code=1).error
    pal.git("checkout", "side")
    pal("undo")
    assert pal.read("stats.py") == STATS
