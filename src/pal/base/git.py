"""Calling the git program."""

import os
import subprocess
from pathlib import Path

_TIMEOUT_SECONDS = 60


def git(folder: Path, *args: str) -> subprocess.CompletedProcess[bytes] | None:
    """The finished command, or None where git is missing or hangs."""
    # Hooks export these, and they would point git at another repository.
    env = {
        name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
    }
    try:
        return subprocess.run(
            ["git", "-c", "core.fsmonitor=false", *args],  # A folder's own config could name any program there.
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired):
        return None


def repository_root(folder: Path) -> Path | None:
    return next((parent for parent in (folder, *folder.parents) if os.path.exists(parent / ".git")), None)
