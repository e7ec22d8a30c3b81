"""The tools and the gate, as the model meets them."""

import os
import re

import pytest

from support.driver import STATS, posix_only
from support.model_server import call

WRITES = [
    call("edit", path="stats.py", old=" + 1", new=""),
    call("write", path="new.py", content="x = 1\n"),
    call("run", command="echo x > made.txt"),
    call("use_tool", name="delete", arguments={"path": "stats.py"}),
    call("use_tool", name="run", arguments={"command": "echo x > made.txt"}),
    call("rename", path="stats.py", to="moved.py"),
    call("rewrite", path="stats.py", blocks=["def mean(values):\n    return 0\n"]),
]
RENDEZVOUS = """
import threading
from msgspec import Struct
from pal.tools.tool import Tool, ToolResult

everyone = threading.Barrier(3, timeout=30)

class Args(Struct):
    name: str

def meet(args, context):
    everyone.wait()
    return ToolResult(f"{args.name} met the others")

PLUGIN = Tool("meet", "Wait for two other callers.", Args, meet, effect="read")
"""


def results_of(pal, model, *steps, flags=("--build",), message="go", **env):
    model.will(*steps)
    pal("ask", *flags, message, **env)
    return model.requests[-1].tool_results


@pytest.mark.parametrize("mode", [[], ["--plan"]])
def test_ask_and_plan_can_never_write(pal, model, mode):
    results = results_of(pal, model, WRITES, flags=[*mode, "--autonomy", "full"])

    assert len(results) == len(WRITES)
    assert all("not allowed" in result for result in results)
    assert pal("diff").out == ""
    assert os.listdir(pal.folder) == ["stats.py"]
    assert pal.read("stats.py") == STATS


def test_ask_cannot_write_after_build_in_the_same_conversation(pal, model):
    pal("ask", "--build", "hello")

    assert "not allowed in Ask" in results_of(pal, model, WRITES[0], flags=["--continue"])[0]


def test_reads_and_searches_see_staged_edits(pal, model):
    pal.write("old.py", "def obsolete_walrus(): ...\n")
    staging = [
        call("edit", path="stats.py", old="def spread", new="def value_range"),
        call("write", path="pkg/new.py", content="def walrus_count():\n    return 7\n"),
        call("delete", path="old.py"),
    ]
    looking = [
        call("read", path="stats.py", start=5, end=5),
        call("search", query="walrus"),
        call("search", query="spread"),
        call("grep", text="walrus"),
        call("list_files"),
        call("read", path="old.py"),
    ]

    read, walrus, spread, grep, listing, gone = results_of(pal, model, staging + looking)[3:]

    assert read == '<file path="stats.py" lines="5-5">\ndef value_range(values):\n</file>'
    assert "return 7" in walrus
    assert "obsolete" not in walrus
    assert "Nothing matches" in spread
    assert grep == "pkg/new.py:1: def walrus_count():"
    assert listing == "pkg/new.py\nstats.py"
    assert "does not exist" in gone
    assert pal("context", "walrus", "--json").json["files"] == ["pkg/new.py"]
    pal("ask", "-c", "what does value_range do?")
    assert "def value_range" in model.requests[-1].last


def test_independent_reads_run_in_parallel_and_answer_in_order(pal, model):
    pal.plug_in("pal.tools", "meet", RENDEZVOUS)

    results = results_of(pal, model, [call("use_tool", name="meet", arguments={"name": name}) for name in "abc"])

    assert results == [f"{name} met the others" for name in "abc"]


def test_further_tools_are_found_through_the_fixed_pair_and_leave_the_prefix_alone(pal, model):
    pal("ask", "hello")
    pal.plug_in("pal.tools", "meet", RENDEZVOUS)
    pal.plug_in("pal.tools", "broken", "raise RuntimeError('bad install')")
    steps = [call("find_tools", query="wait for callers"), call("find_tools", query="delete"), call("broken")]

    found, forbidden, broken = results_of(pal, model, steps, flags=[])

    assert '{"name":"meet","description":"Wait for two other callers."' in found
    assert "None matches" in forbidden
    assert "bad install" in broken
    assert model.requests[0].body["tools"] == model.requests[-1].body["tools"]


def test_tool_rounds_are_capped_and_can_go_on(pal, model):
    model.will(*[call("read", path="stats.py")] * 4, "Finally.")

    stopped = pal("ask", "loop", code=1, PAL__AGENT__MAX_ROUNDS="3")

    assert "agent.max_rounds" in stopped.error
    assert len(model.requests) == 3
    assert pal("ask", "--continue", PAL__AGENT__MAX_ROUNDS="3").out == "Finally.\n"


