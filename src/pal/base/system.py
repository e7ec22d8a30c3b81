"""The one seam to calls that differ between POSIX and Windows."""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import IO

if sys.platform == "win32":
    SHELL = "Windows cmd"

    def start_shell(command: str, folder: Path, env: dict[str, str], output: IO[bytes]) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            command,
            shell=True,
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            creationflags=subprocess.CREATE_NEW_PROCESS_GROUP,
        )

    def kill_tree(pid: int) -> None:
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(pid)], capture_output=True, check=False)

    def is_alive(pid: int) -> bool:
        import ctypes

        synchronize, access_denied, still_running = 0x100000, 5, 0x102
        kernel = ctypes.WinDLL("kernel32", use_last_error=True)
        handle = kernel.OpenProcess(synchronize, False, pid)
        if not handle:
            return ctypes.get_last_error() == access_denied
        try:
            return bool(kernel.WaitForSingleObject(handle, 0) == still_running)
        finally:
            kernel.CloseHandle(handle)

    def sync_folder(folder: Path) -> None:
        """Windows cannot open a folder to flush it; NTFS journals the rename."""

    def copy_owner(source: os.stat_result, target: Path) -> None:
        """A new file inherits its folder's access list."""

    def is_open_to_others(folder: Path) -> bool:
        """Access lists decide here, and a user's profile is private by default."""
        return False

    def limit_memory(size: int) -> None:
        """It would take a job object; here only the time limit holds."""

    def exit_after(seconds: float | None) -> None:
        import faulthandler

        faulthandler.cancel_dump_traceback_later()
        if seconds:
            faulthandler.dump_traceback_later(seconds, exit=True)

else:
    SHELL = "POSIX shell"
    # A watcher reads a pipe from Pal. If Pal is killed the pipe closes, and the watcher kills the command's group.
    _WATCHED = 'exec 3<&0; ( (read _ <&3; kill -9 0) >/dev/null 2>&1 & ); exec "$0" -c "$1" </dev/null 3<&-'

    def start_shell(command: str, folder: Path, env: dict[str, str], output: IO[bytes]) -> subprocess.Popen[bytes]:
        """Start a command in a session of its own: it has no terminal, and its children can be stopped with it."""
        shell = "/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh"
        return subprocess.Popen(
            [shell, "-c", _WATCHED, shell, command],
            cwd=folder,
            env=env,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )

    def kill_tree(pid: int) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)

    def is_alive(pid: int) -> bool:
        try:
            os.kill(pid, 0)
        except ProcessLookupError:
            return False
        except PermissionError:
            return True
        with contextlib.suppress(OSError):  # A killed process stays as a zombie until its parent collects it.
            return not Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2].startswith(b"Z")
        return True

    def sync_folder(folder: Path) -> None:
        with contextlib.suppress(OSError):  # Some network file systems refuse.
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def copy_owner(source: os.stat_result, target: Path) -> None:
        with contextlib.suppress(PermissionError):
            os.chown(target, source.st_uid, source.st_gid)

    def is_open_to_others(folder: Path) -> bool:
        return bool(folder.stat().st_mode & 0o077)

    def limit_memory(size: int) -> None:
        import resource

        with contextlib.suppress(ValueError, OSError):  # The limit is lower already, or macOS refuses.
            resource.setrlimit(resource.RLIMIT_DATA, (size, size))

    def exit_after(seconds: float | None) -> None:
        """End this process then, even inside C code. None calls it off."""
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_REAL, seconds or 0)


def usable_cores() -> int:
    allowed = getattr(os, "sched_getaffinity", None)
    return len(allowed(0)) if allowed else os.cpu_count() or 1


def interrupt_on_termination() -> None:
    """Treat `kill` and a closed terminal like Ctrl+C, so that running commands are stopped too."""
    for name in ("SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda *_: signal.raise_signal(signal.SIGINT))
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:  # As inherited by a script's background jobs.
        signal.signal(signal.SIGINT, signal.default_int_handler)
