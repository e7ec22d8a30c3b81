"""What was used and saved, where the time went, and budgets."""

import re

import pytest

from support.driver import wait_until
from support.model_server import call, events
from support.streams import delta

BIG = "".join(f"def step_{number}(value):\n    return value + {number}\n\n\n" for number in range(600))
PROSE = "The quick brown fox jumps over the lazy dog, and then it rests for a while. "


def saved(tally):
    return {row["stage"]: row["tokens"] for row in tally["stages"] if row["tokens"]}


def report(pal, *view):
    return pal("tokens", *view, "--json").json


class TestTokens:
    def test_usage_is_the_providers_and_every_table_adds_up(self, pal, billed):
        pal.write("big.py", BIG)
        pal.write("notes.txt", PROSE * 40)
        billed.will(f"It adds 7. {PROSE * 30}", PROSE * 30, PROSE * 30)
        pal("ask", "What does step_7 do?")
        pal("ask", "-c", "See @notes.txt")
        pal("ask", "-c", "See @notes.txt")
        pal("compact")
        pal("ask", "-c", "why?", stdin="2026-01-05 10:00:00 INFO fine\n" * 400)

        found = report(pal)

        total, turns = found["total"], [each["tally"] for each in found["turns"]]
        assert total["usage"]["input_tokens"] == billed.bill.tokens
        assert total["cost"] == pytest.approx(sum(billed.bill.costs) + total["usage"]["output_tokens"] * 1e-5, abs=1e-6)
        assert saved(total).keys() >= {"excerpts", "not_resent", "left_out", "shortened", "cut_output"}
        for tally in (total, *turns):
            assert sum(saved(tally).values()) == tally["saved_tokens"] == tally["baseline_tokens"] - tally["tokens"]
            assert sum(row["cost"] for row in tally["stages"]) == pytest.approx(tally["baseline_cost"] - tally["cost"])
        assert sum(each["saved_tokens"] for each in turns) == total["saved_tokens"]
        assert (len(turns), found["last"]) == (4, turns[-1])
        shown = pal("tokens").out
        rows = [
            int(count.replace(",", ""))
            for count in re.findall(r"(?m) (-?[\d,]+) +-?\$\S+$", shown.partition("Pal:")[0])
        ]
        assert rows[0] - rows[1] == rows[2] == sum(rows[3:])
        assert "Saved (estimate)" in shown
        assert "4. why?" in pal("tokens", "turns").out

    def test_the_baseline_pastes_only_the_excerpted_file_and_gets_the_discount(self, pal, billed):
        pal.write("big.py", BIG)
        pal.write("other.txt", PROSE * 5000)
        pal("ask", "What does step_7 do?")
        pal("ask", "-c", "thanks")

        first, second = (each["tally"] for each in report(pal)["turns"])

        assert 0.8 < saved(first)["excerpts"] / (len(BIG) / 4) < 1.6
        assert second["saved_tokens"] == first["saved_tokens"]
        assert second["saved_cost"] < first["saved_cost"] / 5

    def test_a_loss_is_shown(self, pal, billed):
        pal("memory", "add", "The kiln is fired at 1,260 degrees.")
        pal("ask", "How hot is the kiln?")

        assert saved(report(pal)["total"])["added"] < 0
        assert re.search(r"Saved \(estimate\) +-\d+ +-\$0\.0", pal("tokens").out)

    def test_the_baseline_never_exceeds_the_window(self, pal, billed):
        pal.write("big.py", BIG)

        pal("ask", "What does step_7 do?", PAL__MODELS__WINDOW="4096")

        assert 4000 < report(pal)["total"]["baseline_tokens"] < 4096 + 10

    def test_missing_usage_and_prices_are_labelled(self, pal, model):
        model.will(events(delta("stop", content="Hello.")))
        pal("ask", "hi")

        shown = pal("tokens")

        assert "Pal (estimate)" in shown.out
        assert "price is unknown" in shown.err
        assert report(pal)["total"]["saved_cost"] is None

    def test_rewound_turns_and_other_conversations(self, pal, billed):
        assert "No model has been called" in pal("tokens").err
        pal("ask", "first")
        pal("ask", "second")
        pal("ask", "-c", "third")
        pal("plans", "rewind")

        assert [report(pal, *view)["total"]["requests"] for view in ([], ["all"])] == [2, 3]
        assert "plain chat" in pal("tokens", "help").out

    def test_a_failed_try_is_counted(self, pal, billed):
        billed.will(events({"choices": [], "usage": {"prompt_tokens": 900, "completion_tokens": 5}}, done=False))

        failed = pal("ask", "--json", "hi", code=1, PAL__MODELS__RETRIES="0")

        assert failed.events[-1]["usage"]["input_tokens"] == report(pal)["total"]["usage"]["input_tokens"] == 900


