"""Isolating a command with bubblewrap."""

import contextlib
import json
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from pal.base import system
from pal.base.errors import PalError
from pal.base.home import pal_home
from pal.base.text import shorten
from pal.sandbox.hidden import isolated_environment
from pal.sandbox.layers import Layers, delete_layers
from pal.sandbox.mounts import Mount, Overlay, mounts_for

_PROBE_SECONDS = 20


class NoIsolationError(PalError):
    """The message goes on from "Commands are not isolated, because"."""


class Bubblewrap:
    """Made only where it has been seen to work, on this very project."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._program = _find(root)
        self._has_overlays = b"--overlay-src" in _run([self._program, "--help"]).stdout
        self._network_holder: subprocess.Popen[bytes] | None = None
        self._joining: list[str] = []
        # One cache on an odd file system should not cost all isolation.
        self._with_caches = not self._fault(with_caches=True)
        if not self._with_caches and (fault := self._fault(with_caches=False)):
            raise NoIsolationError(f"bubblewrap cannot run here ({shorten(fault, 200)})")

    def arguments(
        self, program: Sequence[str], layers: Layers, secrets: list[str], readable: Sequence[Path], *, network: bool
    ) -> list[str]:
        mounts = mounts_for(layers, secrets, readable, with_caches=self._with_caches)
        if network:
            return self._wrapped(program, mounts, layers, ())
        return self._joining + self._wrapped(program, mounts, layers, () if self._joining else ["--unshare-net"])

    def share_loopback(self) -> None:
        """From now on offline commands can reach each other, so that one can test a server that another started."""
        if self._network_holder or not (nsenter := shutil.which("nsenter")):
            return
        # It holds an empty network namespace until its input closes, which it does when Pal ends.
        options = ["--unshare-user", "--unshare-net", "--ro-bind", "/", "/", "--json-status-fd", "2"]
        holder = self._network_holder = subprocess.Popen(
            [self._program, *options, "/bin/sh", "-c", "echo; read _"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={},
            start_new_session=True,
        )
        assert holder.stdout is not None
        assert holder.stderr is not None
        with contextlib.suppress(ValueError, KeyError):
            if holder.stdout.readline():
                pid = json.loads(holder.stderr.readline())["child-pid"]
                self._joining = [nsenter, f"--target={pid}", "--user", "--net", "--preserve-credentials"]

    def close(self) -> None:
        if self._network_holder:
            self._network_holder.communicate()

    def _wrapped(
        self, program: Sequence[str], mounts: list[Mount | Overlay], layers: Layers, options: Sequence[str]
    ) -> list[str]:
        user, group = system.user_and_group()
        inner = [
            *(self._program, "--die-with-parent", "--unshare-user", "--unshare-pid", "--unshare-ipc", *options),
            *("--uid", str(user), "--gid", str(group), "--cap-drop", "ALL"),
            *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
            *(part for mount in mounts for part in (*self._options(mount), str(mount.at))),
            *("--chdir", str(self._root), "--", *program),
        ]
        if self._has_overlays:
            return inner
        # Before 0.11 it mounts no overlay, so an outer sandbox with the right to do so prepares them.
        steps = [_mount_by_hand(mount, layers.scratch) for mount in mounts if isinstance(mount, Overlay)]
        return [
            *(self._program, "--die-with-parent", "--unshare-user", "--uid", "0", "--gid", "0", "--cap-add", "ALL"),
            *("--dev-bind", "/", "/", "--chdir", str(layers.scratch)),
            *("/bin/sh", "-c", " && ".join([*steps, 'exec "$@"']), "pal", *inner),
        ]

    def _options(self, mount: Mount | Overlay) -> Iterator[str]:
        if isinstance(mount, Mount):
            yield from mount.options
        elif self._has_overlays:
            yield from (part for lower in mount.lower for part in ("--overlay-src", str(lower)))
            yield from ("--overlay", str(mount.upper), str(mount.work))
        else:
            yield from ("--bind", str(mount.at))

    def _fault(self, *, with_caches: bool) -> str:
        plan = f"probe-{os.getpid()}"
        try:
            with contextlib.closing(Layers(plan, self._root)) as layers:
                system.make_whiteout(layers.staged / plan)
                mounts = mounts_for(layers, [], (), with_caches=with_caches)
                done = _run(self._wrapped(system.in_shell(":"), mounts, layers, ["--unshare-net"]))
        except OSError as error:
            return str(error)
        finally:
            delete_layers(plan)
        return (done.stderr.decode(errors="replace").strip() or "no reason given") if done.returncode else ""


def _find(root: Path) -> str:
    if sys.platform != "linux":
        raise NoIsolationError("that takes Linux with bubblewrap")
    # A program that the project brings along could do anything.
    folders = [path for path in os.get_exec_path() if not Path(os.path.realpath(path)).is_relative_to(root)]
    if pal_home().is_relative_to(root):
        raise NoIsolationError("PAL_HOME lies inside the project")
    if not (program := shutil.which("bwrap", path=os.pathsep.join(folders))):
        raise NoIsolationError("bubblewrap (bwrap) is not installed")
    if (root.stat().st_uid, root.stat().st_gid) != system.user_and_group():
        raise NoIsolationError("the project belongs to another user or group, whose files an overlay cannot write")
    return program


def _run(arguments: list[str]) -> subprocess.CompletedProcess[bytes]:
    env = isolated_environment()
    try:
        return subprocess.run(
            arguments, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=_PROBE_SECONDS, check=False
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise NoIsolationError(f"bubblewrap does not start ({shorten(str(error), 200)})") from error


def _mount_by_hand(overlay: Overlay, scratch: Path) -> str:
    """The layers go by short links, since mount options cannot hold every path."""
    links = [f"{overlay.upper.name}-lower-{number}" for number in range(len(overlay.lower))]
    for link, lower in zip(links, overlay.lower, strict=True):
        (scratch / link).symlink_to(lower)
    options = f"userxattr,lowerdir={':'.join(links[::-1])},upperdir={overlay.upper.name},workdir={overlay.work.name}"
    mount = shutil.which("mount", path=os.defpath) or "mount"
    return shlex.join([mount, "-n", "-t", "overlay", "overlay", "-o", options, str(overlay.at)])
