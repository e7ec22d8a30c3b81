"""Running totals that limits are held against, and what calls under way have reserved of them."""

from collections.abc import Iterable

from pal.store.database import Database


class Meters:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, scope: str, name: str, amount: float) -> float:
        """The new total. In a transaction, others wait for the commit: take several in the order of their names."""
        adding = "ON CONFLICT (scope, name) DO UPDATE SET amount = meters.amount + excluded.amount RETURNING amount"
        with self._db.transaction():
            return float(self._db.query(f"INSERT INTO meters VALUES (?, ?, ?) {adding}", scope, name, amount)[0][0])

    def of(self, scope: str) -> dict[str, float]:
        return dict(self._db.query("SELECT name, amount FROM meters WHERE scope = ?", scope))

    def forget(self, start: str, before: str) -> None:
        """The scopes that begin with `start` and sort before `before`."""
        self._db.execute("DELETE FROM meters WHERE substr(scope, 1, ?) = ? AND scope < ?", len(start), start, before)

    def reserve(self, run: str, scope: str, name: str, most: float, least: float) -> None:
        self._db.execute("INSERT INTO reservations VALUES (?, ?, ?, ?, ?)", run, scope, name, most, least)

    def reserved(self, scope: str, name: str) -> dict[str, float]:
        """By run."""
        return dict(self._db.query("SELECT run, most FROM reservations WHERE scope = ? AND name = ?", scope, name))

    def release(self, run: str) -> Iterable[tuple[str, str, float]]:
        """Each scope and name that it held, with the least that its call will have cost."""
        with self._db.transaction():
            return sorted(self._db.query("DELETE FROM reservations WHERE run = ? RETURNING scope, name, least", run))
