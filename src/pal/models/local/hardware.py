"""The GPUs of this machine, and the memory that a model can have on them."""

import contextlib
import csv
import json
import platform
import re
import subprocess
from pathlib import Path
from typing import Literal

from msgspec import Struct

from pal.base import system
from pal.base.errors import UsageError
from pal.base.text import shorten

_GIB = 1024**3
_LEAST_GB = 3  # Less is a processor's built-in graphics, or too little to be of use.
_AMD = "0x1002"
_WINDOWS_CARDS = (
    r"Get-ItemProperty 'HKLM:\SYSTEM\ControlSet001\Control\Class\{4d36e968-e325-11ce-bfc1-08002be10318}\0*'"
    " -ErrorAction SilentlyContinue | % { $_.DriverDesc + ',' + $_.'HardwareInformation.qwMemorySize' }"
)
Card = tuple[str, float]  # Its name, and its memory in GB.


class Hardware(Struct, frozen=True):
    kind: Literal["gpu", "mac", "none"]
    name: str
    memory_gb: float

    @property
    def usable_gb(self) -> float:
        """A Mac shares its memory with all else. A card reports up to 7% less than it is sold with."""
        return self.memory_gb * (0.75 if self.kind == "mac" else 1.07)


def described(text: str) -> Hardware:
    """Another machine, as `gpu:24`, `mac:16` or `none`."""
    if text.lower() in ("none", "cpu"):
        return Hardware("none", "no GPU", 0)
    if not (match := re.fullmatch(r"(?i)(gpu|nvidia|amd|mac|apple):(\d{1,4}(?:\.\d+)?) ?(?:gb?)?", text)):
        raise UsageError(f"{shorten(text, 40)} describes no machine. Use gpu:GB, mac:GB or none, such as gpu:24.")
    is_mac = match[1].lower() in ("mac", "apple")
    return Hardware("mac", "a Mac", float(match[2])) if is_mac else Hardware("gpu", "a GPU", float(match[2]))


def detect(root: Path = Path("/")) -> Hardware:
    """Ollama spreads a model over the cards of one maker, so theirs add up. /sys is looked for under `root`."""
    if platform.system() == "Darwin" and _output("sysctl", "-n", "hw.optional.arm64").strip() == "1":
        chip, memory = (_output("sysctl", "-n", name).strip() for name in ("machdep.cpu.brand_string", "hw.memsize"))
        return Hardware("mac", chip or "Apple silicon", round(int(memory or 0) / _GIB, 1))
    makers = ([card for card in cards if card[1] >= _LEAST_GB] for cards in (_nvidia(), _amd(root)))
    cards = max(makers, key=lambda cards: sum(memory for _, memory in cards))
    if not cards:
        return described("none")
    return Hardware("gpu", " + ".join(name for name, _ in cards), round(sum(memory for _, memory in cards), 1))


def _nvidia() -> list[Card]:
    listing = _output("nvidia-smi", "--query-gpu=name,memory.total", "--format=csv,noheader,nounits")
    rows = [row for row in csv.reader(listing.splitlines(), skipinitialspace=True) if len(row) == 2]
    shared = system.total_memory() / _GIB * 0.7  # A chip that uses the machine's memory reports none.
    return [(name, int(mib) / 1024 if mib.isdecimal() else shared * ("N/A" in mib)) for name, mib in rows]


def _amd(root: Path) -> list[Card]:
    cards: list[Card] = []
    for card in sorted(root.glob("sys/class/drm/card*")):
        with contextlib.suppress(OSError, ValueError):
            if "-" not in card.name and (card / "device/vendor").read_text().strip() == _AMD:
                cards.append(("AMD GPU", int((card / "device/mem_info_vram_total").read_text()) / _GIB))
    if not cards and platform.system() == "Windows":
        rows = (
            line.rpartition(",")
            for line in _output("powershell", "-NoProfile", "-Command", _WINDOWS_CARDS).splitlines()
        )
        cards = [
            (name, int(size) / _GIB) for name, _, size in rows if size.isdecimal() and re.search("AMD|Radeon", name)
        ]
    if not cards:
        with contextlib.suppress(ValueError, KeyError, AttributeError, TypeError):
            found = json.loads(_output("rocm-smi", "--showmeminfo", "vram", "--json"))
            cards = [("AMD GPU", int(card["VRAM Total Memory (B)"]) / _GIB) for card in found.values()]
    return cards


def _output(*command: str) -> str:
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=10, check=True)
    except (OSError, subprocess.SubprocessError):
        return ""
    return done.stdout.decode(errors="replace")
