"""Commands in bubblewrap: what they see, and what becomes of what they write."""

import shlex
import shutil
import sys
import tempfile
import time
from pathlib import Path

import pytest

from support.driver import FIX, FIXED_STATS, STATS, snapshot, wait_until
from support.model_server import call

pytestmark = pytest.mark.usefixtures("isolated")
PYTHON = shlex.quote(sys.executable)
TEST = f"{PYTHON} -c 'import stats; assert stats.mean([2, 4]) == 3, stats.mean([2, 4])'"


@pytest.fixture(autouse=True)
def python_in_sight(pal):
    pal.env["VIRTUAL_ENV"] = sys.prefix  # The checkout may lie in /tmp, which a command does not see.
    pal.write(".gitignore", "__pycache__/\nout/\n")


def run(pal, command, *flags, code=0):
    return pal("run", *flags, command, code=code)


def test_staged_files_show_at_their_real_paths(pal, build):
    pal.write("old.txt", "moved\n")
    pal.write("doomed/only.txt", "x\n")
    build(FIX, call("rename", path="old.txt", to="lib/new.txt"), call("delete", path="doomed/only.txt"))
    before = snapshot(pal.folder)

    result = run(pal, f"pwd; find . -type f | sort; cat {shlex.quote(str(pal.folder))}/stats.py")

    assert result.out == f"{pal.folder}\n./.gitignore\n./lib/new.txt\n./stats.py\n{FIXED_STATS}"
    assert "isolated, offline, with 4 staged edits" in result.err
    assert snapshot(pal.folder) == before


def test_build_tests_and_mends_its_work_before_anything_is_written(pal, model):
    wrong, test = call("edit", path="stats.py", old="+ 1", new="+ 2"), call("run", command=TEST)
    model.will([wrong, test], [call("edit", path="stats.py", old="+ 2", new="+ 0"), test], "Fixed.")
    before = snapshot(pal.folder)

    assert "--always" in pal("ask", "--build", "fix mean", code=3).err
    pal("approve", "--always")

    _, failed, _, passed = model.requests[-1].tool_results
    assert "AssertionError: 1.5" in failed
    assert passed == "[exit code 0; isolated, offline, with 1 staged edit]"
    assert snapshot(pal.folder) == before


def test_what_it_writes_joins_the_staged_change(pal, build):
    for name in ("gone.txt", "from.txt", "same.txt", "tool.sh", "tree/a", "tree/b"):
        pal.write(name, f"{name}\n")
    build(FIX)
    before = snapshot(pal.folder)
    script = "sed -i s/spread/width/ stats.py; rm -r gone.txt tree; mv from.txt to.txt; touch same.txt"

    run(pal, f"{script}; chmod +x tool.sh; mkdir gen; printf '\\0\\377' > gen/data.bin")

    assert snapshot(pal.folder) == before
    assert {file["path"]: file["status"] for file in pal("diff", "--json").json["files"]} == {
        "gen/data.bin": "added",
        **dict.fromkeys(["gone.txt", "tree/a", "tree/b"], "deleted"),
        **dict.fromkeys(["stats.py", "tool.sh"], "modified"),
        "to.txt": "renamed",
    }
    pal("apply", "--yes")
    assert pal.read("stats.py") == FIXED_STATS.replace("spread", "width")
    assert (pal.folder / "gen/data.bin").read_bytes() == b"\0\xff"
    assert (pal.folder / "tool.sh").stat().st_mode & 0o100
    pal("undo")
    assert snapshot(pal.folder) == before


def test_ignored_output_stays_in_the_plans_layer(pal):
    run(pal, "mkdir out; echo built > out/app")

    assert run(pal, "cat out/app").out == "built\n"
    assert (pal.staged, (pal.folder / "out").exists()) == ([], False)
    pal("plans", "new")
    run(pal, "test ! -e out")


def test_what_was_built_from_a_rejected_edit_is_built_again(pal, build):
    build(call("edit", path="stats.py", old="+ 1", new="+ 0"))
    run(pal, TEST)
    pal("reject", ".")

    assert "AssertionError: 2.0" in run(pal, TEST, code=1).out


def test_secrets_and_pals_home_are_hidden(pal):
    home = pal.home.parent
    files = [".env", "deep/server.key", home / ".ssh/id_rsa", home / ".config/gh/hosts.yml", home / ".netrc"]
    for path in [*files, home / "notes/plain.txt"]:
        pal.write(path, "plain\n" if "plain" in str(path) else "hidden-word\n")
    (pal.folder / "innocent").symlink_to(home / ".netrc")
    names = shlex.join(map(str, [*files, "innocent", pal.home / "mask.salt", home / "notes/plain.txt"]))

    result = pal("run", f'cat {names} 2>/dev/null; ls -A ~/.pal 2>/dev/null; echo "[$GITHUB_TOKEN]"', GITHUB_TOKEN="x")

    assert result.out == "plain\n[]\n"


def test_it_cannot_change_git_or_anything_outside(pal):
    pal.commit_all()
    outside = pal.write(pal.home.parent / "notes/plain.txt", "plain\n")

    result = run(pal, f"git log --format=%s; echo x > .git/hooks/pre-commit; echo x > {outside}", code=1)

    assert "Start\n" in result.out
    assert "Read-only file system" in result.out
    assert "git's own data" in result.err
    assert not (pal.folder / ".git/hooks/pre-commit").exists()


