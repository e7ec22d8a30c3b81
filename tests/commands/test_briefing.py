"""`pal explain`, `pal safe` and `pal plan`, and the history behind them."""

import shutil

import pytest

from support.driver import posix_only, snapshot
from support.repositories import LABELS, PRICE, PRICE_TEST, commit

FIELDS = {
    "freshness": "index_status indexed_at indexed_branch last_indexed_commit current_branch current_commit "
    "working_tree_dirty working_tree_file_count is_stale reasons",
    "evidence": "sources notes",
    "confidence": "level score reasons",
    "verification": "fast safe full",
    "risk": "path score level churn_score recent_touch_count neighbor_count author_count last_touched_at reasons "
    "top_neighbors",
    "action_guidance": "inspect_first run_next recommended_next_command safe_to_edit_alone must_review must_verify "
    "ask_for_review_if stop_signals confidence_gaps boundary_warnings",
    "task": "goal scope_paths started_at in_scope_changed out_of_scope_changed has_scope_drift",
}
OWN_FIELDS = {
    "explain": "path summary edit_checklist suggested_tests test_commands blast_radius structural_links "
    "recent_commits decisions neighbors related_sessions",
    "safe": "path verdict summary required_checks suggested_tests test_commands blast_radius",
    "plan": "path goal steps files_to_inspect tests_to_run test_commands",
}


def explain(pal, path=PRICE, **how):
    return pal("explain", path, "--json", **how).json


def neighbors(pal, path=PRICE):
    return {each["path"]: each["cochange_count"] for each in explain(pal, path)["neighbors"]}


@pytest.mark.parametrize("command", OWN_FIELDS)
def test_the_fields_that_other_agents_read(shop, command):
    before, report = snapshot(shop.folder), shop(command, PRICE, "--json").json

    assert set(OWN_FIELDS[command].split()) <= report.keys()
    assert {block: set(names.split()) - report[block].keys() for block, names in FIELDS.items()} == {
        block: set() for block in FIELDS
    }
    assert {"path", "cochange_count", "recency_weight"} <= report["risk"]["top_neighbors"][0].keys()
    assert "Next: pal " in shop(command, PRICE).out
    assert snapshot(shop.folder) == before


def test_a_briefing_gives_its_reasons(shop):
    report = explain(shop)

    assert report["risk"]["level"] == "high"
    assert f"changed with {LABELS} in 8 of 10 commits" in report["risk"]["reasons"]
    assert "5 of its last 10 commits were fixes" in report["risk"]["reasons"]
    assert report["blast_radius"] == [LABELS, "src/shop/cart.py", "src/shop/page.py"]
    assert report["suggested_tests"] == [PRICE_TEST, "tests/test_page.py"]
    assert report["test_commands"] == [f"pytest {PRICE_TEST} tests/test_page.py"]
    assert report["recent_commits"][0]["subject"] == "Tidy"
    assert [each["title"] for each in report["decisions"]] == ["Round once"]
    assert (report["confidence"]["level"], report["freshness"]["is_stale"]) == ("high", False)


def test_verdicts(shop):
    paths = (PRICE, "src/shop/auth.py", LABELS, "src/shop/author.py")

    verdicts = [shop("safe", path, "--json").json["verdict"] for path in paths]

    assert verdicts == [*["inspect_context_first"] * 2, "review_neighbors_first", "safe_with_normal_review"]


def test_a_sweep_ties_nothing_together_and_makes_nothing_risky(shop):
    swept = [f"src/shop/swept{number}.py" for number in range(40)]
    for _ in range(4):
        commit(shop, "Fix the licence headers", PRICE, *swept)

    assert neighbors(shop).keys().isdisjoint(swept)
    assert explain(shop, swept[0])["risk"]["level"] == "low"


def test_old_habits_give_way_to_new_ones(shop):
    for _ in range(6):
        commit(shop, "Go on", PRICE, "src/shop/quiet0.py")

    assert [each for each in neighbors(shop).items() if each[1] > 4] == [
        ("src/shop/quiet0.py", 7),
        (LABELS, 8),
    ]


def test_fixes_and_reverts_weigh_more_than_other_commits(shop):
    kinds = {"src/shop/quiet0.py": 'Revert "Add"', "src/shop/quiet1.py": "Fix a crash", "src/shop/quiet2.py": "Add"}
    for path, message in [*kinds.items()] * 3:
        commit(shop, message, path)

    revert, fix, plain = (explain(shop, path)["risk"]["score"] for path in kinds)

    assert revert > fix > plain


