"""A copy of the project for one side. Pal's plans and index of it go when it does."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from pal.base.errors import UsageError
from pal.base.files import MEGABYTE
from pal.base.secrets import is_secret_file
from pal.base.settings import Settings
from pal.engine.project import Listener, Project
from pal.sandbox.layers import delete_layers, remove

MAX_COPIED_BYTES = 500 * MEGABYTE
DEPENDENCIES = (".venv", "venv", "node_modules")  # Linked, as tests need them and they are too large to copy.


def files_to_copy(project: Project) -> list[str]:
    if project.index.needs_consent:
        raise UsageError("This is your home folder, or one above it. Run `pal bench` in a project.")
    root = project.folder
    files = [path for path in project.index.files() if not is_secret_file(path) and (root / path).is_file()]
    if sum(os.lstat(root / path).st_size for path in files) > MAX_COPIED_BYTES:
        limit = MAX_COPIED_BYTES // MEGABYTE
        raise UsageError(f"The project is over {limit} MB, too much to copy twice. Name large files in .palignore.")
    return files


def write_files(root: Path, files: dict[str, str]) -> None:
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text, encoding="utf-8", newline="")


@contextlib.contextmanager
def scratch_copy(
    source: Project, files: list[str] | dict[str, str], settings: Settings, listener: Listener
) -> Iterator[Project]:
    """Of these files of the source, or of these texts."""
    root = Path(os.path.realpath(tempfile.mkdtemp(prefix="pal-bench-")))
    try:
        if isinstance(files, dict):
            write_files(root, files)
        else:
            _copy(source.folder, files, root)
        with Project(root, settings, listener) as project:
            project.mask = source.mask  # It knows the values in the secret files, which are not copied.
            try:
                yield project
            finally:
                _forget(project)
    finally:
        remove(root)


def _copy(source: Path, files: list[str], root: Path) -> None:
    for path in files:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(source / path, root / path, follow_symlinks=False)
    for name in DEPENDENCIES:
        if (source / name).is_dir() and not os.path.lexists(root / name):
            with contextlib.suppress(OSError):  # Windows lets few users make links.
                (root / name).symlink_to(source / name, target_is_directory=True)


def _forget(project: Project) -> None:
    store = project.store
    for plan in store.threads.recent(project.folder, 10**9):
        if lease := store.leases.acquire(plan):
            store.catalog.delete(lease)
            delete_layers(plan)
    project.index.delete()
