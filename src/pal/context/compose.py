"""A user's message as it is sent: what changed since the last one, the matching code, then their own words."""

from collections.abc import Iterator, Sequence

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from pal.base.errors import UsageError
from pal.base.files import digest
from pal.base.markup import OUTPUT_HANDLE, block
from pal.base.masking import Mask
from pal.base.signals import Notice, Notify
from pal.base.text import estimate_tokens, split_lines
from pal.changes.workspace import Workspace
from pal.context import loaded
from pal.context.attachments import without_mentions
from pal.context.cap import Budgets, cap
from pal.context.notes import notes, unseen_failure
from pal.context.request import attached_documents, holding, rules_given
from pal.context.rules import RuleBook, hashes
from pal.context.tiny import rewrite_prompt
from pal.index.index import Index
from pal.index.outline import preview
from pal.index.pack import Excerpt
from pal.index.search import Found, Query, search_documents
from pal.store.events import Event, LoadedItem, Prefix, Source, StoredImage, UserMessage, after_latest, latest
from pal.store.inbox import Attachment, Say


class Mode(Struct, frozen=True):
    agent: str
    instructions: str
    stages: bool


class Composer(Struct, frozen=True):
    events: Sequence[Event]  # The conversation so far.
    prefix: Prefix
    budgets: Budgets
    workspace: Workspace
    index: Index
    notify: Notify
    mask: Mask
    loaded: Sequence[LoadedItem]

    def compose(self, say: Say, mode: Mode) -> UserMessage:
        pictures = [each for each in say.attachments if each.image]
        if pictures and not self.prefix.sees_images:
            fix = "Name one that does with --model, or bind one with `pal models use NAME --for vision-large`."
            raise UsageError(f"{self.prefix.model} cannot see images. {fix}")
        stored = [StoredImage(each.name, each.media_type, self.workspace.blobs.put(each.image)) for each in pictures]
        parts = [
            *([f"Images, in order: {', '.join(each.name for each in pictures)}."] if len(pictures) > 1 else []),
            self._capped("The message", say.trimmed or say.text),
            *(
                [f"Answer with JSON alone, to this schema: {msgspec.json.encode(say.schema).decode()}"]
                if say.schema
                else []
            ),
        ]
        texts = replace(say, attachments=[each for each in say.attachments if not each.image])
        return replace(self._with_context(texts, mode, "\n".join(parts)), images=stored, schema=say.schema)

    def _with_context(self, say: Say, mode: Mode, words: str) -> UserMessage:
        if self.prefix.dialect == "whole" and mode.stages:
            return self._for_rewrite(say, mode, words)
        large = {
            each.name: self.workspace.blobs.put(each.text.encode()) for each in say.attachments if self._is_large(each)
        }
        passages = self._passages(say, attached_documents(self.events) | large)
        update = loaded.update(self.loaded, self.events, self.workspace, self.budgets.loaded, self.notify)
        current = [item.name for item in self.loaded if loaded.given(self.events).get(item.name)]
        found = self._found(
            say, self.budgets.excerpts - sum(each.tokens for each in passages), {*current, *update.whole}
        )
        attachments = [each for each in say.attachments if each.name not in update.whole]
        held = holding(self.events, self.mask)
        # What the model already holds used up its budget all the same, so that no weaker match takes its place.
        excerpts = [each for each in (*passages, *found.excerpts) if not held(each.text)]
        outline = "\n".join(line for line in found.map.split("\n") if not held(line))
        sources = [
            *(Source(name, 1, lines) for name, lines in update.whole.items()),
            *(replace(_source(a), place="outline and start" * self._is_large(a)) for a in attachments),
            *(Source(e.path, e.start, e.end, e.place) for e in excerpts),
        ]
        shown = [*(each.name for each in say.attachments if each.in_project), *(each.path for each in found.excerpts)]
        rules = RuleBook(self.workspace.root, self.notify).news(rules_given(self.events), [*shown, *update.whole])
        parts = [
            *self._mode_line(mode),
            *self._news(),
            *(rule.block for rule in rules),
            *update.blocks,
            *([block("map", outline)] if outline else []),
            *(excerpt.block for excerpt in excerpts),
            *map(self._attachment, attachments),
            words,
        ]
        content = "\n".join(parts)
        return UserMessage(say.text, content, mode.agent, sources, hashes(rules), None, large, update.given, say.errand)

    def _for_rewrite(self, say: Say, mode: Mode, words: str) -> UserMessage:
        """A tiny model is shown one file, so of what is loaded it gets only the notes."""
        if check := unseen_failure(self.events):
            output = cap(check.output, self.budgets.excerpts // 2, self.workspace.blobs, self.mask)
            say = replace(say, attachments=[*say.attachments, Attachment("output", output)])
        words = "\n".join([words, *(item.text for item in self.loaded if item.kind == "note")])
        source, text = rewrite_prompt(say, words, self.workspace, self.index, self.budgets.excerpts)
        rules = RuleBook(self.workspace.root, self.notify).news(rules_given(self.events), [source.path])
        others = [self._attachment(each) for each in say.attachments if each.name != source.path]
        content = "\n".join([*(rule.block for rule in rules), *others, text])
        return UserMessage(say.text, content, mode.agent, [source], hashes(rules), source.path, errand=say.errand)

    @property
    def _earlier(self) -> list[str]:
        return [event.text for event in self.events if isinstance(event, UserMessage)]

    def _passages(self, say: Say, documents: dict[str, str]) -> list[Excerpt]:
        """From the large documents of this conversation, which come before the project's files."""
        texts = {name: self.workspace.blobs.get(stored).decode() for name, stored in documents.items()}
        query = Query(
            without_mentions(say.text),
            self.budgets.excerpts * 2 // 3,
            earlier=self._earlier,
            is_explicit=any(map(self._is_large, say.attachments)),
        )
        return search_documents(query, texts).excerpts

    def _found(self, say: Say, budget: int, held_whole: set[str]) -> Found:
        if not budget:
            return Found()
        # Piped text, such as a traceback, says where to look. A project file or a document needs no finding.
        text = "\n".join([say.text, *(a.text for a in say.attachments if not (a.in_project or a.is_document))])
        if check := unseen_failure(self.events):
            text += f"\n{check.output}"
        without = {*(each.name for each in say.attachments), *attached_documents(self.events), *held_whole}
        query = Query(text, budget, self.budgets.map, self._earlier, without=without)
        return self.index.search(query, self.workspace.staged_texts())

    def _is_large(self, attachment: Attachment) -> bool:
        return attachment.is_document and estimate_tokens(attachment.text) > self.budgets.document

    def _mode_line(self, mode: Mode) -> Iterator[str]:
        previous = latest(after_latest(self.events, Prefix), UserMessage)
        if self.prefix.dialect == "whole":  # Tiny models have no tools to hear about, and parrot tags.
            yield from mode.instructions.split("\n")[1:]
        elif previous is None or previous.agent != mode.agent:
            yield f"<mode>{mode.instructions}</mode>"

    def _news(self) -> Iterator[str]:
        yield from (block("note", note) for note in notes(self.events, self.workspace.staged))
        if check := unseen_failure(self.events):
            output = cap(check.output, self.budgets.tool_output, self.workspace.blobs, self.mask)
            yield block("output", output, of=check.command, result=check.summary)

    def _attachment(self, attachment: Attachment) -> str:
        part = {"lines": f"{attachment.start}-{_source(attachment).end}"} if attachment.start else {}
        if self._is_large(attachment):
            handle = OUTPUT_HANDLE + digest(attachment.text.encode())[:12]
            text = preview(attachment.text, handle, self.budgets.document)
        else:
            text = self._capped(attachment.name, attachment.text)
        shown = block("document" if attachment.is_converted else "file", text, path=attachment.name, **part)
        return f"({attachment.name} is as attached above.)" if self._is_latest_copy(self.mask.hide(shown)) else shown

    def _is_latest_copy(self, shown: str) -> bool:
        opening = shown.partition("\n")[0]
        earlier = [e.content for e in self.events if isinstance(e, UserMessage) and opening in e.content]
        return bool(earlier) and shown in earlier[-1]

    def _capped(self, name: str, text: str) -> str:
        if estimate_tokens(text) > self.budgets.attachment:
            self.notify(Notice(f"{name} is over {self.budgets.attachment:,} tokens: its start and end are sent."))
        return cap(text, self.budgets.attachment, self.workspace.blobs, self.mask)


def _source(attachment: Attachment) -> Source:
    start = attachment.start or 1
    return Source(attachment.name, start, start + len(split_lines(attachment.text)) - 1)