class TestTheProvidersCounter:
    @pytest.mark.parametrize("provider", ["anthropic", "openai", "gemini"])
    def test_it_counts_the_request_and_the_savings(self, pal, hosted, provider):
        pal.write("big.py", BIG)
        pal.home.mkdir(mode=0o700)
        (pal.home / "config.yaml").write_text("token_counter: provider\n")
        hosted.count = lambda request: 5000 if b"step_599" in request.raw else 100

        pal("ask", "-m", f"{provider}:mock", "What does step_7 do?")

        assert saved(report(pal)["total"])["excerpts"] == 4900
        assert report(pal)["total"]["savings_estimated"] is False
        assert b"What does step_7 do?" in hosted.counted[-1].raw
        assert "stream" not in hosted.counted[-1].body

    def test_it_keeps_a_request_that_is_too_long_from_being_sent(self, pal, hosted):
        hosted.count = lambda request: len(request.raw)
        settings = {"PAL__TOKEN_COUNTER": "provider", "PAL__MODELS__WINDOW": "16000"}

        pal("ask", "-m", "anthropic:mock", "look", stdin=PROSE * 250, **settings)

        assert [len(each.raw) < 16_000 for each in hosted.requests] == [True]

    def test_with_none_pal_estimates_and_says_so(self, pal, model):
        model.will(call("read", path="stats.py"))

        result = pal("ask", "hi", PAL__CONTEXT__TOKEN_COUNTER="provider")

        assert result.err.count("Pal estimates it") == len(model.counted) == 1


class TestBudget:
    def test_tokens_are_never_passed_and_the_budget_can_be_raised(self, pal, billed):
        billed.will(*(call("search", query=f"word{n}") for n in range(8)), "Done.")

        stopped = pal("ask", "--max-tokens", "4000", "look around", code=1)

        assert "of its 4,000 tokens" in stopped.error
        assert 2500 < report(pal)["total"]["tokens"] <= 4000
        assert billed.requests[-1].body["max_tokens"] <= 4000 - billed.bill.tokens
        assert "of 4,000 tokens" in pal("tokens").out
        pal("ask", "-c", code=1)
        assert pal("ask", "-c", "--max-tokens", "0").out == "Done.\n"

    def test_money_is_never_passed_and_a_rewind_gives_none_back(self, pal, billed):
        pal.env["PAL__BUDGET__COST"] = "0.01"
        billed.will(PROSE * 35)
        pal("ask", "hi")
        pal("plans", "rewind")

        assert "of its $0.01" in pal("ask", "-c", "again", code=1).error
        assert report(pal)["total"]["cost"] <= 0.01
        pal("ask", "a new conversation has its own")

    def test_a_large_allowance_limits_the_reply_too(self, pal, billed):
        pal("ask", "--max-cost", "0.10", "hi")

        assert 9000 < billed.requests[0].body["max_tokens"] < 10_000

    def test_interrupted_and_dropped_replies_count(self, pal, billed):
        billed.will(events(delta(content="Half"), done=False))
        billed.will_stall()
        asking = pal.start("ask", "--max-tokens", "2000", "hi")
        wait_until(lambda: len(billed.requests) == 2)
        pal("cancel")
        pal.finish(asking, code=130)

        total = report(pal)["total"]
        assert total["usage"]["estimated"]
        assert total["tokens"] > 1.5 * billed.bill.tokens
        assert "of its 2,000 tokens" in pal("ask", "-c", code=1).error

    def test_money_cannot_be_capped_with_no_price(self, pal, model):
        assert "price is unknown" in pal("ask", "--max-cost", "1", "hi", code=1).error
        assert model.requests == []

    @pytest.mark.parametrize("flags", [["--max-cost", "nan"], ["--max-cost", "-1"], ["--max-tokens", "5k"]])
    def test_bad_amounts(self, pal, flags):
        assert flags[0] in pal("ask", *flags, "hi", code=2).error


def test_stats(pal, model):
    assert pal("stats", "--json").json["latency"][0]["median"] is None
    model.will([call("read", path="stats.py"), call("search", query="mean")])
    pal("ask", "Our staging database listens on port 6543. What is mean?")

    found = pal("stats", "--json").json

    counts = {each["stage"]: each["count"] for each in found["latency"]}
    assert counts == {"routing": 0, "trimming": 0, "context": 1, "api": 2, "tools": 1, "checking": 0}
    kept = found["memory"]
    assert [kept[name] for name in ("notes", "chats", "open_chats", "indexes", "indexed_files")] == [1, 1, 0, 1, 1]
    assert kept["storage_bytes"] == sum(kept["storage"].values()) > kept["storage"]["index"] > 0
    assert re.search(r"api +2 ", pal("stats").out)
