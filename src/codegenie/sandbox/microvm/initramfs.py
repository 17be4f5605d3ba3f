"""Writes a machine's first files to standard output: this Python, with what the guest needs of it.

It runs in a Python of its own, with the standard library alone, so that all that is loaded there is needed.
"""

import ctypes
import marshal
import os
import stat
import sys
from collections.abc import Iterator
from importlib.machinery import ExtensionFileLoader, SourceFileLoader
from importlib.util import MAGIC_NUMBER

from codegenie.sandbox.microvm import guest

_LOADER = "/lib64/ld-linux-x86-64.so.2"
_HOME = "/python"
# The kernel gives its first process each NAME=VALUE as a variable, and what follows `--` as arguments.
KERNEL_ARGUMENTS = (
    f"rdinit={_HOME}/bin/python LD_LIBRARY_PATH={_HOME}/lib LD_ORIGIN_PATH={_HOME}/bin PYTHONHOME={_HOME} "
    f"PYTHONPATH={_HOME}/modules PYTHONUTF8=1 -- -S -B /start"
)


class _Loaded(ctypes.Structure):
    _fields_ = (("address", ctypes.c_void_p), ("name", ctypes.c_char_p))


def _libraries() -> list[str]:
    """The shared objects in this process, by the names under which the loader found them."""
    names = []

    def note(loaded: "ctypes._Pointer[_Loaded]", size: int, data: int) -> int:
        names.append(os.fsdecode(loaded.contents.name))
        return 0

    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(_Loaded), ctypes.c_size_t, ctypes.c_void_p)
    ctypes.CDLL(None).dl_iterate_phdr(callback(note), None)
    return [name for name in names if name.startswith("/")]


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def _files(kernel_modules: list[str]) -> Iterator[tuple[str, bytes]]:
    yield "/start", f"from {guest.__name__} import main; main()".encode()
    yield _LOADER, _read(_LOADER)
    yield f"{_HOME}/bin/python", _read(sys.executable)
    libraries = set(_libraries())
    for name, module in list(sys.modules.items()):
        loader, place = getattr(module, "__loader__", None), f"{_HOME}/modules/{name.replace('.', '/')}"
        if isinstance(loader, ExtensionFileLoader):
            libraries.discard(loader.path)
            yield f"{place}.so", _read(loader.path)
        elif isinstance(loader, SourceFileLoader) and loader.name == name:
            ending = "/__init__.pyc" if loader.is_package(name) else ".pyc"
            yield place + ending, MAGIC_NUMBER + bytes(12) + marshal.dumps(loader.get_code(name))
    for folder, paths in ((f"{_HOME}/lib", sorted(libraries)), (guest.MODULES, kernel_modules)):
        yield from ((f"{folder}/{os.path.basename(path)}", _read(path)) for path in paths)


def _entry(path: str, mode: int, data: bytes = b"") -> bytes:
    """One member of an archive in cpio's "newc" format."""
    name = os.fsencode(path.lstrip("/")) + b"\0"
    head = b"070701" + b"%08x" * 13 % (0, mode, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name), 0) + name
    return head + bytes(-len(head) % 4) + data + bytes(-len(data) % 4)


def main() -> None:
    files = dict(_files(sys.argv[1:]))
    folders = {path[:end] for path in (*files, f"{guest.MODULES}/") for end in range(1, len(path)) if path[end] == "/"}
    write = sys.stdout.buffer.write
    for folder in sorted(folders):
        write(_entry(folder, stat.S_IFDIR | 0o755))
    for path, data in files.items():
        write(_entry(path, stat.S_IFREG | 0o755, data))
    write(_entry("TRAILER!!!", 0))
