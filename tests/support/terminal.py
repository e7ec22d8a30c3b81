"""A session in a real pseudo-terminal, and the screen that a terminal would make of its output."""

import contextlib
import os
import re
import select
import signal
import struct
import threading
import time

import pyte

ENTER, ESC, TAB, SHIFT_TAB, UP, DOWN = "\r", "\x1b", "\t", "\x1b[Z", "\x1b[A", "\x1b[B"
PROMPT = r"(?m)^\w+ ❯"


def ctrl(letter):
    return chr(ord(letter.upper()) & 0x1F)


class Screen(pyte.Screen):
    def __init__(self, *size):
        self.scrollback = []
        super().__init__(*size)

    def index(self):
        if self.cursor.y == self.lines - 1:
            self.scrollback.append(self.row(0))
        super().index()

    def select_graphic_rendition(self, *codes, **how):
        """pyte has no faint text, so that is kept as blinking."""
        super().select_graphic_rendition(*(5 if code == 2 else code for code in codes), **how)

    def row(self, number):
        return "".join(self.buffer[number][column].data for column in range(self.columns)).rstrip()


class Terminal:
    def __init__(self, pal, *args, columns=100, rows=30, cwd=None, **env):
        self._keyboard, device = os.openpty()
        self._device_name = os.ttyname(device)
        self.screen, self.raw, self._lock, self._seen = Screen(columns, rows), bytearray(), threading.Lock(), 0
        self._crash = pal.home / "last-error.txt"
        self.resize(columns, rows)
        variables = {"TERM": "xterm-256color", "LANG": "C.UTF-8"} | env
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), device)
        self.process = pal.launch([pal.program, *args], cwd, variables, takes_terminal=True, **streams)
        os.close(device)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        """As a terminal does, it shows a frame only once that is whole."""
        stream, frame = pyte.ByteStream(self.screen), b""
        with contextlib.suppress(OSError):
            while data := os.read(self._keyboard, 1 << 16):
                with self._lock:
                    self.raw += data
                    frame += data
                    if frame.rfind(b"\x1b[?2026h") <= frame.rfind(b"\x1b[?2026l"):
                        stream.feed(frame)
                        frame = b""

    @property
    def visible(self):
        with self._lock:
            return "\n".join(map(self.screen.row, range(self.screen.lines))).rstrip()

    @property
    def text(self):
        with self._lock:
            return "\n".join([*self.screen.scrollback, *map(self.screen.row, range(self.screen.lines))]).rstrip()

    @property
    def latest(self):
        """From the prompt at which the last line was entered."""
        text = self.text
        return text[[0, *(found.start() for found in re.finditer(PROMPT, text)), len(text)][self._seen] :]

    @property
    def bar(self):
        return self.visible.rpartition("\n")[2]

    @property
    def box(self):
        """Its last prompt's line, and all below it."""
        return re.split(r"(?m)^\w+ ❯ ?", self.visible)[-1]

    @property
    def is_idle(self):
        """With or without a card."""
        shown = self.visible
        return " · context " in shown.rpartition("\n")[2] and " stops" not in shown and "…" not in self.bar

    def until(self, condition, what="the awaited state"):
        deadline = time.monotonic() + 60
        while not (result := condition()):
            assert time.monotonic() < deadline, f"{what!r} never came:\n{self.text}"
            assert not self._crash.exists(), self._crash.read_text()
            assert self._reader.is_alive() or condition(), f"Pal ended before {what!r}:\n{self.text}"
            time.sleep(0.02)
        return result

    def sees(self, wanted):
        """Since the last line was entered, however it was folded."""
        self.until(lambda: wanted in " ".join(self.latest.split()), wanted)

    def press(self, *keys):
        """One after the other, as fingers do. Keys that Pal finds together look like a paste, so each is read first."""
        for key in keys:
            data = key.encode()
            while data:
                data = data[os.write(self._keyboard, data) :]
            self.until(lambda: not self._has_unread_keys() or self.process.poll() is not None, "the key's reading")
            time.sleep(0.15 if key == ESC else 0.03)

    def _has_unread_keys(self):
        device = os.open(self._device_name, os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK)
        try:
            return bool(select.select([device], [], [], 0)[0])
        finally:
            os.close(device)

    def paste(self, text):
        self.press(f"\x1b[200~{text}\x1b[201~")

    def type(self, text):
        self.press(text)
        self.until(lambda: re.sub(r"\s", "", text)[-20:] in re.sub(r"\s", "", self.box), text)

    def enter(self, line):
        """Without waiting for what comes of it."""
        self.type(line)
        self._seen = len(re.findall(PROMPT, self.text))
        self.press(ENTER)

    def __call__(self, line):
        """What is shown for this line, up to the next prompt or card, in one line of words."""
        self.enter(line)
        return self.settled()

    def settled(self):
        def result():
            since = self.latest
            prompts = list(re.finditer(PROMPT, since))
            is_over = len(prompts) > 1 and self.is_idle and " stops" not in since[prompts[-2].start() :][-400:]
            return is_over and since[: prompts[-1].start()]

        return " ".join(self.until(result, "the next prompt").partition("\n")[2].split())

    def answer(self, *keys, then):
        """At a card. A lone letter or digit is confirmed. It waits for the text that shows the answer was taken."""
        self.press(*keys, *[ENTER] * (len(keys) == len(keys[0]) == 1 and keys[0].isalnum()))
        self.sees(then)
        self.until(lambda: self.is_idle)

    def resize(self, columns, rows):
        import fcntl
        import termios

        with self._lock:
            self.screen.resize(rows, columns)
        fcntl.ioctl(self._keyboard, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def colour_of(self, text):
        with self._lock:
            row = max(number for number in range(self.screen.lines) if text in self.screen.row(number))
            return self.screen.buffer[row][self.screen.row(row).index(text)].fg

    def ended(self):
        code = self.process.wait(60)
        self._reader.join(10)
        return code

    def quit(self):
        self.press(ctrl("d"))
        assert self.ended() == 0, self.text

    def close(self):
        if self.process.poll() is None:
            self.process.send_signal(signal.SIGTERM)
            self.ended()
        os.close(self._keyboard)
