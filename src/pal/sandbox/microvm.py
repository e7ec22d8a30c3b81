"""A command in a QEMU microVM. The files go in with the initial RAM disk, and come out over the serial line.

So the guest needs no driver that a distribution's kernel builds as a module, and shares no device with the host.
"""

import base64
import glob
import io
import os
import platform
import posixpath
import re
import shlex
import shutil
import stat
import struct
import tarfile
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from pal.base.errors import PalError
from pal.base.files import digest
from pal.base.settings import Runs
from pal.base.text import shorten, valid_unicode
from pal.sandbox.cell import ENVIRONMENT, WORKSPACE, Done, Item, Job, NoRuntimeError, check_room
from pal.sandbox.limits import Limits
from pal.sandbox.process import Process

_INIT = Path(__file__).with_name("microvm_init.sh")
_BOOT_SECONDS, _MEMORY_MB = 240, 512
_KERNEL_LINE = "console=ttyS0 quiet loglevel=0 panic=-1 reboot=t rdinit=/init"
_EMULATED_CLOCK = " tsc_early_khz=2000000 tsc=reliable"  # Without it the kernel hangs while it calibrates.


class MicroVM(Struct):
    qemu: str
    kernel: str
    busybox: str
    has_kvm: bool
    name: str = "a microVM"

    @classmethod
    def found(cls, settings: Runs) -> "MicroVM | str":
        """Or why not."""
        kernels = [os.path.expanduser(settings.kernel)] if settings.kernel else sorted(glob.glob("/boot/vmlinuz*"))
        kernels = [path for path in kernels if os.path.isfile(path) and os.access(path, os.R_OK)]
        if platform.system() != "Linux" or platform.machine() != "x86_64":
            return "a microVM takes Linux on x86-64"
        if not (qemu := shutil.which("qemu-system-x86_64")):
            return "QEMU (qemu-system-x86_64) is not installed"
        if not kernels:
            return "QEMU has no readable kernel: name one in runs.kernel"
        if not (busybox := shutil.which("busybox")) or _is_dynamic(Path(busybox).read_bytes()):
            return "a microVM needs a static busybox (Debian: busybox-static)"
        return cls(qemu, kernels[-1], busybox, settings.kvm and os.access("/dev/kvm", os.R_OK | os.W_OK))

    async def run(self, job: Job) -> Done:
        with tempfile.TemporaryDirectory(prefix="pal-vm-") as scratch:
            initrd, serial = (Path(scratch, name) for name in ("initrd", "serial"))
            initrd.write_bytes(b"".join(_archive(self._guest_files(job))))
            engine = ("-accel", "kvm", "-cpu", "host") if self.has_kvm else ("-accel", "tcg")
            program = [
                *(self.qemu, "-M", "microvm,pit=on,pic=on,rtc=on", *engine, "-m", str(_MEMORY_MB), "-no-reboot"),
                *("-nodefaults", "-no-user-config", "-nic", "none", "-display", "none", "-serial", "file:serial"),
                *("-kernel", self.kernel, "-initrd", "initrd"),
                *("-append", _KERNEL_LINE + _EMULATED_CLOCK * (not self.has_kvm)),
            ]
            ended = await Process(program, Path(scratch), ENVIRONMENT, Limits()).wait(job.seconds + _BOOT_SECONDS)
            said = serial.read_bytes() if serial.exists() else b""
        if not (sent := re.search(rb"(?s)<result>(.*)</result>", said)):
            why = ended.stopped or shorten(ended.output or said[-400:].decode(errors="replace"), 400) or "no output"
            if b"<booted>" in said:
                raise PalError(f"The microVM ended before the command's result was out: {why}.")
            raise NoRuntimeError(f"the microVM did not boot ({why})")
        try:
            return _unpacked(base64.b64decode(sent[1]), job)
        except (tarfile.TarError, zlib.error, EOFError, ValueError, KeyError) as error:
            raise PalError(f"The microVM's result cannot be read: {shorten(repr(error), 200)}.") from error

    def _guest_files(self, job: Job) -> Iterator[tuple[str, int, bytes]]:
        for name in ("bin", "dev", "proc", "tmp", "pal", WORKSPACE[1:]):
            yield name, stat.S_IFDIR | 0o755, b""
        yield "dev/console", stat.S_IFCHR | 0o600, b""
        yield "bin/busybox", stat.S_IFREG | 0o755, Path(self.busybox).read_bytes()
        yield "init", stat.S_IFREG | 0o755, _INIT.read_bytes()
        variables = [f"{name}={value}" for name, value in (ENVIRONMENT | dict(job.env)).items()]
        command = ["timeout", "-s", "KILL", f"{job.seconds:.0f}", "env", "-i", *variables, "/bin/sh", "-c", job.command]
        yield "pal/command", stat.S_IFREG | 0o644, f"exec {shlex.join(command)}".encode()
        yield "pal/known", stat.S_IFREG | 0o644, "".join(f"{each}\n" for each in _by_hash(job)).encode()
        for path, item in sorted(job.files.items()):
            kind = stat.S_IFLNK if item.link else stat.S_IFDIR if item.data is None else stat.S_IFREG
            mode = 0o644 if kind == stat.S_IFREG and not item.is_executable else 0o755
            yield f"{WORKSPACE[1:]}/{path}", kind | mode, item.link.encode() or item.data or b""


