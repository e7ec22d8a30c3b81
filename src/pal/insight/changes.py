"""After edits: what has changed, what it puts at risk, and what is left to do."""

import os
import shlex
from collections.abc import Callable
from functools import cached_property
from itertools import chain

from pal.base.text import listed, plural
from pal.index.kinds import Kind, kind_of
from pal.insight import reports
from pal.insight.boundaries import boundaries_of
from pal.insight.briefing import confidence_in, confidence_of
from pal.insight.checks import Checks
from pal.insight.reports import ChangedFile, Guidance, TaskScope
from pal.insight.repository import Known, Repository, command_on
from pal.insight.tiers import Tiers
from pal.insight.worktree import Base, base_for, committed_since, contents_of, tree_hash
from pal.memory.sessions.records import Hit
from pal.store.work_log import Verification

MOST_STUDIED = 100  # Files. The others get only their risk and their boundaries.
_RUNS_SHOWN = 5
_NO_BASE = "No main branch was found, so commits are left out. Name a base."


class Changes:
    def __init__(self, repository: Repository, since: str, task: TaskScope) -> None:
        """With no commit as `since`, those of the working tree alone."""
        self._repository, self._tree, self._task = repository, repository.tree, task
        self._committed = committed_since(repository.root, since)
        paths = sorted({*self._committed.changes, *self._tree.changes} - {*self._tree.origins.values()})
        paths += [path for path in self._tree.origins.values() if path in self._tree.changes]  # Moved, and made anew.
        self.paths = sorted(paths, key=lambda path: repository.gravity(path, self._tree.origins.get(path)))

    @cached_property
    def known(self) -> dict[str, Known]:
        names = {
            path: (self._tree.origins.get(path, path), self._first_name(path)) for path in self.paths[:MOST_STUDIED]
        }
        self._repository.allow_for([*names, *chain.from_iterable(names.values())])
        return {path: self._repository.about(path, *earlier) for path, earlier in names.items()}

    def _first_name(self, path: str) -> str:
        at_head = self._tree.origins.get(path, path)
        return self._committed.origins.get(at_head, at_head)

    @cached_property
    def tiers(self) -> Tiers:
        return self._repository.tiers(list(self.known.values()), self.paths[MOST_STUDIED:])

    @cached_property
    def files(self) -> list[ChangedFile]:
        """The riskiest first."""
        return list(map(self._described, self.paths))

    def now(self) -> reports.ChangedNow:
        repository = self._repository
        files, freshness = [each for each in self.files if each.path in self._tree.changes], repository.freshness
        summary = f"{_counted(files)} in the working tree." if files else "The working tree is clean."
        where = f" -C {shlex.quote(str(repository.root))}" * (not os.path.samefile(".", repository.root))
        after = f"pal index{where}" if freshness.is_stale else "pal review"
        return reports.ChangedNow(
            summary=summary + self._drift,
            freshness=freshness,
            evidence=repository.evidence("working_tree"),
            index_status=freshness.index_status,
            recommended_next_command=after,
            files=files,
            task=self._task,
        )

    def review(self, base: Base, runs: list[Verification], sessions: list[Hit]) -> reports.Review:
        repository = self._repository
        checks = Checks.of(runs, tree_hash(contents_of(repository.root, self._tree)) if runs else "", self.tiers)
        judged = [confidence_in(repository, known) for known in self.known.values()]
        score = sum(each.score for each, _ in judged) // len(judged) if judged else 100
        gaps = [*[_NO_BASE] * base.is_guess, *dict.fromkeys(gap for _, gaps in judged for gap in gaps)]
        guidance = self._guidance(checks, base, gaps[:10])
        summary = f"{_counted(self.files)} since {base.name}.{self._drift}{checks.sentence}"
        return reports.Review(
            summary=summary if self.paths else f"Nothing has changed since {base.name}.{self._drift}",
            freshness=repository.freshness,
            evidence=repository.evidence("working_tree", *["sessions"] * bool(sessions), *["checks"] * bool(runs)),
            confidence=confidence_of(score, [f"the mean of {plural(len(judged), 'file')}"]),
            verification=self.tiers,
            action_guidance=guidance,
            task=self._task,
            test_commands=self.tiers.fast,
            base_ref=base.name,
            head_ref=self._tree.branch or "HEAD",
            merge_base=base.commit,
            changed_files=self.files,
            required_tests=list(dict.fromkeys(test for known in self.known.values() for test in known.tests)),
            boundary_warnings=guidance.boundary_warnings,
            related_sessions=sessions,
            verification_history=checks.runs[:_RUNS_SHOWN],
            notes=self._notes(),
        )

    def _guidance(self, checks: Checks, base: Base, gaps: list[str]) -> Guidance:
        grave = [each.path for each in self.files if each.needs_review]
        due = next(iter(checks.failed), "safe" if grave else "fast")
        commands: list[str] = [] if checks.cover(due) else getattr(self.tiers, due)
        boundaries = [each for path in self.paths for each in boundaries_of(path)]
        stops = [
            *(f"The {tier} tier fails on these very files." for tier in checks.failed),
            *[f"Outside the task's scope: {listed(self._task.out_of_scope_changed)}."] * self._task.has_scope_drift,
            *(f"{path} has a merge conflict." for path, status in self._tree.changes.items() if status == "conflicted"),
        ]
        named = f" {shlex.quote(base.name)}" * base.is_named
        verify = f"pal verify {due}" + f" --base{named}" * base.is_named
        afterwards = "pal task show" if self._task.has_scope_drift else f"pal handoff{named}"
        labels = dict.fromkeys(each.label for each in boundaries)
        return Guidance(
            inspect_first=grave[:5],
            run_next=commands,
            recommended_next_command=verify if commands or checks.failed else afterwards,
            safe_to_edit_alone=not (grave or stops),
            must_review=bool(grave or stops),
            must_verify=bool(commands or checks.failed),
            ask_for_review_if=[f"the change alters {label} behaviour" for label in labels],
            stop_signals=stops,
            confidence_gaps=gaps,
            boundary_warnings=boundaries,
        )

    def handoff(self, review: reports.Review) -> reports.Handoff:
        guidance, untested = review.action_guidance, [each.path for each in self.files if each.needs_tests]
        actions = [
            *guidance.stop_signals,
            *[f"Run `{guidance.recommended_next_command}`."] * guidance.must_verify,
            *(f"Review {path}; `{command_on('explain', path)}` says why." for path in guidance.inspect_first[:3]),
            *review.notes[:3],
            *[f"No test was changed for {listed(untested)}."] * bool(untested),
            *[f"Commit {plural(len(self._tree.changes), 'file')}."] * bool(self._tree.changes),
        ]
        return reports.Handoff(
            summary=f"Task: {self._task.goal.rstrip('.')}. " * bool(self._task.goal) + review.summary,
            freshness=review.freshness,
            evidence=review.evidence,
            review=review,
            changed_now=self.now(),
            next_actions=actions or ["Nothing is left to do."],
            task=self._task,
            related_sessions=review.related_sessions,
            verification_history=review.verification_history,
        )

    @property
    def _drift(self) -> str:
        count = len(self._task.out_of_scope_changed)
        return f" {plural(count, 'file')} changed outside the task's scope." * bool(count)

    def _described(self, path: str) -> ChangedFile:
        repository, status, known = self._repository, self._tree.changes.get(path, ""), self.known.get(path)
        committed, first_name = (
            self._committed.changes.get(self._tree.origins.get(path, path), ""),
            self._first_name(path),
        )
        sources = ["committed"] * bool(committed) + ["working_tree"] * bool(status)
        level = repository.level_of(self._tree.origins.get(path, path)) if repository.index.is_built else "unknown"
        labels, tests = [each.label for each in boundaries_of(path)], known.tests if known else []
        is_source = kind_of(path) == Kind.SOURCE and (status or committed) != "deleted"
        return ChangedFile(
            path,
            working_tree_status=status,
            change_source="untracked" if status == "untracked" else "+".join(sources),
            risk_level=level,
            top_reasons=known.risk.reasons[:3] if known and level != "unknown" else [],
            suggested_tests=tests,
            blast_radius=known.radius if known else [],
            boundary_labels=labels,
            needs_review=level == "high" or bool(labels),
            needs_tests=is_source and set(tests).isdisjoint(self.paths),
            committed_status=committed,
            renamed_from=first_name * (first_name != path),
        )

    def _notes(self) -> list[str]:
        left_out = {
            each.path: (path, each)
            for path, known in reversed(self.known.items())
            for each in known.usual
            if each.path not in self.paths
        }
        old_names = {self._first_name(path) for path in self.known} - self._repository.files
        notes = [
            *(
                f"{old} is gone, but {listed(users)} still {'imports' if len(users) == 1 else 'import'} it."
                for old in sorted(old_names)
                if (users := sorted(self._repository.links.importers(old)))
            ),
            *(f"{path} {each.reason}, but not this time." for path, each in reversed(left_out.values())),
        ][:10]
        return notes + [f"Only the {MOST_STUDIED} riskiest files were given tests and a blast radius."] * (
            len(self.paths) > MOST_STUDIED
        )


def reviewed(
    repository: Repository,
    named: str | None,
    task: TaskScope,
    runs: list[Verification],
    sessions_on: Callable[[list[str]], list[Hit]],
) -> tuple[Changes, reports.Review]:
    base = base_for(repository.root, repository.tree.required(), named)
    changes = Changes(repository, base.commit, task)
    return changes, changes.review(base, runs, sessions_on(changes.paths[:MOST_STUDIED]) if changes.paths else [])


def _counted(files: list[ChangedFile]) -> str:
    high = sum(each.risk_level == "high" for each in files)
    return f"{plural(len(files), 'file')} changed" + f", {high} of high risk," * bool(high)
