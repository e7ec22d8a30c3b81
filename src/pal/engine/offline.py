"""Ask with no model: the search still says where to look."""

import asyncio

from pal.base.signals import Notice, TextDelta
from pal.engine.outcome import Outcome
from pal.engine.project import Project
from pal.engine.review import staged_texts
from pal.models.choice import how_to_connect
from pal.store.inbox import Say


async def answer_without_model(project: Project, say: Say) -> Outcome:
    query = "\n".join([say.text, *(each.name if each.in_project else each.text for each in say.attachments)])
    staged = staged_texts(project)
    found = await asyncio.to_thread(project.index.search, query, project.settings.context.budget, staged)
    answer = found.as_text()
    project.emit(TextDelta(answer))
    fix = how_to_connect(project.settings)
    project.emit(Notice(f"No model is connected, so this is only a search. For an answer, {fix}"))
    return Outcome("done", answer)
