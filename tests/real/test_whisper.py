"""Speech made by espeak-ng, through a real recorder and a real Whisper model, into a session's box."""

import array
import os
import shutil
import subprocess
import wave

import pytest

from support.real import PREPARED
from support.terminal import ENTER, Terminal

WHISPER = PREPARED / "whisper-tiny"
pytestmark = pytest.mark.skipif(
    not (WHISPER.is_dir() and shutil.which("espeak-ng") and shutil.which("arecord")),
    reason="no real Whisper model, espeak-ng or arecord: see docs/development.md",
)


def spoken(text, scratch):
    """At 16 kHz, by the nearest sample."""
    subprocess.run(["espeak-ng", "-v", "en-us", "-s", "140", "-w", scratch / "speech.wav", text], check=True)
    with wave.open(str(scratch / "speech.wav")) as file:
        samples, step = array.array("h", file.readframes(file.getnframes())), file.getframerate() / 16000
    return array.array("h", (samples[int(at * step)] for at in range(int(len(samples) / step)))).tobytes()


@pytest.fixture
def speaking(pal, model):
    """ALSA's default microphone plays a file, and the recorder stops where that ends."""
    sound = pal.write(
        pal.scratch / "speech.raw",
        bytes(16000) + spoken("Please add a test for the login page.", pal.scratch) + bytes(32000),
    )
    pal.write(
        pal.home.parent / ".asoundrc",
        f'pcm.!default {{ type file; slave.pcm null; file "/dev/null"; infile "{sound}"; format raw }}',
    )
    pal.env["PYTHONPATH"] += os.pathsep + str(PREPARED / "voice")
    pal.env["PAL__VOICE__RECORDER"] = f"arecord -q -t raw -f S16_LE -c 1 -r 16000 -s {sound.stat().st_size // 2}"
    opened = []

    def start(**env):
        opened.append(term := Terminal(pal, **env))
        term.until(lambda: term.is_idle)
        term.press("\0")
        return term

    yield start
    for term in opened:
        term.close()


def test_speech_is_written_into_the_box(speaking):
    term = speaking(PAL__VOICE__MODEL=str(WHISPER))
    term.sees("Listening. It stays on this machine")
    term.press(ENTER)

    term.until(lambda: term.is_idle and "Listening" not in term.visible and not term.box.startswith("A message"))
    assert "add a test for the login page" in term.box.lower().replace("log in", "login").replace("log-in", "login")


def test_nothing_is_downloaded_unasked(pal, speaking):
    term = speaking()

    term.sees("Download the Whisper model base (about 145 MB) from Hugging Face?")
    term.press("n", ENTER)

    term.until(lambda: term.is_idle and "y or n" not in term.visible)
    assert not list(pal.home.parent.rglob("model.bin"))