def test_history_follows_a_rename_before_and_after_its_commit(shop):
    shop.git("mv", PRICE, moved := "src/shop/amounts.py")
    assert neighbors(shop, moved)[LABELS] == 8

    commit(shop, "Rename", moved)
    assert explain(shop, moved)["risk"]["churn_score"] == 11
    assert neighbors(shop, LABELS)[moved] == 8


@posix_only
def test_each_commit_is_read_once_and_only_those_of_this_branch_count(shop):
    assert shop("index", "--json").json["commits"] == 10
    log, real = shop.scratch / "given", shutil.which("git")
    spy = f'#!/bin/sh\ncase "$*" in *--stdin*%aN*) tee -a {log} | {real} "$@";; *) exec {real} "$@";; esac\n'
    shop.write(shop.scratch / "bin/git", spy).chmod(0o755)
    shop.env["PATH"] = f"{shop.scratch / 'bin'}:{shop.env['PATH']}"

    shop.git("switch", "--quiet", "--create", "side")
    commit(shop, "More", PRICE, LABELS)
    assert "behind HEAD" in shop("doctor", code=None).out
    assert neighbors(shop)[LABELS] == 9
    shop.git("switch", "--quiet", "main")
    assert neighbors(shop)[LABELS] == 8

    assert log.read_bytes() == shop.git("rev-parse", "side")


def test_a_damaged_cache_is_made_again(shop):
    expected = explain(shop)["risk"]
    for cache in (caches := list(shop.home.glob("index/*/*.msgpack"))):
        cache.write_bytes(cache.read_bytes()[:40])

    assert (len(caches), explain(shop)["risk"]) == (3, expected)


def test_a_new_file_gets_its_kin_from_names_and_imports(shop):
    assert explain(shop, "src/shop/price_rules.py")["suggested_tests"] == [PRICE_TEST]

    shop.write("src/shop/credits.py", "from shop.author import byline\n")
    report = shop("plan", "src/shop/credits.py", "--json").json

    assert report["files_to_inspect"] == ["src/shop/author.py"]
    assert report["tests_to_run"] == ["tests/test_author.py"]
    assert report["confidence"]["level"] != "high"


def test_a_shallow_clone_says_so_until_it_is_deepened(shop):
    shop.git("clone", "--quiet", "--depth", "2", shop.folder.as_uri(), clone := str(shop.scratch / "clone"))
    assert "shallow" in str(explain(shop, cwd=clone)["evidence"]["notes"])

    shop.git("-C", clone, "fetch", "--quiet", "--unshallow")
    report = explain(shop, cwd=clone)
    assert (report["risk"]["churn_score"], "shallow" in str(report)) == (10, False)


def test_a_path_is_taken_from_the_working_folder_and_the_project_is_the_repository(shop):
    below = shop.folder / "src/shop"
    report = explain(shop, "price.py", cwd=below)

    assert (report["path"], report["likely_changes"][0], report["suggested_tests"][0]) == (PRICE, LABELS, PRICE_TEST)
    assert shop("-C", ".", "explain", "price.py", "--json", cwd=below).json["neighbors"][0]["path"] == "labels.py"


def test_an_old_name_and_a_slip_are_not_taken_for_a_new_file(shop):
    shop.git("mv", LABELS, "src/shop/names.py")
    commit(shop, "Rename")

    assert explain(shop, LABELS)["summary"].endswith("It was renamed to src/shop/names.py.")
    assert explain(shop, "src/shop/prices.py")["summary"].endswith(f"Did you mean {PRICE}?")


@pytest.mark.parametrize("has_program", [True, False])
def test_without_git_a_briefing_is_partial_and_says_so(shop, has_program):
    if has_program:
        shutil.rmtree(shop.folder / ".git")
    else:
        shop.env["PATH"] = str(shop.scratch)
    report = explain(shop)

    assert report["blast_radius"] == ["src/shop/cart.py", "src/shop/page.py"]
    assert "so there is no history" in report["action_guidance"]["confidence_gaps"][0]
    assert "git" in shop("review", code=2).error


@pytest.mark.parametrize(
    ("path", "said"),
    [
        ("../elsewhere.py", "outside this project"),
        (".git/config", "outside this project"),
        ("src", "is a folder"),
        ("price.py", f"Did you mean {PRICE}?"),
        ("scr/shop/price.py", "There is no file"),
        ("", "empty"),
    ],
)
def test_a_wrong_path(shop, path, said):
    assert said in shop("explain", path, code=2).error
