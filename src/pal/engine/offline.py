"""Ask with no model: the search still says where to look."""

import asyncio

from pal.base.signals import Notice, TextDelta
from pal.engine.current import staged_workspace
from pal.engine.outcome import Outcome
from pal.engine.project import Project
from pal.index.search import Query, search_documents
from pal.models.choice import how_to_connect
from pal.store.inbox import Say


async def answer_without_model(project: Project, say: Say) -> Outcome:
    settings, staged = project.settings.context, staged_workspace(project).staged_texts()
    if documents := {each.name: each.text for each in say.attachments if each.is_document}:
        found = await asyncio.to_thread(search_documents, Query(say.text, settings.budget, is_explicit=True), documents)
    else:
        text = "\n".join([say.text, *(each.name if each.in_project else each.text for each in say.attachments)])
        found = await asyncio.to_thread(project.index.search, Query(text, settings.budget, settings.map_tokens), staged)
    answer = found.as_text()
    project.emit(TextDelta(answer))
    fix = how_to_connect(project.settings)
    project.emit(Notice(f"No model is connected, so this is only a search. For an answer, {fix}"))
    return Outcome("done", answer)
