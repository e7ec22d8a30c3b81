"""`pal index` and `pal context`."""

import os
import shutil

import pytest

from support.driver import STATS, posix_only


def files_for(pal, query):
    return pal("context", query, "--json").json["files"]


def test_context_prints_exact_lines_within_the_budget(pal):
    for n in range(12):
        body = "".join(f"    step_{row} = invoice.total\r\n" for row in range(50))
        pal.write(f"billing/part_{n}.py", f"import os\r\n\x0c\r\ndef send_invoice_{n}(invoice):\r\n{body}")

    found = pal("context", "-", "--budget", "900", "--json", stdin="how is an invoice sent?").json

    assert list(found) == ["files", "excerpts"]
    assert len(found["files"]) == 10
    assert 0 < sum(len(excerpt["text"]) for excerpt in found["excerpts"]) <= 900 * 4
    for excerpt in found["excerpts"]:
        lines = pal.read(excerpt["path"]).split("\r\n")
        assert (excerpt["start"], excerpt["end"]) == (3, 53)
        assert excerpt["text"] == "\n".join(lines[2:53]) + "\n"


def test_context_shows_what_ask_sends(pal, model):
    pal.write("report.py", "def print_mean(values):\n    print(mean(values))\n")

    excerpts = pal("context", "print the mean", "--json").json["excerpts"]
    [sent] = [e["sources"] for e in pal("ask", "--json", "print the mean").events if e["type"] == "user_message"]

    assert sent
    assert sent == [{key: excerpt[key] for key in ("path", "start", "end")} for excerpt in excerpts]


@pytest.mark.parametrize("query", ["thanks!", "what is the tallest mountain, by value?", "((( *** :"])
def test_weak_matches_bring_nothing(pal, query):
    pal.write("AUTHORS.txt", "Thanks to everyone")

    assert pal("context", query, "--json").json["excerpts"] == []


def test_a_definition_outranks_its_tests_and_docs_unless_they_are_asked_for(pal):
    pal.write("tests/test_stats.py", "def test_spread():\n    assert spread([1]) == spread([2]) == 0\n")
    pal.write("docs/stats.md", "# spread\nThe spread is how far values spread.")

    assert files_for(pal, "how does spread() work?")[0] == "stats.py"
    assert files_for(pal, "the test of spread")[0] == "tests/test_stats.py"


def test_only_changes_are_indexed_and_answers_are_fresh(pal):
    gone = pal.write("gone.py", "def walrus(): ...\n")
    assert pal("index", "--json").json == {"files": 2, "changed": 2, "removed": 0}
    os.utime(gone)
    assert pal("index", "--json").json == {"files": 2, "changed": 0, "removed": 0}

    gone.unlink()
    times = (pal.folder / "stats.py").stat()
    os.utime(pal.write("stats.py", STATS.replace("spread", "walrus")), ns=(times.st_atime_ns, times.st_mtime_ns))

    assert files_for(pal, "walrus") == ["stats.py"]
    assert files_for(pal, "spread") == []


@pytest.mark.parametrize("with_git", [True, False])
def test_ignore_files_are_honoured(pal, with_git):
    if with_git:
        pal.git("init")
    pal.write(".gitignore", "\ufeffbuild/\r\n*.log\r\n!keep.log\r\n!\r\n")
    pal.write(".palignore", "vendor\n")
    pal.write("sub/.gitignore", "/local.py\n")
    pal.write("sub/.palignore", "big.py\n")
    kept = ["keep.log", "local.py", "sub/deep/local.py"]
    for path in [
        *kept,
        "build/a.py",
        "a.log",
        "vendor/a.py",
        "sub/local.py",
        "sub/big.py",
        "node_modules/a.js",
        ".env",
    ]:
        pal.write(path, "walrus = 1\n")

    assert sorted(files_for(pal, "walrus")) == kept


def test_a_repository_inside_the_project_is_indexed(pal):
    pal.git("init")
    pal.git("init", "lib")
    pal.write("lib/a.py", "walrus = 1\n")
    assert files_for(pal, "walrus") == ["lib/a.py"]

    pal.git("-C", "lib", "commit", "--allow-empty", "-m", "start")
    pal.git("add", "lib")
    assert files_for(pal, "walrus") == ["lib/a.py"]


@posix_only
def test_odd_files_neither_hang_nor_stop_the_index(pal):
    os.mkfifo(pal.folder / "pipe.py")
    (pal.folder / "loop").symlink_to(".")
    (pal.folder / "dangling.py").symlink_to("nowhere")
    pal.write("minified.js", "var walrus=1;" * 5000)
    pal.write("huge.txt", "walrus\n" * 200_000)
    pal.write("binary.py", b"walrus\0\1\2\3" * 10)
    pal.write("deep.py", "x = " + "(" * 3000 + "\n" * 10)
    pal.write("broken.py", "def walrus(:\n  ]]]")
    pal.write("utf16.py", "walrus = 1\n".encode("utf-16"))

    assert sorted(files_for(pal, "walrus")) == ["broken.py", "utf16.py"]


@pytest.mark.parametrize("pattern", ["facts.db", "meta.json", "*.idx", "*.store", "*.term", "lock", "postings"])
def test_a_damaged_index_rebuilds_itself(pal, pattern):
    pal("index")
    damaged = list((pal.home / "index").rglob(pattern))
    for path in damaged:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.write_bytes(b"garbage" * 200)

    assert damaged
    assert files_for(pal, "spread") == ["stats.py"]