def _by_hash(job: Job) -> dict[str, bytes]:
    return {digest(item.data): item.data for item in job.files.values() if item.data}


def _archive(entries: Iterator[tuple[str, int, bytes]]) -> Iterator[bytes]:
    """In cpio's newc format."""
    for number, (path, mode, data) in enumerate([*entries, ("TRAILER!!!", 0, b"")], 1):
        name, device = path.encode() + b"\0", (5, 1) if stat.S_ISCHR(mode) else (0, 0)
        fields = (number, mode, 0, 0, 1, 0, len(data), 0, 0, *device, len(name), 0)
        for part in (b"070701" + "".join(f"{each:08x}" for each in fields).encode() + name, data):
            yield part + b"\0" * (-len(part) % 4)


def _unpacked(data: bytes, job: Job) -> Done:
    """The guest is not trusted: nothing is extracted, and an entry counts only inside a folder that came before."""
    files, reports, known, size = dict[str, Item](), dict[str, str](), _by_hash(job), 0
    with tarfile.open(fileobj=io.BytesIO(data), mode="r:gz", encoding="utf-8") as archive:
        for count, member in enumerate(archive):
            check_room(count - 4, size := size + member.size)
            top, _, path = posixpath.normpath(valid_unicode(member.name)).partition("/")
            stream = archive.extractfile(member) if member.isreg() or member.islnk() else None
            content, parent = stream.read() if stream else None, posixpath.dirname(path)
            if top == "pal":
                reports[path] = (content or b"").decode(errors="replace")
            elif top != WORKSPACE[1:] or not path or path in files or (parent and files.get(parent) != Item()):
                continue
            elif content is not None:
                content = known[content.decode().strip()] if member.mode & stat.S_ISVTX else content
                files[path] = Item(content, bool(member.mode & stat.S_IXUSR))
            elif member.isdir() or member.issym():
                files[path] = Item(link=valid_unicode(member.linkname))
    code, seconds = map(int, reports["ended"].split())
    stopped = f"stopped after {job.seconds:g} s" if code == 137 and seconds >= int(job.seconds) else ""
    return Done(reports["stdout"], reports["stderr"], code, {} if stopped else files, stopped)


def _is_dynamic(program: bytes) -> bool:
    """Whether an ELF file names an interpreter, which the guest would lack."""
    if not program.startswith(b"\x7fELF\x02"):
        return True
    (start,), (size, count) = struct.unpack_from("<Q", program, 32), struct.unpack_from("<HH", program, 54)
    return any(struct.unpack_from("<I", program, start + size * number) == (3,) for number in range(count))
