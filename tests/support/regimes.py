"""One scripted chat through Pal, beside append-only history and a window of six turns, under one kind of cache."""

import itertools
from dataclasses import dataclass

from pal.engine import tokens
from support.billing import Bill, BillingServer, by_bytes, parts_of, resending
from support.conversation import conversation

REGIMES = (
    "warm",
    "expiring",
    "evicted",
    "none",
)  # The middle two lose it at every third turn: by time, and unforeseeably.


@dataclass
class Compared:
    pal: Bill
    append_only: Bill
    window: Bill
    missing: list  # What a request should have held, and did not.
    reported: tokens.Tally

    @property
    def ratios(self):
        """Pal's bill against the better of the others, had the chat ended at each turn."""
        totals = (itertools.accumulate(bill.costs) for bill in (self.pal, self.append_only, self.window))
        return [ours / min(others) for ours, *others in zip(*totals, strict=True)]


def compare(scratch, turns, regime, *, rule_tokens=0, count=by_bytes, **settings):
    def bill():
        return Bill(None if regime == "none" else 300, count)

    (folder := scratch / "empty").mkdir()
    (folder / "PAL.md").write_text(
        "Answers here are read by people who know the language well.\n" * (rule_tokens // 12)
    )
    played, missing = [], []
    with (
        BillingServer(bill()) as server,
        conversation(folder, scratch / "pal", server, context__budget=0, **settings) as talk,
    ):
        for number, (message, answer, needed) in enumerate(turns):
            is_lost = number > 0 and number % 3 == 0
            if is_evicted := is_lost and regime == "evicted":
                server.bill.forget()
            server.will(answer)
            talk.say(message, after=600 if is_lost and regime == "expiring" else 20)
            # The first message also names the mode, which the others need as much.
            played.append((None if is_evicted else talk.now, message if played else server.requests[0].last, answer))
            missing += [needed] if needed and needed not in server.requests[-1].text else []
        prefix, reported = parts_of(server.requests[0].body)[0], tokens.report(talk.project).total
    return Compared(
        server.bill, resending(bill(), prefix, played), resending(bill(), prefix, played, 6), missing, reported
    )
