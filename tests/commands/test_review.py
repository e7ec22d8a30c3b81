"""`pal changed-now`, `review`, `handoff`, `verify` and `task`."""

import json

import pytest

from support.driver import posix_only
from support.repositories import LABELS, PRICE, PRICE_TEST, commit, touch

pytestmark = posix_only
AUTHOR = "src/shop/author.py"


def review(pal, *base):
    return pal("review", *base, "--json").json


def staleness(pal):
    return [run["is_stale"] for run in review(pal)["verification_history"]]


def test_changed_now_needs_no_index_and_builds_none(shop):
    touch(shop, PRICE, "new folder/ä b.py", "node_modules/x/index.js")
    shop.git("rm", "--quiet", LABELS)
    shop.git("mv", AUTHOR, "src/shop/writer.py")

    report = shop("changed-now", "--json").json

    files = {each["path"]: each for each in report["files"]}
    assert {path: each["working_tree_status"] for path, each in files.items()} == {
        PRICE: "modified",
        LABELS: "deleted",
        "src/shop/writer.py": "renamed",
        "new folder/ä b.py": "untracked",
    }
    assert (files[PRICE]["risk_level"], files[PRICE]["suggested_tests"]) == ("unknown", [PRICE_TEST])
    assert (report["index_status"], report["recommended_next_command"]) == ("missing", "pal index")
    assert not (shop.home / "index").exists()

    shop("index")
    first = shop("changed-now", "--json").json["files"][0]
    assert (first["path"], first["risk_level"], "src/shop/page.py" in first["blast_radius"]) == (PRICE, "high", True)


def test_review_goes_from_the_merge_base_and_adds_the_working_tree(shop):
    shop.git("switch", "--quiet", "--create", "work")
    commit(shop, "Credit authors", AUTHOR, PRICE)
    shop.git("switch", "--quiet", "main")
    commit(shop, "Someone else's", "src/shop/quiet0.py")
    shop.git("switch", "--quiet", "work")
    touch(shop, "src/shop/auth.py", PRICE)

    report = review(shop)

    assert [
        (f["path"], f["change_source"], f["boundary_labels"], f["needs_review"]) for f in report["changed_files"]
    ] == [
        (PRICE, "committed+working_tree", [], True),
        ("src/shop/auth.py", "working_tree", ["auth"], True),
        (AUTHOR, "committed", [], False),
    ]
    assert (report["base_ref"], report["head_ref"]) == ("main", "work")
    assert {PRICE_TEST, "tests/test_author.py"} <= set(report["required_tests"])
    assert f"{PRICE} changed with {LABELS} in 8 of 11 commits, but not this time." in report["notes"]
    assert report["action_guidance"]["recommended_next_command"] == "pal verify safe"
    assert len(review(shop, "HEAD")["changed_files"]) == 2


@pytest.mark.parametrize("is_committed", [False, True])
@pytest.mark.parametrize("how", [("rm", "--quiet", PRICE), ("mv", PRICE, "src/shop/amounts.py")])
def test_what_imports_a_file_that_is_gone_is_at_risk(shop, how, is_committed):
    shop.git("switch", "--quiet", "--create", "work")
    shop.git(*how)
    if is_committed:
        commit(shop, "Move it")

    report = review(shop)

    [file] = report["changed_files"]
    assert ("src/shop/page.py" in file["blast_radius"], "tests/test_page.py" in file["suggested_tests"]) == (True, True)
    assert report["notes"][0] == f"{PRICE} is gone, but src/shop/cart.py, {PRICE_TEST} still import it."
    assert file["renamed_from"] == PRICE * (how[0] == "mv")


def test_the_main_branch_may_have_another_name_and_one_that_is_not_found_is_said(shop):
    shop.git("branch", "--move", "trunk")
    shop.git("switch", "--quiet", "--create", "work")
    commit(shop, "Credit authors", AUTHOR)
    assert review(shop)["summary"] == "1 file changed since trunk."

    shop.git("branch", "--move", "trunk", "stable")
    assert "No main branch was found" in shop("review").out
    assert review(shop, "stable")["action_guidance"]["recommended_next_command"] == "pal verify fast --base stable"


@pytest.mark.parametrize("base", ["nowhere", "--output=x", "HEAD:README.md"])
def test_an_unknown_base(shop, base):
    assert f"git knows no commit {base}" in shop("handoff", "--", base, code=2).error


def test_before_the_first_commit(pal):
    pal.git("init", "--quiet")
    pal("task", "start", "Begin", "other.py")
    touch(pal, "stats.py")

    report = review(pal)

    assert [each["path"] for each in report["changed_files"]] == report["task"]["out_of_scope_changed"] == ["stats.py"]


def test_a_result_belongs_to_the_contents(shop):
    touch(shop, PRICE)
    done = shop("verify", "fast", "--json").json
    assert (done["exit_code"], done["changed_files"], "2 passed" in done["output"]) == (0, [PRICE], True)
    assert {"tier", "command", "duration_ms", "run"} <= done.keys()

    commit(shop, "The same contents")
    assert staleness(shop) == [False]
    verified = shop.read(PRICE)
    touch(shop, PRICE)
    assert staleness(shop) == [True]
    assert "stale: the files have changed since" in shop("handoff").out
    shop.write(PRICE, verified)
    assert staleness(shop) == [False]


