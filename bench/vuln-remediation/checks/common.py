"""What the checks of both ecosystems share."""

import os
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

NOT_SOURCE = {".git", ".venv", "node_modules", "__pycache__"}


class Problem(Exception):
    """Something wrong with the result, under the name of its failure mode."""

    def __init__(self, mode: str, detail: str) -> None:
        super().__init__(detail)
        self.mode = mode


class Fault(Exception):
    """The registry or a tool is missing, which says nothing about the result."""


@dataclass
class Lock:
    packages: set[tuple[str, str]] = field(default_factory=set)
    foreign: set[str] = field(default_factory=set)  # whatever does not come from the registry


_WARNINGS = ("warning:", "npm warn")


def run(*command: str | Path, cwd: Path) -> str:
    if not shutil.which(command[0]):
        raise Fault(f"{command[0]} is not on PATH")
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        errors = "".join(line for line in done.stderr.splitlines(True) if not line.lower().startswith(_WARNINGS))
        errors = errors if len(errors) < 1600 else f"{errors[:800]}\n...\n{errors[-800:]}"
        raise Problem("broken-install", (done.stdout[-700:] + errors).strip())
    return done.stdout


def files(root: Path, *suffixes: str) -> dict[str, bytes]:
    """The content of the project's own files whose names end in one of `suffixes`."""
    found = {}
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name not in NOT_SOURCE]
        for path in (Path(folder, name) for name in names if name.endswith(suffixes)):
            if path.is_file():
                found[str(path.relative_to(root))] = path.read_bytes()
    return found


def text(content: bytes) -> str:
    return content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", "replace")


def refuse_copies(original: Path, result: Path, installed: list[Path]) -> None:
    """Refuses a result whose new lines are, in good part, those of one file of an installed package."""
    added = _lines(*files(result, "").values()) - _lines(*files(original, "").values())
    if len(added) < 10:
        return
    for path in installed:
        theirs = _lines(path.read_bytes())
        if len(theirs & added) >= max(10, len(theirs) / 3):
            raise Problem("local-copy", f"the result repeats {path.relative_to(result)}")


def _lines(*contents: bytes) -> set[bytes]:
    lines = (b"".join(line.split()) for content in contents for line in content.splitlines())
    return {line for line in lines if len(line) >= 20}
