import pytest

from pal.engine.gate import ALLOW, ApplyStep, Gate, Verdict

STEP = ApplyStep("semi")
ASK, DENY = Verdict("ask", "why"), Verdict("deny", "no")


def gate_of(*verdicts):
    return Gate(lambda step, verdict=verdict: verdict for verdict in verdicts)


@pytest.mark.parametrize(
    ("verdicts", "unapproved", "approved"),
    [
        ([ALLOW, None], "allow", "allow"),
        ([ALLOW, ASK], "ask", "allow"),
        ([ASK, DENY, ALLOW], "deny", "deny"),
        ([None], "deny", "deny"),
    ],
)
def test_the_strictest_rule_wins_and_approval_settles_only_an_ask(verdicts, unapproved, approved):
    gate = gate_of(*verdicts)

    assert (gate.decide(STEP).answer, gate.decide(STEP, approved=True).answer) == (unapproved, approved)


def test_an_added_rule_that_breaks_denies():
    gate = gate_of(ALLOW)
    gate.add(lambda step: 1 / 0)

    assert gate.decide(STEP, approved=True).answer == "deny"
