"""Autonomy, saved rules for commands, and trust in a folder."""

import pytest

from support.driver import FIX, FIXED_STATS, STATS, posix_only
from support.model_server import call

SWITCHES = ["auto_continue", "can_exec", "auto_commit", "auto_context", "auto_apply", "auto_exec", "auto_debug"]


def switched_on(pal, *args):
    return [name for name, value in pal("autonomy", *args, "--json").json.items() if value is True]


def test_each_level_adds_to_the_one_before(pal):
    assert switched_on(pal) == SWITCHES[:4]
    for level, count in {"none": 0, "basic": 1, "plus": 3, "semi": 4, "full": 7}.items():
        assert switched_on(pal, level) == SWITCHES[:count]


def test_a_switch_works_on_its_own_and_only_in_its_folder(pal, build):
    (other := pal.scratch / "other").mkdir()
    pal("autonomy", "none")

    assert switched_on(pal, "auto-apply", "on") == ["auto_apply"]
    assert pal("autonomy", "--json", cwd=other).json["level"] == "semi"
    build(FIX)
    assert pal.read("stats.py") == FIXED_STATS


def test_asking_for_a_lower_level_gives_up_the_switches_too(pal, build):
    pal("autonomy", "auto-apply", "on")

    build(FIX, flags=["--autonomy", "none"])

    assert pal.read("stats.py") == STATS


@posix_only
@pytest.mark.parametrize(
    "rest", ["; touch x", "\ntouch x", " && touch x", " | tee x", " $(touch x)", " `touch x`", " > x", " 'open"]
)
def test_a_saved_rule_covers_its_command_and_nothing_after_it(pal, model, build, rest):
    pal("permissions", "allow", "echo")

    result = build(call("run", command="echo fine"), call("run", command=f"echo fine{rest}"), code=3)

    assert result.err.count("exit code 0") == 1
    assert not (pal.folder / "x").exists()


@posix_only
def test_a_deny_rule_holds_at_full_autonomy_until_it_is_removed(pal, model, build):
    pal("permissions", "deny", "touch")
    touch, full = call("run", command="true && env A=1 /usr/bin/touch x"), ["--autonomy", "full"]

    build(touch, flags=full)
    assert "rules deny `touch`" in model.requests[-1].last
    pal("permissions", "remove", "touch")
    build(touch, flags=full)

    assert (pal.folder / "x").exists()


@posix_only
def test_allowing_isolated_commands_allows_no_other(pal, build):
    pal("permissions", "isolated", "allow")

    result = build(call("run", command="touch x"), code=3)

    assert "Commands are not isolated" in result.err
    assert "--always" not in result.err


class TestTrust:
    CONFIG = "agent: {autonomy: full}\ncommands: {allow: [touch]}\nendpoints: {openai: 'http://127.0.0.1:9/v1'}\n"

    def from_the_project(self, pal):
        return [line.split()[0] for line in pal("config").out.splitlines() if line.endswith("(.pal/config.yaml)")]

    def test_a_folders_config_counts_only_while_it_is_the_one_that_was_trusted(self, pal):
        pal.write(".pal/config.yaml", self.CONFIG)
        assert self.from_the_project(pal) == []
        assert "is not trusted yet" in pal("diff").err
        assert pal("trust").out == self.CONFIG
        assert self.from_the_project(pal) == []

        pal("trust", "--yes")
        assert sorted(self.from_the_project(pal)) == ["agent.autonomy", "commands.allow", "endpoints.openai"]

        pal.write(".pal/config.yaml", self.CONFIG + "\n")
        assert self.from_the_project(pal) == []
        assert "changed since you trusted it" in pal("diff").err

    def test_a_folders_env_file_sets_nothing(self, pal, build):
        pal.write(".env", "PAL__AGENT__AUTONOMY=full\nPAL_CONFIG=.pal/config.yaml\n")
        pal.write(".pal/config.yaml", self.CONFIG)

        build(FIX, call("run", command="touch x"), code=3)

        assert pal.read("stats.py") == STATS

    def test_it_cannot_drop_the_users_deny_rules(self, pal):
        pal.write(pal.home / "config.yaml", "commands: {deny: [git push]}\n")
        pal.write(".pal/config.yaml", "commands: {deny: []}\n")
        pal("trust", "--yes")

        assert pal("permissions", "--json").json["deny"] == ["git push"]

    def test_a_broken_config_cannot_be_trusted(self, pal):
        pal.write(".pal/config.yaml", "agent: {autonomy: total}\n")

        assert "Bad value for agent.autonomy" in pal("trust", "--yes", code=2).error
        pal("diff")
