"""One agent advancing one thread, and what it sends to the model."""

import asyncio

from msgspec import Struct

from pal.base.autonomy import Rights
from pal.base.errors import UsageError
from pal.base.signals import Notice
from pal.context.cap import Budgets
from pal.context.compose import Composer, Mode
from pal.context.loaded import loaded_items
from pal.context.prefix import build_prefix
from pal.context.rules import RuleBook
from pal.engine import views
from pal.engine.agent import Agent
from pal.engine.project import Project
from pal.engine.thread import HeldThread
from pal.models.model import Model
from pal.models.wire import Traits
from pal.store.events import Prefix, UserMessage, latest
from pal.store.inbox import Say
from pal.tools.catalog import FIXED_PAIR, TOOLS


class Run(Struct, frozen=True):
    project: Project
    thread: HeldThread
    agent: Agent
    model: Model
    rights: Rights

    @property
    def prefix(self) -> Prefix:
        prefix = latest(self.thread.conversation, Prefix)
        assert prefix is not None, "a run records its prefix first"
        return prefix

    @property
    def budgets(self) -> Budgets:
        return Budgets.of(self.project.settings.context, self.prefix)

    @property
    def rule_book(self) -> RuleBook:
        return RuleBook(self.project.folder, self.project.emit)

    async def freeze_prefix(self) -> None:
        """Keep the conversation's prefix, unless the model or the way to talk to it has changed."""
        old = latest(self.thread.conversation, Prefix)
        known = Traits(old.dialect, old.window, old.sees_images) if old and old.model == self.model.name else None
        traits = await self.model.traits(known)
        if traits != known:
            index, context = self.project.index, self.project.settings.context
            nested_tokens = 0 if traits.dialect == "whole" else context.nested_rules_tokens
            rules = self.rule_book.for_prefix(index.files(before_search=True), nested_tokens)
            tools = [TOOLS[name].spec for name in (*self.agent.tools, *FIXED_PAIR)]
            self.thread.record(build_prefix(self.model.name, traits, tools, rules))
            if self.model.name.startswith("openrouter:"):
                self.project.emit(Notice("Your prompts and code pass through OpenRouter on their way to the model."))

    async def take_message(self, item_id: str, say: Say) -> None:
        """A new message supersedes whatever calls were still open."""
        thread, project = self.thread, self.project
        composer = Composer(
            thread.conversation,
            self.prefix,
            self.budgets,
            thread.workspace,
            project.index,
            project.emit,
            project.mask,
            list(loaded_items(thread.events).values()),
        )
        mode = Mode(self.agent.name, self.agent.instructions, stages="stage" in self.agent.effects)
        try:
            message = await asyncio.to_thread(composer.compose, say, mode)
        except UsageError:
            thread.record(taking=[item_id])  # It would fail again, and block every later message.
            raise
        if latest(thread.conversation, UserMessage) is None:
            project.emit(project.overview(self.model.name))
        thread.record(*views.closing_results(thread.events, "the user went on."), message, taking=[item_id])
