"""Speaking a message. The words go into the box, to be read before they are sent."""

import asyncio
import contextlib
from typing import TYPE_CHECKING

from pal.models import speech
from pal.terminal.microphone import recording
from pal.terminal.state import Card

if TYPE_CHECKING:
    from pal.terminal.session import Session


def dictate(session: "Session", _: str) -> None:
    model = speech.model_for(session.project.access)
    if not (speech.provider_of(model) or session.run(speech.is_here(model))):
        if not session.agrees(
            f"Download the Whisper model {speech.described(model)} from Hugging Face?", usually=False
        ):
            return
        session.out.activity = f"Downloading {model}"
        session.run(speech.download(model))
    if (words := session.run(_heard(session, model))) is not None:
        session.display.put_in_box(words, first=False) if words else session.tell("Nothing was heard.")


async def _heard(session: "Session", model: str) -> str | None:
    state, access = session.state, session.project.access
    where = f"It goes to {provider}" if (provider := speech.provider_of(model)) else "It stays on this machine"
    card = Card(
        [],
        f"● Listening. {where} · {state.shortcuts.label('send')} ends it · {state.shortcuts.label('stop')} drops it",
        keeps_box=True,
    )
    async with speech.transcriber(model, access) as transcribe:
        async with recording(access.settings.voice.recorder) as sound_so_far:
            state.card = card
            session.display.redraw()
            try:
                with contextlib.suppress(TimeoutError):
                    if await asyncio.wait_for(asyncio.wrap_future(card.answer), speech.MAX_SECONDS) is None:
                        return None
            finally:
                state.card = None
            await asyncio.sleep(0.2)  # The last syllable is still in the recorder's buffer.
            sound = sound_so_far()
        session.out.activity = "Writing it down"
        return "" if speech.is_silent(sound) else " ".join((await transcribe(sound)).split())
