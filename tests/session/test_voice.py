"""Dictation by a provider. tests/real has Whisper itself."""

import email
import io
import math
import struct
import wave

import pytest

from support.terminal import ENTER, ESC

TONE = b"".join(struct.pack("<h", int(8000 * math.sin(at / 9))) for at in range(16000))


@pytest.fixture(autouse=True)
def microphone(pal):
    pal.env["PAL__VOICE__RECORDER"] = f"cat {pal.scratch / 'sound'}; sleep 600"
    return pal.write(pal.scratch / "sound", TONE)


def form_of(request):
    message = email.message_from_bytes(f"Content-Type: {request.headers['Content-Type']}\n\n".encode() + request.raw)
    return {
        part.get_param("name", header="content-disposition"): part.get_payload(decode=True)
        for part in message.get_payload()
    }


@pytest.mark.parametrize(
    ("provider", "name"), [("openai", b"gpt-4o-mini-transcribe"), ("groq", b"whisper-large-v3-turbo")]
)
def test_words_go_into_the_box_and_are_not_sent(hosted, session, provider, name):
    hosted.transcript = " fix the\nmean "
    term = session(PAL__VOICE__LANGUAGE="en", **({"OPENAI_API_KEY": None} if provider == "groq" else {}))
    term.type("Please")
    term.press("\0")
    term.sees(f"Listening. It goes to {provider}")
    term.press(ENTER)

    term.until(lambda: term.box.startswith("Please fix the mean"))
    [request] = hosted.recordings
    form = form_of(request)
    assert (request.path, request.headers["Authorization"]) == (
        "/v1/audio/transcriptions",
        f"Bearer dummy-{provider}-key-1",
    )
    assert (form["model"], form["language"]) == (name, b"en")
    with wave.open(io.BytesIO(form["file"])) as sound:
        assert (sound.getframerate(), sound.getnchannels(), sound.readframes(10**6)) == (16000, 1, TONE)
    assert not hosted.requests


def test_a_dropped_or_silent_recording_goes_nowhere(hosted, session, microphone):
    term = session()
    assert "Listening" in term("/voice")
    term.press(ESC)
    term.until(lambda: "Listening" not in term.visible and term.is_idle)
    microphone.write_bytes(bytes(32000))

    term("/voice")
    term.answer(ENTER, then="Nothing was heard")

    assert not hosted.recordings


def test_what_is_lacking_is_named(hosted, session):
    assert "gave no sound. no such device" in session(PAL__VOICE__RECORDER="echo no such device >&2")("/voice")
    assert "needs the voice extra or a key" in session(OPENAI_API_KEY=None, GROQ_API_KEY=None)("/voice")
