"""Making a conversation smaller in one step, with no model. The events stay; only what is sent changes."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from pal.base.markup import block
from pal.base.masking import Mask
from pal.base.settings import Context
from pal.base.signals import Notice
from pal.base.text import estimate_tokens, lines_within, plural
from pal.context import copies, digest, loaded
from pal.context.cap import cap
from pal.context.history import Said, Turn, folded_count, said_in, turns_of
from pal.context.hot import Hot, cuts_in, hot_part, size_of_said, text_of
from pal.context.request import build_request
from pal.context.rules import RuleBook, hashes
from pal.memory.sentences import is_firm_rule
from pal.models.size import cautious_tokens, request_size
from pal.store.blobs import Blobs
from pal.store.events import (
    Compacted,
    CompactionReason,
    Event,
    LoadedItem,
    ModelReplied,
    Prefix,
    Saving,
    ToolFinished,
    UserMessage,
    after_latest,
    latest,
)

_TAIL_SHARE, _DIGEST_SHARE, _RULES_SHARE = 0.4, 0.2, 0.25  # Of the room that the prefix leaves, so that it lasts.
_MOST_RULE_TOKENS = 4000
# Levels of thrift. 1 gives up the files that are carried along, 2 cuts the present message, 3 most of the digest.
_CUT_MESSAGE, _BARE = 2, 3
# With no cache every token of the digest is paid in full each time.
_PAGED_SHARE, _MOST_OVER_BARE, _FACT_TOKENS = 0.02, 1.03, 400


class Compactor(Struct, frozen=True, dict=True):
    events: Sequence[Event]  # The conversation, with no call left open.
    settings: Context
    limit: int  # On the request's size afterwards.
    is_mid_turn: bool  # Otherwise a new message is about to follow.
    blobs: Blobs
    mask: Mask
    rule_book: RuleBook
    loaded: Sequence[LoadedItem]
    open_steps: Sequence[str]
    summary: str = ""  # Just written by the model.

    @cached_property
    def said(self) -> list[Said]:
        return said_in(self.events)

    @cached_property
    def turns(self) -> list[Turn]:
        return turns_of(self.said)

    @cached_property
    def size(self) -> int:
        return request_size(build_request(self.events))

    @cached_property
    def prefix_size(self) -> int:
        return request_size(build_request([self._prefix]))

    def usual_cut(self, *, is_paging: bool) -> int:
        """A chat keeps its last turns. Work with tools keeps its latest tokens, since one turn can fill a window."""
        hot = self.settings.hot_turns + self.is_mid_turn
        by_turns = 0 if hot >= len(self.turns) else self.turns[-hot].start if hot else len(self.said)
        if not any(isinstance(event, ToolFinished) for event in self.said[self._hot.start :]):
            return by_turns
        return max(by_turns, self._hot.cut) if is_paging else self._hot.cut

    def paged(self, cut: int) -> Compacted:
        """Where a digest makes the request dearer than the bare last turns, the present one counts among them."""
        made = self.at(cut, "no_cache")
        bare = self.prefix_size + sum(self._sizes[made.folded :])
        starts = [turn.start for turn in self.turns if turn.start > made.folded]
        is_dear = (
            made.after > _MOST_OVER_BARE * bare and len(starts) - self.is_mid_turn >= self.settings.hot_turns - 1 > 0
        )
        return self.at(starts[0], "no_cache") if is_dear and starts else made

    def least_after(self, cut: int) -> int:
        """No more than the size that this cut would leave. It is quick, where a digest is not."""
        return self.size - sum(self._sizes[folded_count(self.events) : cut])

    def at(self, cut: int, reason: CompactionReason) -> Compacted:
        """From this cut on it keeps all, or as much as lets the request fit for some time."""
        free, cut = max(self.limit - self.prefix_size, 0), max(cut, folded_count(self.events))
        last_step = max((each for each in self._cuts if each < len(self.said)), default=0)
        if reason == "window":
            most = last_step if self.is_mid_turn else len(self.said)
            lasting = (each for each in self._cuts if sum(self._sizes[each:]) <= _TAIL_SHARE * free)
            cut = max(cut, min(next(lasting), most))
        tokens = min(self.settings.digest_tokens, int(_DIGEST_SHARE * free))
        cuts = dict.fromkeys([cut, max(cut, last_step), len(self.said)])
        # If the least of these does not fit either, the kept steps go.
        for each, thrift in ((each, thrift) for each in cuts for thrift in range(_BARE + 1)):
            made = self._made(each, reason, tokens if thrift < _BARE else tokens // 4, thrift)
            if made.after <= self.limit:
                break
        return made

    @property
    def _prefix(self) -> Prefix:
        prefix = latest(self.events, Prefix)
        assert prefix is not None, "a run records its prefix first"
        return prefix

    @cached_property
    def _hot(self) -> Hot:
        return hot_part(self.events, self.settings.hot_tokens)

    @cached_property
    def _cuts(self) -> list[int]:
        return cuts_in(self.said)

    @cached_property
    def _sizes(self) -> list[int]:
        return [size_of_said(event) for event in self.said]

    def _made(self, cut: int, reason: CompactionReason, tokens: int, thrift: int) -> Compacted:
        gone, kept = self.said[:cut], self.said[cut:]
        turns, free = turns_of(gone), max(self.limit - self.prefix_size, 0)
        question = turns[-1].message if self.is_mid_turn and turns and len(turns) == len(self.turns) else None
        keeps_question = question is not None and thrift < _CUT_MESSAGE
        kept = [question, *kept] if question and keeps_question else kept
        earlier = latest(self.events, Compacted) or Compacted(reason, 0, "")
        summary, summarised = (self.summary, len(self.turns)) if self.summary else (earlier.summary, earlier.summarised)
        facts = min(_FACT_TOKENS, tokens)
        if reason == "no_cache":
            tokens = min(tokens, int(_PAGED_SHARE * self.least_after(cut)))
        elif reason != "asked":  # It should not outweigh the turns that are kept.
            tokens = min(tokens, max(sum(self._sizes[cut:]) // 4, 2 * facts))
        later = self.turns[len(turns) :]
        unsummarised = [turn for turn in turns if turn.number > summarised or (question and turn is turns[-1])]
        recap = digest.recap(unsummarised, later, tokens, facts, is_under_way=question is not None)
        lines = [
            digest.heading(len(turns), has_tools=bool(self._prefix.tools)),
            *([f"Your summary: {self._capped(summary, free // 3)}"] if summary else []),
            *([recap] if recap else []),
            *lines_within((f"Open step {step}" for step in self.open_steps), tokens),
        ]
        given = {
            folder: mark
            for event in gone
            if isinstance(event, UserMessage | ToolFinished)
            for folder, mark in event.rules.items()
        }
        rules = self.rule_book.news(self._prefix.rules, [], also=given) if thrift < _BARE else []
        items, files = self._files(gone, kept) if not thrift else ({}, [])
        mode = next((event.mode for event in reversed(gone) if isinstance(event, UserMessage) and event.mode), "")
        is_mode_kept = any(isinstance(event, UserMessage) and event.mode for event in kept[:1])
        has_rest = cut == self._hot.cut and self._hot.rest and not thrift and reason != "asked"
        parts = [
            *([mode] if mode and not is_mode_kept else []),
            *(rule.block for rule in rules),
            *self._pinned(turns, min(int(_RULES_SHARE * free), _MOST_RULE_TOKENS)),
            *([block("earlier", "\n".join(lines))] if turns else []),
            *files,
            *([block("output", self._hot.rest, of="a call, its end")] if has_rest else []),
            *(self._unanswered(question, cut, thrift, free) if question else ()),
        ]
        made = Compacted(reason, cut, "\n".join(parts), self.size, 0, keeps_question, hashes(rules), items)
        made = replace(made, is_mid_turn=self.is_mid_turn, summary=summary, summarised=summarised)
        after = request_size(build_request([*self.events, made]))
        return replace(made, after=after, savings=self._savings(turns, recap, self.size - after))

    def _pinned(self, turns: Sequence[Turn], tokens: int) -> list[str]:
        rules = digest.standing_rules(turns)
        fitting = set(lines_within(sorted(rules, key=is_firm_rule)[::-1], tokens))
        if left_out := len(rules) - len(fitting):
            self.rule_book.notify(
                Notice(f"There is no room to pin {plural(left_out, 'rule')} of yours. They come back when they match.")
            )
        text = "\n".join(rule for rule in rules if rule in fitting)
        return [block("rules", text, of="the user; a later one wins")] if text else []

    def _files(self, gone: Sequence[Said], kept: Sequence[Said]) -> tuple[dict[str, str], list[str]]:
        """What is loaded, and what the kept turns refer to, as it was at the cut."""
        given, anew = loaded.given(gone), loaded.given(kept)
        items = [item for item in self.loaded if given.get(item.name) and item.name not in anew]
        blocks = [loaded.shown(item, self.blobs.get(given[item.name]).decode()) for item in items]
        held = copies.Copies(blocks).held
        needed = [
            each
            for each in copies.carried(gone, kept)
            if not any(each.path == one.path and one.part(each.start, each.end).lines == each.lines for one in held)
        ]
        return {item.name: given[item.name] for item in items}, [*blocks, *(each.block for each in needed)]

    def _unanswered(self, question: UserMessage, cut: int, thrift: int, free: int) -> Iterator[str]:
        """The present turn's message and last results, where there is no room for them as they were."""
        if (
            thrift == _CUT_MESSAGE
            and (brought := question.content.removeprefix(question.mode).removesuffix(question.text)).strip()
        ):
            yield block("output", self._capped(brought, free // 3), of="what came with the message")
        if thrift >= _CUT_MESSAGE:
            yield self._capped(question.text, free // 4)
        step = after_latest(self.said, ModelReplied, UserMessage)
        if cut == len(self.said) and (results := "\n".join(text_of(each) for each in said_in(step))):
            yield block("output", self._capped(results, free // 4), of="your last calls")

    def _capped(self, text: str, size: int) -> str:
        return cap(text, max(size * estimate_tokens(text) // max(cautious_tokens(text), 1), 50), self.blobs, self.mask)

    def _savings(self, turns: Sequence[Turn], recap: str, gained: int) -> list[Saving]:
        """In all, as each compaction takes the place of the one before."""
        earlier = latest(self.events, Compacted)
        total = gained + sum(each.tokens for each in (earlier.savings if earlier else ()))
        gists = digest.gists_in(recap)
        shortened = sum(
            cautious_tokens(turn.answer) - cautious_tokens(gists[turn.number]) for turn in turns if turn.number in gists
        )
        return [Saving("left_out", total - shortened), Saving("shortened", shortened)]
