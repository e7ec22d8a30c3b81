"""Numbered migrations. A released one is never edited: a change is a new file."""

from pathlib import Path

from pal.base.errors import PalError
from pal.store.database import Database

MIGRATIONS = Path(__file__).with_name("migrations")


def _migrations() -> dict[int, Path]:
    return {int(path.name.partition("_")[0]): path for path in sorted(MIGRATIONS.glob("*.sql"))}


def stored_version(db: Database) -> int:
    """The store's format number. One that this Pal does not know is refused before anything is written."""
    version: int = db.query("SELECT MAX(version) FROM migrations")[0][0] or 0 if db.has_table("migrations") else 0
    if version > (known := max(_migrations())):
        raise PalError(
            f"The store was written by a newer Pal (format {version}; this one reads up to {known}) and was left"
            " untouched. Upgrade Pal, or set PAL_HOME to another folder."
        )
    return version


def migrate(db: Database) -> None:
    version = stored_version(db)
    for number, path in _migrations().items():
        if number <= version:
            continue
        with db.transaction():
            db.execute("CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY)")
            # Of several processes that start together, the one whose insert counts does the work.
            if db.execute("INSERT INTO migrations (version) VALUES (?) ON CONFLICT DO NOTHING", number):
                for statement in filter(str.strip, path.read_text(encoding="utf-8").split(";\n")):
                    db.execute(statement)
