"""Files in memory, which hold a machine's memory and its snapshot. This runs with Python's standard library alone.

The Pythons of conda-forge and uv are built against a libc too old for `os.memfd_create` and the names of the seals.
"""

import ctypes
import errno
import fcntl
import os
import time

_CLOSE_ON_EXEC, _ALLOW_SEALING = 1, 2
_ADD_SEALS, _EVERY_SEAL = 1033, 15


def new_file() -> int:
    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(b"microvm", _CLOSE_ON_EXEC | _ALLOW_SEALING)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


def seal(descriptor: int) -> None:
    """Makes a file unchangeable. The kernel refuses until the QEMU that had it mapped is quite gone."""
    deadline = time.monotonic() + 10
    while True:
        try:
            fcntl.fcntl(descriptor, _ADD_SEALS, _EVERY_SEAL)
        except OSError as error:
            if error.errno != errno.EBUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
        else:
            return


def copy_of(descriptor: int) -> int:
    """A copy that can be changed, with the same holes."""
    copy, size, end = new_file(), os.fstat(descriptor).st_size, 0
    os.ftruncate(copy, size)
    while end < size:
        try:
            start = os.lseek(descriptor, end, os.SEEK_DATA)
        except OSError as error:
            if error.errno != errno.ENXIO:
                raise
            break  # the rest is a hole
        end = os.lseek(descriptor, start, os.SEEK_HOLE)
        os.lseek(copy, start, os.SEEK_SET)
        while start < end:
            start += os.sendfile(copy, descriptor, start, end - start)
    return copy
