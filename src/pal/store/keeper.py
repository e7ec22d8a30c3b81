"""Renewing the leases that this process holds. A thread does it, so that no long step can starve them."""

import contextlib
import threading
import time
from collections.abc import Iterator

from pal.base.errors import PalError
from pal.store.leases import LEASE_SECONDS, Lease, Leases

_RENEW_SECONDS = LEASE_SECONDS / 6


class _Keeper:
    """Most leases are given back within moments, so one gets its own thread only when its first renewal is due."""

    def __init__(self) -> None:
        self._lock, self._is_looking = threading.Lock(), False
        self._new: set[threading.Thread] = set()

    @contextlib.contextmanager
    def keeping(self, leases: Leases, lease: Lease) -> Iterator[None]:
        done = threading.Event()

        def renew() -> None:
            while not done.is_set():
                with contextlib.suppress(PalError):  # The next write reports it.
                    leases.renew(lease)
                done.wait(_RENEW_SECONDS)

        renewer = threading.Thread(target=renew, daemon=True)
        with self._lock:
            self._new.add(renewer)
            if not self._is_looking:
                threading.Thread(target=self._start_them_later, daemon=True).start()
                self._is_looking = True
        try:
            yield
        finally:
            done.set()
            with self._lock:
                self._new.discard(renewer)
            if renewer.is_alive():
                renewer.join()

    def _start_them_later(self) -> None:
        time.sleep(_RENEW_SECONDS)
        with self._lock:
            self._is_looking = False
            while self._new:
                self._new.pop().start()


kept_alive = _Keeper().keeping
