"""What the commands on a repository print with `--json`. Other agents read these names: only add to them."""

from typing import Literal

from msgspec import Struct

from pal.insight.boundaries import Boundary
from pal.insight.risk import Level
from pal.insight.tiers import Tiers
from pal.memory.sessions.records import Hit
from pal.store.work_log import Verification

IndexStatus = Literal["indexed", "stale", "missing"]
Verdict = Literal["safe_with_normal_review", "review_neighbors_first", "inspect_context_first"]


class Freshness(Struct, frozen=True):
    index_status: IndexStatus
    indexed_at: str
    indexed_branch: str
    last_indexed_commit: str
    current_branch: str
    current_commit: str
    working_tree_dirty: bool
    working_tree_file_count: int
    is_stale: bool
    reasons: list[str]


class Evidence(Struct, frozen=True):
    sources: list[str]
    notes: list[str]


class Confidence(Struct, frozen=True):
    level: Level
    score: int
    reasons: list[str]


class Neighbor(Struct, frozen=True):
    path: str
    cochange_count: int
    recency_weight: float
    reason: str


class Risk(Struct, frozen=True):
    path: str
    score: int
    level: Level
    churn_score: int
    recent_touch_count: int
    neighbor_count: int
    author_count: int
    last_touched_at: str
    reasons: list[str]
    top_neighbors: list[Neighbor]


class Guidance(Struct, frozen=True):
    inspect_first: list[str]
    run_next: list[str]
    recommended_next_command: str
    safe_to_edit_alone: bool
    must_review: bool
    must_verify: bool
    ask_for_review_if: list[str]
    stop_signals: list[str]
    confidence_gaps: list[str]
    boundary_warnings: list[Boundary]


class TaskScope(Struct, frozen=True):
    goal: str = ""
    scope_paths: list[str] = []
    started_at: str = ""
    in_scope_changed: list[str] = []
    out_of_scope_changed: list[str] = []
    has_scope_drift: bool = False


class Link(Struct, frozen=True):
    path: str
    kind: Literal["imports", "imported_by", "test", "similar_name"]
    reason: str


class CommitSummary(Struct, frozen=True):
    sha: str
    subject: str
    committed_at: str


class Decision(Struct, frozen=True):
    source_type: str
    source_ref: str
    title: str
    body: str
    committed_at: str


class Grounded(Struct, frozen=True, kw_only=True):
    summary: str
    freshness: Freshness
    evidence: Evidence


class Judged(Grounded, frozen=True, kw_only=True):
    confidence: Confidence
    verification: Tiers
    action_guidance: Guidance
    task: TaskScope
    test_commands: list[str]


class OfFile(Judged, frozen=True, kw_only=True):
    path: str
    risk: Risk
    suggested_tests: list[str]
    blast_radius: list[str]
    dependant_count: int


class Explanation(OfFile, frozen=True, kw_only=True):
    edit_checklist: list[str]
    structural_links: list[Link]
    recent_commits: list[CommitSummary]
    decisions: list[Decision]
    neighbors: list[Neighbor]
    likely_changes: list[str]
    related_sessions: list[Hit]


class Safety(OfFile, frozen=True, kw_only=True):
    verdict: Verdict
    required_checks: list[str]


class EditPlan(OfFile, frozen=True, kw_only=True):
    goal: str
    steps: list[str]
    files_to_inspect: list[str]
    tests_to_run: list[str]


class ChangedFile(Struct, frozen=True):
    path: str
    working_tree_status: str
    change_source: str
    risk_level: str
    top_reasons: list[str]
    suggested_tests: list[str]
    blast_radius: list[str]
    boundary_labels: list[str]
    needs_review: bool
    needs_tests: bool
    committed_status: str
    renamed_from: str


class ChangedNow(Grounded, frozen=True, kw_only=True):
    index_status: str
    recommended_next_command: str
    files: list[ChangedFile]
    task: TaskScope


class Review(Judged, frozen=True, kw_only=True):
    base_ref: str
    head_ref: str
    merge_base: str
    changed_files: list[ChangedFile]
    required_tests: list[str]
    boundary_warnings: list[Boundary]
    related_sessions: list[Hit]
    verification_history: list[Verification]
    notes: list[str]


class Handoff(Grounded, frozen=True, kw_only=True):
    review: Review
    changed_now: ChangedNow
    next_actions: list[str]
    task: TaskScope
    related_sessions: list[Hit]
    verification_history: list[Verification]
