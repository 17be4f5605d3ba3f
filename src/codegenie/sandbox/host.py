"""Trusted tools that run on the host, outside any sandbox."""

import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from codegenie.errors import BadInput, Unavailable

# The allow-list. It is kept in one place, the ecosystems' tools included, so that all of it can be read at once.
Tool = Literal[
    "git", "bwrap", "runsc", "qemu-system-x86_64", "ssh-keygen", "cp", "find", "buildah", "docker", "unshare",
    "node", "npm", "rustc", "cargo",
]  # fmt: skip

HOW_TO_GET: dict[Tool, str] = {
    "git": "install it with `sudo apt-get install git`",
    "bwrap": "install it with `sudo apt-get install bubblewrap`",
    "runsc": "install gVisor with `sudo apt-get install runsc`",
    "qemu-system-x86_64": "install QEMU with `sudo apt-get install qemu-system-x86`",
    "ssh-keygen": "install it with `sudo apt-get install openssh-client`",
    "cp": "install it with `sudo apt-get install coreutils`",
    "find": "install it with `sudo apt-get install findutils`",
    "buildah": "install it with `sudo apt-get install buildah`",
    "docker": "install Docker, or use --builder buildah",
    "unshare": "install it with `sudo apt-get install util-linux`",
    # An ecosystem asks these for their versions and the user's settings, and gives them no code of a repository.
    "node": "install Node.js 18 or later, for example with `sudo apt-get install nodejs npm`",
    "npm": "install it with Node.js, for example with `sudo apt-get install npm`",
    "rustc": "install Rust with `rustup default stable`",
    "cargo": "install Rust with `rustup default stable`",
}

AS_ROOT = ("--map-auto", "--map-root-user")

# Set when we are started from a git hook; they would point git at another repository or index.
_GIT_LOCATORS = (
    "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX",
    "GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_DIFF_OPTS",
)  # fmt: skip
_GIT_SAFE = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false", "-c", "core.splitIndex=false")

# Filters are defined in config, so git runs none when it reads only a fresh clone's own.
WITHOUT_USER_CONFIG = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_COUNT": "0"}

_running: "set[subprocess.Popen[bytes]]" = set()
_starting = threading.Lock()
_cancelled: ContextVar[threading.Event | None] = ContextVar("cancelled", default=None)


@dataclass(frozen=True)
class ToolOutput:
    ok: bool
    data: bytes
    error: str

    @property
    def text(self) -> str:
        return os.fsdecode(self.data).removesuffix("\n")

    @property
    def records(self) -> list[str]:
        """The records of output that was asked for with `-z`."""
        return os.fsdecode(self.data).split("\0")[:-1]


def find(tool: Tool, path: str | None = None) -> Path:
    if found := shutil.which(tool, path=path):
        return Path(found).absolute()
    raise Unavailable(f"{tool} is not on PATH; {HOW_TO_GET[tool]}")


def as_root() -> list[str]:
    """What to put before a command so that it is root over this user's own ids and those in /etc/subuid."""
    return [str(find("unshare")), *AS_ROOT] if os.geteuid() else []


def ask(tool: Tool, *args: str, cwd: Path | None = None, env: Mapping[str, str] = {}, stdin: bytes = b"") -> ToolOutput:
    return _run([find(tool, env.get("PATH")), *args], cwd, env, stdin)


def ask_python(program: Path | None, *args: str, env: Mapping[str, str] = {}) -> ToolOutput:
    """Runs one of the user's Pythons, or ours. It runs in the root folder, so that it imports no project's code."""
    return _run([program or sys.executable, *args], Path(os.sep), env)


def _run(
    argv: list[Path | str], cwd: Path | None, env: Mapping[str, str], stdin: bytes = b"", seconds: float | None = None
) -> ToolOutput:
    inherited = {name: value for name, value in os.environ.items() if name not in _GIT_LOCATORS}
    pipe, cancelled = subprocess.PIPE, _cancelled.get()
    with _starting if cancelled else nullcontext():  # other threads may fork, and a child would inherit it locked
        if cancelled and cancelled.is_set():
            raise Unavailable("the job was cancelled")
        tool = subprocess.Popen(argv, cwd=cwd, env=inherited | dict(env), stdin=pipe, stdout=pipe, stderr=pipe)
        _running.add(tool)
    with tool:
        try:
            data, error = tool.communicate(stdin, seconds)
        except subprocess.TimeoutExpired:
            return ToolOutput(False, b"", f"it timed out after {seconds} s")
        finally:
            _running.discard(tool)
            _end([tool])
    return ToolOutput(tool.returncode == 0, data, error.decode(errors="replace").strip())


def start_no_tools_after(cancelled: threading.Event) -> None:
    """Makes this thread refuse to start tools once the event is set. Set it before `end_tools`, so none slips by."""
    _cancelled.set(cancelled)


def end_tools() -> None:
    """Ends the tools that other threads are waiting for."""
    with _starting:
        tools = list(_running)
    _end(tools)


def _end(tools: "list[subprocess.Popen[bytes]]") -> None:
    if any(tool.poll() is None for tool in tools):
        from codegenie.sandbox.process import end  # psutil is slow to import

        end(tools)


def try_git(
    repo: Path, *args: str, env: Mapping[str, str] = {}, stdin: bytes = b"", seconds: float | None = None
) -> ToolOutput:
    """Runs git. Never give it a folder that repository code could write to: git obeys its `.git/config`."""
    quiet = {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", "GIT_LITERAL_PATHSPECS": "1"}
    return _run([find("git"), *_GIT_SAFE, "-C", repo, *args], None, quiet | dict(env), stdin, seconds)


def git(repo: Path, *args: str, env: Mapping[str, str] = {}, stdin: bytes = b"") -> ToolOutput:
    answer = try_git(repo, *args, env=env, stdin=stdin)
    if not answer.ok:
        name = args[2] if args[0] == "-c" else args[0]
        raise BadInput(f"`git {name}` failed in {repo}; deal with what git says and run again:\n{answer.error}")
    return answer


def holds_commit(folder: Path, commit: str) -> bool:
    """Whether this very folder is a repository, and has the commit."""
    return (folder / ".git").exists() and try_git(folder, "cat-file", "-e", commit).ok
