"""Pal's engine in this process, on a clock that the caller moves. For conversations too long for a process a turn."""

import asyncio
import contextlib
import os
import time
from unittest import mock

from pal.base.config import layered
from pal.engine import approvals, turns
from pal.engine.project import Project
from pal.store.events import Entry
from support.billing import PRICES


class Conversation:
    def __init__(self, project, loop):
        self.project, self._loop = project, loop
        self.now, self.seen, self._has_begun = time.time(), [], False
        project.emit = lambda happened: self.seen.append(happened.event if isinstance(happened, Entry) else happened)

    def say(self, message, *, after=20, approves=True, **turn):
        """A turn, so many seconds after the last. Whatever pauses is approved, unless `approves` is off."""
        self.now += after
        outcome = self.run(turns.ask(self.project, turns.Turn(message, **{"resume": self._has_begun} | turn)))
        self._has_begun = True
        while approves and outcome.approval:
            outcome = self.run(approvals.answer(self.project, outcome.approval.id, approved=True))
        return outcome

    def clock(self):
        return self.now

    def run(self, action):
        return self._loop.run(action)

    def events(self, kind):
        return [each for each in self.seen if isinstance(each, kind)]


@contextlib.contextmanager
def conversation(folder, home, server, **settings):
    """Settings are named as in `context__hot_turns=2`."""
    given = {"models__main": "custom:mock", "endpoints__custom": f"{server.url}/v1", "prices__custom:mock": PRICES}
    given |= {"commands__isolation": "off"} | settings
    config = layered([(name.replace("__", "."), value, "a test") for name, value in given.items()])
    with (
        mock.patch.dict(os.environ, PAL_HOME=str(home)),
        asyncio.Runner() as loop,
        Project(folder, config.settings, lambda _: None) as project,
    ):
        talk = Conversation(project, loop)
        with mock.patch.object(time, "time", talk.clock):
            yield talk
