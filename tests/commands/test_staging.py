"""What may be staged, what Build hears of it, and rejecting some of it."""

import json
import os

import pytest

from support.driver import FIX, FIXED_STATS, STATS, posix_only
from support.model_server import call, events
from support.streams import delta

LINES = "".join(f"value_{number} = {number}\n" for number in range(200))
BREAK = call("edit", path="stats.py", old="def mean(values):", new="def mean(values:")


def change(number):
    return call("edit", path="many.py", old=f"value_{number} = {number}\n", new=f"value_{number} = 0\n")


def test_a_rename_with_an_edit_shows_as_one_and_is_rejected_as_one(pal, build):
    build(FIX, call("rename", path="stats.py", to="lib/stats.py"), call("write", path="a.py", content="x = 1\n"))
    assert "rename from stats.py\nrename to lib/stats.py\n" in pal("diff").out

    assert pal("reject", "lib", "--json").json["rejected"] == ["lib/stats.py", "stats.py"]

    assert pal.staged == ["a.py"]
    pal("undo")
    assert pal.staged == ["a.py", "lib/stats.py"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_rejected_hunk_is_left_out_and_build_is_told(pal, model, build, encoding):
    original = LINES.replace("\n", "\r\n")
    pal.write("many.py", original.encode(encoding))
    build(change(10), change(100), change(190))
    assert "has 3 hunks" in pal("reject", "many.py", "--hunk", "4", code=2).error

    pal("reject", "many.py", "--hunk", "1", "--hunk", "3")
    pal("ask", "--continue", "hello")
    pal("apply", "--yes")

    assert (pal.folder / "many.py").read_bytes() == original.replace("= 100", "= 0").encode(encoding)
    assert "rejected some of the edits to many.py" in model.requests[-1].last


def test_a_syntax_error_goes_back_twice_and_is_then_marked(pal, model):
    model.will(BREAK, "Done.", "It is fine.", "Never asked for.")

    result = pal("ask", "--build", "--autonomy", "full", "go", code=3)

    assert ["<problems>" in request.last for request in model.requests] == [False, True, True]
    assert "with a syntax error in stats.py" in result.err
    assert pal("diff").out.startswith("# Syntax error: stats.py:1:")
    assert pal.read("stats.py") == STATS


def test_a_mended_syntax_error_leaves_no_mark(pal, model):
    model.will(BREAK, call("edit", path="stats.py", old="(values:", new="(values, /):"), "Done.")

    pal("ask", "--build", "go")

    assert len(model.requests) == 3
    assert "Syntax error" not in pal("diff").out


@pytest.mark.parametrize(
    ("path", "text"), [("a.json", '{"a": }'), ("a.yaml", "a: [1"), ("a.toml", "a = = 1"), ("a.go", "func f( {")]
)
def test_new_files_of_other_kinds_must_parse_too(pal, model, build, path, text):
    build(call("write", path=path, content=text))

    assert f"Syntax error: {path}:1:" in model.requests[1].last


def test_an_old_syntax_error_does_not_count(pal, model, build):
    pal.write("stats.py", "def broken(:\n    pass\n\n\n" + STATS)

    build(FIX)

    assert "Syntax error" not in model.requests[-1].text + pal("diff").out


def test_a_new_security_mistake_is_told_once_and_shown(pal, model, build):
    pal.write("jobs.py", "import os\n\n\ndef old(name):\n    os.system('ls ' + name)\n")
    new = "def new(text):\n    return eval(text)\n\n\ndef old("

    build(call("edit", path="jobs.py", old="def old(", new=new))

    assert len(model.requests) == 2
    assert "jobs.py:5" in model.requests[1].last
    [file] = pal("diff", "--json").json["files"]
    assert [(problem["kind"], problem["line"]) for problem in file["problems"]] == [("security", 5)]


@pytest.mark.parametrize(
    ("content", "why"),
    [
        (LINES[: LINES.index("value_15 ")] + "# ... rest unchanged\n", "would replace real code"),
        ("", "would empty"),
    ],
    ids=["elided", "empty"],
)
def test_a_shortened_file_is_refused_though_it_parses(pal, model, content, why):
    pal.write("many.py", LINES)
    model.will(call("write", path="many.py", content=content))

    pal("ask", "--build", "tidy @many.py")

    assert why in model.requests[-1].last
    assert pal.staged == []


def test_a_whole_file_write_after_seeing_an_excerpt_is_refused(pal, model, build):
    pal.write("many.py", LINES)

    build(call("read", path="many.py", end=15), call("write", path="many.py", content=LINES[:200]))

    assert "have not seen" in model.requests[-1].last
    assert pal.staged == []


@pytest.mark.parametrize("finish", ["stop", "tool_calls", "length"])
def test_a_stream_that_ends_inside_a_write_stages_nothing(pal, model, finish):
    function = {"name": "write", "arguments": '{"path": "stats.py", "content": "def mean(values):\\n    return'}
    model.will(events(delta(tool_calls=[{"index": 0, "id": "a", "function": function}]), delta(finish)))

    pal("ask", "--build", "go")

    assert "cut off" in model.requests[-1].last
    assert pal.staged == []


def test_markdown_with_code_fences_arrives_whole(pal, build):
    text = "# Use\n\n````md\n```python\nx = 1\n```\n````\n\n</file>\n"
    build(call("write", path="README.md", content=text))

    pal("apply", "--yes")

    assert pal.read("README.md") == text


@posix_only
@pytest.mark.parametrize("path", ["out.txt", "../x", ".git/hooks/pre-commit", ".GIT/config"])
def test_nothing_is_staged_outside_the_project_or_under_git(pal, model, build, path):
    pal.git("init")
    (pal.folder / "out.txt").symlink_to(pal.scratch / "outside.txt")

    build(call("write", path=path, content="x\n"))

    assert model.requests[-1].last.startswith("Error: Refused")
    assert pal.staged == []


def test_a_notebook_is_edited_by_cell(pal, model, build):
    image = {"data": {"image/png": "iVBORw0KGgo" * 500}, "metadata": {}, "output_type": "display_data"}
    cell = {"cell_type": "code", "execution_count": 3, "id": "c1", "metadata": {"tags": ["a"]}, "outputs": [image]}
    notebook = {"cells": [cell | {"source": ['a = "x"\n', "plot(a)"]}], "metadata": {}, "nbformat": 4}
    saved = json.dumps(notebook | {"nbformat_minor": 5}, indent=1) + "\n"
    pal.write("a.ipynb", saved)

    build(call("read", path="a.ipynb"), call("edit", path="a.ipynb", old='a = "x"\nplot(a)', new='a = "x"\nshow(a)'))
    pal("apply", "--yes")

    assert "iVBOR" not in model.requests[-1].text
    assert pal.read("a.ipynb") == saved.replace("plot(a)", "show(a)")


def test_a_touch_after_staging_is_no_change(pal, build):
    build(FIX)
    os.utime(pal.write("stats.py", STATS), (2e9, 2e9))

    pal("apply", "--yes")

    assert pal.read("stats.py") == FIXED_STATS


@pytest.mark.parametrize(("encoding", "ending"), [("utf-16", "\r\n"), ("utf-8", "\r"), ("cp1252", "\r\n")])
def test_the_users_later_edit_merges_in_any_encoding(pal, build, encoding, ending):
    def saved(text):
        return f"# café\n\n{text}".replace("\n", ending).encode(encoding)

    pal.write("stats.py", saved(STATS))
    build(FIX)
    file = pal.write("stats.py", saved(STATS + "# mine\n"))

    pal("apply", "--yes")

    assert file.read_bytes() == saved(FIXED_STATS + "# mine\n")


def test_what_the_user_saves_after_staging_is_seen_and_can_be_edited(pal, model, build):
    build(FIX)
    pal.write("stats.py", STATS + "# mine\n")

    build(call("read", path="stats.py"), call("edit", path="stats.py", old="# mine", new="# ours"))
    pal("apply", "--yes")

    assert FIXED_STATS + "# mine" in model.requests[-1].tool_results[0]
    assert pal.read("stats.py") == FIXED_STATS + "# ours\n"


@pytest.mark.parametrize("tail", ["", "\n", "\n\n"])
def test_a_whole_file_write_keeps_the_tail(pal, build, tail):
    pal.write("a.txt", f"one{tail}")
    build(call("write", path="a.txt", content="two" if tail else "two\n"))

    pal("apply", "--yes")

    assert pal.read("a.txt") == f"two{tail}"


def test_rejecting_where_a_file_moved_to_keeps_its_content(pal, build):
    build(call("rename", path="stats.py", to="new.py"), call("write", path="stats.py", content="import new\n"))

    pal("reject", "new.py")

    assert pal.staged == []


def test_a_reject_can_be_undone_after_a_question(pal, build):
    build(FIX)
    pal("reject", ".")
    pal("ask", "hello")

    pal("undo")

    assert pal.staged == ["stats.py"]
