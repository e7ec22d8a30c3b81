"""Where the tests' folders go. Pal flushes what it stores, and in memory that costs nothing."""

import os
import shutil
import tempfile

MEMORY = "/dev/shm"
_ROOM = 4 << 30


def fits_in_memory():
    """Tests run the programs that they write, and overlays need attributes that tmpfs has only from Linux 6.6."""
    if not hasattr(os, "setxattr"):
        return False
    try:
        with tempfile.NamedTemporaryFile(dir=MEMORY) as probe:
            os.setxattr(probe.name, "user.probe", b"1")
    except OSError:
        return False
    return shutil.disk_usage(MEMORY).free >= _ROOM and not os.statvfs(MEMORY).f_flag & os.ST_NOEXEC
