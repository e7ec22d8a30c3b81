import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

from pal.store.store import open_store


def together(action, items):
    """Each in a thread and on a connection of its own, all let go at once."""
    barrier = threading.Barrier(len(items))

    def one(item):
        with contextlib.closing(open_store()) as store:
            barrier.wait()
            return action(store, item)

    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(one, items))
