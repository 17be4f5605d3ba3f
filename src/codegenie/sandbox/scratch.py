"""A private temporary folder that is removed however the program ends."""

import os
import shutil
import stat
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from codegenie.errors import BadInput
from codegenie.sandbox import host

# A job that ran as root may have left files of its other users.
_REMOVE = f'chmod -R u+rwx "$1"; rm -rf "$1" || unshare {" ".join(host.AS_ROOT)} rm -rf "$1"'
MARK = "CODEGENIE_SCRATCH"
# A bubblewrap that dies in its first moments leaves a child that waits for it for ever.
_KILL = f'kill -9 $(grep -lsxzF "{MARK}=$1" /proc/[0-9]*/environ | cut -d/ -f3)'
# Waits for our end of its pipe to close. With no line before that, we were killed outright.
_JANITOR = f"read -r _ || {{ {_KILL}; sleep 0.2; {_KILL}; }}; for try in 1 2 3; do {_REMOVE} && break; sleep 1; done"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    folder = Path(tempfile.mkdtemp(prefix="codegenie-")).resolve()
    with subprocess.Popen(
        ["/bin/sh", "-c", _JANITOR, "codegenie-janitor", folder],
        cwd="/",
        env={"PATH": os.environ.get("PATH", "") + os.pathsep + os.defpath},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as janitor:
        try:
            yield folder
        finally:
            janitor.communicate(b"\n")


def marked(scratch: Path) -> dict[str, str]:
    """The environment of a process that the folder's janitor is to kill, if we are killed."""
    return {MARK: str(scratch)}


def remove(folder: Path) -> None:
    """Removes a folder, even one too deep for Python, or with parts that tests or overlayfs made unreadable."""
    try:
        shutil.rmtree(folder)
    except (RecursionError, OSError):
        subprocess.run(["/bin/sh", "-c", _REMOVE, "sh", folder], cwd="/", capture_output=True, check=False)
        if os.path.lexists(folder):
            raise


def read_left_behind(path: Path, limit: int) -> bytes | None:
    """A file that sandboxed code wrote, unless it is missing or was swapped for a link, pipe or device."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError:
        return None
    try:
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            return None
        with os.fdopen(descriptor, "rb", closefd=False) as file:
            return file.read(limit)
    finally:
        os.close(descriptor)


def put(root: Path, name: str, data: bytes) -> None:
    """Writes a file in a tree that sandboxed code may have filled with links."""
    path = root / name
    if not path.parent.resolve().is_relative_to(root.resolve()):
        raise BadInput(f"the folder of {name} links to a place outside the repository; replace the link with a folder")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.write_bytes(data)


@contextmanager
def replaced(root: Path, files: Mapping[str, bytes]) -> Iterator[None]:
    """Gives plain files in a sandbox's tree other contents, inside a `with` block. They keep their modes."""
    kept = {name: data for name in files if (data := read_left_behind(root / name, 1 << 30)) is not None}
    modes = {name: stat.S_IMODE((root / name).lstat().st_mode) for name in kept}

    def write(contents: Mapping[str, bytes]) -> None:
        for name, data in contents.items():
            put(root, name, data)
            (root / name).chmod(modes.get(name, 0o644))

    try:
        write(files)
        yield
    finally:
        write(kept)