def test_there_is_no_network_unless_it_is_allowed(pal, server):
    connect = f"{PYTHON} -I -c 'import socket; socket.create_connection((\"127.0.0.1\", {server.port}))'"

    assert "ConnectionRefusedError" in run(pal, connect, code=1).out
    run(pal, connect, "--network")


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"command": "touch made", "real_folder": True}, "must act on the real folder"),
        ({"command": "npm install left-pad"}, "must act on the real folder"),
        ({"command": "true", "network": True}, "with the network"),
    ],
)
def test_leaving_isolation_says_so_and_asks_even_at_full_autonomy(pal, build, arguments, reason):
    assert reason in build(call("run", **arguments), flags=["--autonomy", "full"], code=3).err
    assert "Only isolated, offline" in pal("approve", "--always", code=2).error


def test_a_command_on_the_real_folder_says_what_it_did_not_see(pal, model, build):
    build(FIX, call("run", command="cp stats.py copy.py", real_folder=True), code=3)

    pal("approve")

    assert pal.read("copy.py") == STATS
    assert "without the 1 staged edit" in model.requests[-1].last


def test_a_timeout_ends_even_a_detached_child_and_stages_nothing(pal, model, build):
    marker = f"600.{pal.closed_port}"
    command = f"echo half > half.txt; setsid sleep {marker} & echo early; wait"

    build(call("run", command=command), flags=["--autonomy", "full"], PAL__COMMANDS__TIMEOUT="2")

    assert model.requests[-1].last == "[stopped after 2 s; isolated, offline]\n<output>\nearly\n</output>"
    assert not (pal.folder / "half.txt").exists()
    wait_until(lambda: not any(marker in text for text in command_lines()))


def command_lines():
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            yield path.read_text(errors="replace")
        except OSError:
            continue


@pytest.mark.skipif(not shutil.which("nsenter"), reason="needs nsenter")
def test_a_background_server_can_be_tested_and_stopped(pal, model):
    serve = f"{PYTHON} -I -u -m http.server 8123 --bind 127.0.0.1"
    get = "import urllib.request as r; print(r.urlopen('http://127.0.0.1:8123/stats.py').read().decode())"
    fetch = f'until {PYTHON} -I -c "{get}" 2>/dev/null; do sleep 0.1; done'

    def stop(request):
        return call("job", id=request.tool_results[1].split()[1], stop=True)

    model.will([FIX, call("run", command=serve, background=True), call("run", command=fetch)], stop, "Done.")
    pal("ask", "--build", "go", PAL__COMMANDS__ALLOW_ISOLATED="true")

    _, started, fetched, stopped = model.requests[-1].tool_results
    assert "is running" in started
    assert FIXED_STATS in fetched
    assert "GET /stats.py" in stopped


def test_a_file_that_the_user_saves_meanwhile_is_not_overwritten(pal):
    signal = pal.write(pal.home.parent / "notes/signal", "")
    process = pal.start("run", f"echo theirs > stats.py; until test -s {signal}; do sleep 0.05; done")
    wait_until(lambda: list(pal.home.glob("layers/running/*/written/stats.py")))
    pal.write("stats.py", "mine\n")
    signal.write_text("go")

    assert "changed while the command ran" in pal.finish(process).err
    assert pal.staged == []


def test_what_the_user_saved_after_staging_is_merged_in(pal, build):
    build(FIX)
    pal.write("stats.py", STATS + "# mine\n")

    assert run(pal, "cat stats.py").out == FIXED_STATS + "# mine\n"


def test_what_the_user_built_from_the_old_files_never_counts_as_up_to_date(pal, build):
    is_stale = "test stats.py -nt out/app"
    build(FIX)
    run(pal, "true")
    wait_until(lambda: time.time() > (pal.folder / "stats.py").stat().st_mtime + 2)
    pal.write("out/app", "built from the old stats.py")

    run(pal, is_stale)
    pal("apply", "--yes")
    run(pal, is_stale)


def test_a_stash_does_not_take_the_staged_edits_away(pal, build):
    pal.commit_all()
    build(FIX)

    assert "nothing was staged" in run(pal, "git -c user.name=a -c user.email=a@example.invalid stash").err
    assert pal.staged == ["stats.py"]


def test_git_works_below_the_top_of_a_repository(pal):
    folder = pal.write("sub/a.txt", "").parent
    pal.commit_all()

    assert pal("run", "git log --format=%s", cwd=folder).out == "Start\n"


def test_a_tool_kept_in_shared_memory_is_found_but_nothing_beside_it(pal):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as name:
        (tools := Path(name, "tools")).mkdir()
        (tools / "greet").write_text("echo hello\n")
        Path(name, "private").touch()
        pal.env["PATH"] += f":{tools}"

        assert run(pal, f"sh {tools}/greet; ls {name}").out == "hello\ntools\n"


def test_a_committed_fixture_is_not_hidden_and_a_failure_names_what_is(pal):
    for path in ("tests/apps/.env", ".npmrc"):
        pal.write(path, "a=1\n")
    pal.commit_all()

    failed = run(pal, "cat tests/apps/.env .npmrc", code=1)

    assert failed.out.startswith("a=1\n")
    assert "commands.visible names them: .npmrc." in failed.err
    pal("run", "cat .npmrc", PAL__COMMANDS__VISIBLE=".npmrc")


def test_the_projects_own_tools_are_found(pal):
    pal.write(".venv/bin/own-tool", "#!/bin/sh\necho found\n").chmod(0o755)

    assert run(pal, "own-tool").out == "found\n"


def test_output_shows_while_it_runs(pal):
    process = pal.start("run", "echo first; sleep 600")

    assert process.stdout.readline() == b"first\n"
    process.terminate()
    assert process.wait(timeout=60) == 130
