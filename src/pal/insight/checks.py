"""What the recorded checks say of the files as they are now."""

from msgspec import Struct
from msgspec.structs import replace

from pal.insight.tiers import Tiers
from pal.store.work_log import Verification

_TIERS = ("fast", "safe", "full")


class Checks(Struct, frozen=True):
    """A result counts for its command, not for its tier: from another base, a tier is other commands."""

    runs: list[Verification]
    passed: list[str]  # Tiers.
    failed: list[str]

    @classmethod
    def of(cls, runs: list[Verification], contents: str, tiers: Tiers) -> "Checks":
        """`runs` begin with the latest."""
        runs = [replace(run, is_stale=contents not in run.trees) for run in runs]
        good, bad = set[str](), dict[str, str]()
        for run in (run for run in reversed(runs) if not run.is_stale):
            failures = {each.command: run.tier for each in run.commands if each.exit_code}
            good = (good | {each.command for each in run.commands}) - failures.keys()
            bad = {} if run.tier == "full" else {command: bad[command] for command in bad.keys() - good}
            bad |= failures
        passed = [tier for tier in _TIERS if (commands := getattr(tiers, tier)) and good.issuperset(commands)]
        return cls(runs, passed, [tier for tier in _TIERS if tier in bad.values()])

    def cover(self, tier: str) -> bool:
        return not self.failed and any(each in self.passed for each in _TIERS[_TIERS.index(tier) :])

    @property
    def sentence(self) -> str:
        if self.failed:
            return f" The {self.failed[0]} tier fails."
        if self.passed:
            return f" The {self.passed[-1]} tier passes on these files."
        if not all(run.is_stale for run in self.runs):
            return " The checks that ran do not cover these changes."
        return " The last checks ran on other contents." * bool(self.runs)
