"""An apply of 50 files, killed at a chosen point, and the state that the next start finds."""

import os
import shutil
import signal
import sys
import time

from support.driver import snapshot
from support.model_server import call

# Pal sends itself SIGKILL just before its Nth operation on a file of the project, or commit to the store.
KILL_AT_OPERATION = """
import atexit, os, sys
from pal.cli.main import main
from pal.store.database import SQLite

target, count, root, transaction = int(sys.argv.pop(1)), 0, os.getcwd(), SQLite.transaction

def operation():
    global count
    count += 1
    if count == target:
        os.kill(os.getpid(), 9)

def hook(event, args):
    is_writing = event in ("os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.chmod", "os.utime")
    if (is_writing or (event == "open" and "x" in str(args[1]))) and str(args[0]).startswith(root):
        operation()

SQLite.transaction = lambda db: operation() or transaction(db)
sys.addaudithook(hook)
atexit.register(lambda: print(count))
main()
"""


class StagedApply:
    """30 edits, 8 new files in new folders, 6 deletions and 3 renames."""

    def __init__(self, pal, model):
        self.pal = pal
        for number in range(39):
            pal.write(f"old_{number // 3}/{number}.txt", f"old {number}\r\n" + "filler\r\n" * 2000)
        model.will(
            [call("edit", path=f"old_{n // 3}/{n}.txt", old=f"old {n}", new=f"new {n}") for n in range(30)]
            + [call("write", path=f"new_{n // 2}/deep/{n}.txt", content=f"new {n}\n" * 2000) for n in range(8)]
            + [call("delete", path=f"old_{n // 3}/{n}.txt") for n in range(30, 36)]
            + [call("rename", path=f"old_12/{n}.txt", to=f"moved/{n}.txt") for n in range(36, 39)]
        )
        pal("ask", "--build", "go")
        self.old = snapshot(pal.folder)
        for folder in (pal.folder, pal.home):
            shutil.copytree(folder, pal.scratch / "saved" / folder.name)
        assert len(pal("apply", "--yes", "--json").events[-1]["applied"]) == 50
        self.new = snapshot(pal.folder)

    def reset(self):
        for folder in (self.pal.folder, self.pal.home):
            shutil.rmtree(folder)
            shutil.copytree(self.pal.scratch / "saved" / folder.name, folder)

    @property
    def state(self):
        """A stray scratch file or folder makes it "mixed" too."""
        now = snapshot(self.pal.folder)
        return "old" if now == self.old else "new" if now == self.new else "mixed"

    def count_operations(self):
        self.reset()
        return int(self.pal.run_python(KILL_AT_OPERATION, "0", "apply", "--yes").out)

    def kill_at_operation(self, number):
        self.reset()
        self.pal.run_python(KILL_AT_OPERATION, str(number), "apply", "--yes", code=-signal.SIGKILL)

    def kill_recovery_at_operation(self, number):
        self.pal.finish(self.pal.start("-c", KILL_AT_OPERATION, str(number), "plans", program=sys.executable), None)

    def time_the_write(self):
        process, started = self._start_writing(), time.monotonic()
        process.stdout.readline()
        seconds = time.monotonic() - started
        self.pal.finish(process)
        return seconds

    def kill_after(self, seconds):
        """Counted from the moment that the journal is stored. False if the apply had ended by then."""
        process = self._start_writing()
        time.sleep(seconds)
        os.kill(process.pid, signal.SIGKILL)
        return self.pal.finish(process, None).code == -signal.SIGKILL

    def recover(self):
        """The state after the next start. Whichever it is, the other must still be one command away."""
        self.pal("plans")
        state = self.state
        if state != "mixed":
            self.pal(*(["undo"] if state == "new" else ["apply", "--yes"]))
            assert {state, self.state} == {"old", "new"}
        return state

    def _start_writing(self):
        self.reset()
        process = self.pal.start("apply", "--yes", "--json")
        assert b"write_started" in process.stdout.readline()
        return process