def test_a_commit_that_changes_line_ends_leaves_a_result_valid(shop):
    shop.write(".gitattributes", "* text=auto\n")
    (shop.folder / PRICE).write_bytes(shop.read(PRICE).replace("\n", "\r\n").encode() + b"# more\r\n")
    shop("verify", "fast")
    commit(shop, "The same contents")

    assert staleness(shop) == [False]


def test_a_pass_counts_only_for_the_commands_that_ran(shop):
    for _ in range(5):
        commit(shop, "Credit authors", AUTHOR)
    shop.git("switch", "--quiet", "--create", "work")
    shop.write(PRICE, "def total(prices):\n    return 0\n")
    commit(shop, "Break it")
    touch(shop, AUTHOR)

    shop("verify", "safe", "--base", "HEAD")
    assert review(shop)["summary"].endswith("The checks that ran do not cover these changes.")
    shop("verify", "fast", code=1)
    shop("verify", "safe", "--base", "HEAD")
    assert review(shop, "HEAD")["summary"].endswith("The fast tier fails.")


@pytest.mark.parametrize("path", ["src/shop/rates.json", "tests/conftest.py", "src/shop/quiet0.py"])
def test_where_imports_do_not_tell_the_safe_tier_is_the_whole_suite(shop, path):
    touch(shop, path, AUTHOR)

    assert review(shop)["verification"]["safe"] == ["pytest"]


def test_a_folder_of_a_repository_shares_its_changes_task_and_results(shop):
    below = shop.folder / "src/shop"
    shop("task", "start", "Round prices", "price.py", "new.py", cwd=below)
    touch(shop, PRICE, "README.md")
    shop("verify", "fast", cwd=below)

    report = shop("review", "--json", cwd=below).json

    assert (report["task"]["scope_paths"], staleness(shop)) == ([PRICE, "src/shop/new.py"], [False])
    assert report["task"]["out_of_scope_changed"] == ["README.md"]


def test_the_whole_tier_runs_and_a_failure_is_the_exit_code(shop):
    shop.write("Makefile", "lint:\n\t@exit 3\ntest:\n\t@echo went on > report.txt\n")

    done = shop("verify", "full", "--json", code=1).json

    assert [(each["command"], bool(each["exit_code"])) for each in done["commands"]] == [
        ("pytest", False),
        ("make lint", True),
        ("make test", False),
    ]
    assert shop.read("report.txt") == "went on\n"
    assert shop("handoff", "--json").json["next_actions"][:2] == [
        "The full tier fails on these very files.",
        "Run `pal verify full`.",
    ]


def test_a_check_that_edits_the_files_leaves_its_result_stale(shop):
    shop.write("Makefile", f"test:\n\t@echo '# more' >> {PRICE}\n")
    shop("verify", "full")

    assert staleness(shop) == [True]


def test_a_file_name_stays_a_name(shop):
    shop.write("tests/test_$(touch made); x.py", "def test_it():\n    pass\n")

    assert "1 passed" in shop("verify", "fast").out
    assert not (shop.folder / "made").exists()


def test_with_no_change_all_is_run_and_with_no_command_nothing_passes(shop):
    assert "Nothing has changed, so the full tier is run" in shop("verify", "fast").err

    (empty := shop.scratch / "empty").mkdir()
    assert "No test command was found" in shop("verify", "fast", cwd=empty, code=2).error


def test_drift_from_a_task_shows_in_review_and_handoff(shop):
    touch(shop, "README.md")
    shop("task", "start", "Round prices", PRICE, "tests/")
    commit(shop, "Round", PRICE_TEST, AUTHOR)
    touch(shop, PRICE)

    task = shop("task", "show", "--json").json
    assert (task["in_scope_changed"], task["out_of_scope_changed"]) == ([PRICE, PRICE_TEST], [AUTHOR])
    handoff = shop("handoff", "--json").json
    assert handoff["task"] == handoff["review"]["task"] == task
    assert handoff["next_actions"][0] == f"Outside the task's scope: {AUTHOR}."
    assert {"summary", "changed_now", "related_sessions", "verification_history"} <= handoff.keys()
    assert f"OUTSIDE the scope: {AUTHOR}" in shop("review").out
    assert not shop("safe", "src/shop/quiet0.py", "--json").json["action_guidance"]["safe_to_edit_alone"]

    assert "outside this project" in shop("task", "start", "Stray", "../x", code=2).error
    assert json.loads(shop("task", "clear", "--json").out)["goal"] == "Round prices"
    assert "There is no task" in shop("task").out


@pytest.mark.parametrize("how", [("merge", "--no-edit"), ("rebase",)])
def test_what_comes_in_from_the_main_branch_is_no_drift(shop, how):
    shop.git("switch", "--quiet", "--create", "work")
    shop("task", "start", "Round prices", PRICE)
    commit(shop, "Round", PRICE)
    shop.git("switch", "--quiet", "main")
    commit(shop, "Someone else's", AUTHOR)
    shop.git("switch", "--quiet", "work")
    shop.git(*how, "--quiet", "main")

    task = shop("task", "show", "--json").json

    assert (task["in_scope_changed"], task["out_of_scope_changed"]) == ([PRICE], [])
