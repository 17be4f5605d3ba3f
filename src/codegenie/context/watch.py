"""Keeps a Context current in a process that lives long, without running git for each question."""

import os
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from codegenie import config
from codegenie.advisories.index import index_path
from codegenie.context.facts import Context, FileStamp, file_stamp
from codegenie.gather.externals import ask_git, signatures_below
from codegenie.gather.snapshot import is_recent
from codegenie.repo.files import NOT_OWN_FOLDERS


class Watch:
    """Notices changes by file times: an edit changes the file's, and a new or removed file changes its folder's."""

    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        self._context: Context | None = None
        self._places: list[str] = []
        self._state: object = None

    def context(self) -> Context:
        if (
            self._context is None
            or self._state != self._current_state(self._context)
            or any(file_stamp(place) != earlier for place, earlier in self._context.consulted.items())
        ):
            self._context, started = None, time.time_ns()
            context = Context(self._root)
            self._places = list(dict.fromkeys(_places(context)))
            stamps, rest = self._current_state(context)
            # What changed while the repository was being listed may have been missed, so the next call looks again.
            settled = not any(each and is_recent(each[0], started) for each in stamps)
            self._context, self._state = context, (stamps, rest) if settled and rest == _user_state(context) else None
        return self._context

    def _current_state(self, context: Context) -> tuple[list[FileStamp], object]:
        home, sources = config.home(), context.gathering.user.gather.docs
        places = (home / "rules", home / "conventions", *(source.place for source in sources))
        return list(map(file_stamp, self._places)), (datetime.now(UTC).date(), *map(signatures_below, places))


def _user_state(context: Context) -> object:
    taken = context.gathering.externals
    return taken.today, taken.user_rules, taken.user_conventions, *(signatures for _, signatures in taken.docs)


def _places(context: Context) -> Iterator[str]:
    root, snapshot = context.root, context.gathering.snapshot
    yield from map(snapshot.place_of, snapshot.statuses)
    yield from map(str, (config.home() / "config.toml", index_path(), *context.gathering.output.kept.values()))
    folders = list(_folders(root, {path.rpartition("/")[0] for path in snapshot.statuses}))
    yield from folders
    for folder in folders:
        if folder == str(root) or os.path.lexists(f"{folder}/.git"):
            yield from _git_files(Path(folder))
        if os.path.lexists(ignores := f"{folder}/.gitignore"):  # it may be ignored or excluded itself
            yield ignores


def _folders(root: Path, used: set[str]) -> Iterator[str]:
    """Every folder, empty ones too. Of one that git ignores only the top counts, where a coverage report may appear."""
    ignored = ask_git(root, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory").split("\0")
    # Git also names a folder that is not itself ignored, if all that it holds is.
    named = "\0".join(name for name in ignored if name.endswith("/") and not name.startswith(".codegenie/"))
    closed = set(ask_git(root, "check-ignore", "-z", "--stdin", stdin=named).split("\0"))
    for parent, names, _ in os.walk(root):
        yield parent
        own = os.path.relpath(parent, root)
        is_installed = own.rpartition("/")[2] in NOT_OWN_FOLDERS and not any(each.startswith(own) for each in used)
        names[:] = [] if is_installed or f"{own}/" in closed else [name for name in names if name != ".git"]


def _git_files(repository: Path) -> Iterator[str]:
    """Git's files that change with a commit, a checkout or a new rule of what to ignore."""
    branch = ask_git(repository, "symbolic-ref", "--quiet", "HEAD") or "HEAD"
    names = ("HEAD", "index", "config", "packed-refs", "reftable", "info/exclude", branch)
    found = ask_git(repository, "rev-parse", *(word for name in names for word in ("--git-path", name)))
    yield from (str(repository / place) for place in found.splitlines())
    settings = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "git"
    yield ask_git(repository, "config", "--path", "core.excludesFile") or str(settings / "ignore")
    yield from (os.environ.get("GIT_CONFIG_GLOBAL") or str(Path.home() / ".gitconfig"), str(settings / "config"))