def test_bad_calls_are_explained_to_the_model_and_stage_nothing(pal, model):
    pal.write("long.py", "".join(f"value_{n} = {n}\n" for n in range(200)))
    expected = {
        call("teleport"): "no tool named teleport",
        call("read"): "missing required field `path`",
        call("read", path="stats.py", start="soon"): "Expected `int",
        call("read", path="stats.py", start=99): "has lines 1 to 6",
        call("read", path="src/stats.py"): "Did you mean stats.py?",
        ("write", '{"path": "cut.py", "content": "def f():'): "cut off",
        ("write", "[" * 5000): "Error",
        call("use_tool", name="use_tool"): "cannot call itself",
        call("edit", path="stats.py", old="(values):", new=""): "at lines 1, 5",
        call("edit", path="stats.py", old="return sum(value) / len(value)", new=""): "nearest lines start at 2",
        call("write", path="stats.py", content=""): "would empty",
        call("write", path="stats.py", content="def mean(v): ...\n# ... rest unchanged\n"): "Write every line",
        call("write", path="long.py", content="value_0 = 1\n"): "have not seen",
        call("write", path="stats.py/inner.py", content="x"): "is a file",
        call("write", path="a\0b", content="x"): "not a usable path",
        call("rename", path="stats.py", to="long.py"): "already exists",
    }

    results = results_of(pal, model, list(expected))

    for result, hint in zip(results, expected.values(), strict=True):
        assert hint in result
    assert pal("diff").out == ""


@posix_only
def test_tools_stay_inside_the_project(pal, model):
    pal.git("init")
    (pal.scratch / "outside.txt").write_text("private words")
    (pal.folder / "link.txt").symlink_to(pal.scratch / "outside.txt")
    pal.write(".env", "TOKEN=private words")
    (pal.folder / "alias.txt").symlink_to(".env")
    paths = [
        "../outside.txt",
        str(pal.scratch / "outside.txt"),
        "link.txt",
        ".git/config",
        ".GIT/x",
        ".env",
        "alias.txt",
    ]
    steps = [step for path in paths for step in (call("read", path=path), call("write", path=path, content="x"))]

    results = results_of(pal, model, steps, [call("search", query="private words"), call("grep", text="private")])

    assert all(result.startswith("Error: Refused") for result in results[:-2])
    assert "private words" not in "".join(results)
    assert pal("diff").out == ""


def test_ignored_files_are_read_only_when_the_user_names_them(pal, model):
    pal.write(".gitignore", "local/\n")
    pal.write("local/notes.txt", "hidden walrus")
    reading = call("read", path="local/notes.txt")

    assert "ignored" in results_of(pal, model, reading, message="find the walrus")[0]
    assert "hidden walrus" not in model.requests[-1].text
    assert "hidden walrus" in results_of(pal, model, reading, message="open local/notes.txt")[0]


@posix_only
def test_a_fifo_does_not_hang_a_read(pal, model):
    os.mkfifo(pal.folder / "pipe")

    assert "not a regular file" in results_of(pal, model, call("read", path="pipe"))[0]


def test_a_long_file_is_read_in_pages(pal, model):
    pal.write("long.txt", "".join(f"row {n}\n" for n in range(1, 10_001)))

    [page] = results_of(pal, model, call("read", path="long.txt"))

    last = int(re.search(r'lines="1-(\d+)"', page)[1])
    assert page.endswith(f"row {last}\n</file>\nIt has 10000 lines; go on with start={last + 1}.")


@posix_only
class TestCommands:
    def run(self, pal, model, command, **env):
        return results_of(pal, model, call("run", command=command), flags=["--build", "--autonomy", "full"], **env)[0]

    def test_output_and_exit_code_come_back_and_keys_stay_out(self, pal, model):
        result = self.run(pal, model, "env; echo oops >&2; cat; exit 4", PAL_CUSTOM_API_KEY="dummy-key")

        assert result.startswith("[exit code 4; not isolated]")
        assert "oops" in result
        assert "dummy-key" not in result

    def test_long_output_keeps_head_errors_and_tail(self, pal, model):
        result = self.run(pal, model, "seq 1 50000; echo 'ERROR: the cause'; seq 50001 100000")

        assert "<output>\n1\n2\n" in result
        assert "ERROR: the cause" in result
        assert result.endswith("\n100000\n</output>")
        assert len(result) < 16_000

    def test_20_megabytes_on_one_line_are_capped(self, pal, model):
        assert len(self.run(pal, model, "head -c 20000000 /dev/zero | tr '\\0' x")) < 16_000

    def test_a_timeout_keeps_the_output_so_far(self, pal, model):
        result = self.run(pal, model, "echo early; sleep 600", PAL__COMMANDS__TIMEOUT="2")

        assert result == "[stopped after 2 s; not isolated]\n<output>\nearly\n</output>"

    def test_a_background_child_does_not_hold_it_up(self, pal, model):
        assert self.run(pal, model, "sleep 600 & echo done") == "[exit code 0; not isolated]\n<output>\ndone\n</output>"

    def test_a_pager_or_an_editor_finds_no_terminal(self, pal, model):
        pal.git("init")
        pal.git("add", ".")
        commit = "git -c user.name=a -c user.email=a@example.invalid commit"
        command = f"git --paginate diff --cached; test -t 0 || test -t 1 || echo 'no terminal'; read line; {commit}"

        result = self.run(pal, model, command, PAGER="sleep 600", EDITOR="sleep 600 #")

        assert result.startswith("[exit code 1;")
        assert "+def mean" in result
        assert "no terminal" in result

    def test_it_says_that_it_did_not_see_staged_edits(self, pal, model):
        steps = [WRITES[0], call("run", command="grep -c ' + 1' stats.py")]

        result = results_of(pal, model, steps, flags=["--build", "--autonomy", "full"])[1]

        assert result.startswith("[exit code 0; not isolated; it ran on the files on disk, without the 1 staged edit]")
