"""Fetches a dependency's locked commit from a public forge, with no credentials, for an install that has no network."""

import hashlib
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from codegenie.ecosystems.cache import cached_tool
from codegenie.ecosystems.model import Refused
from codegenie.sandbox.host import WITHOUT_USER_CONFIG, git, try_git
from codegenie.sandbox.job import Access

_SECONDS = 300
_URL = re.compile(
    r"(?:git\+)?(?:(?:https?|ssh|git)://)?(?:git@)?(?P<host>[\w.-]+)(?::(?P<port>\d+)/|[:/])"
    r"(?P<path>\w[\w.-]*(?:/[\w-][\w.-]*)*)/?"
)
# An empty home keeps .netrc out, and the rest keeps out helpers and prompts.
_ANONYMOUS = {
    **WITHOUT_USER_CONFIG,
    "GIT_CONFIG_PARAMETERS": "",
    "HOME": os.devnull,
    "NETRC": os.devnull,
    "GIT_ASKPASS": "",
    "SSH_ASKPASS": "",
    "GIT_ALLOW_PROTOCOL": "http:https",
}


class GitDependency(NamedTuple):
    url: str  # as the lockfile has it, in any of git's forms, without the commit
    commit: str


def fetch(dependency: GitDependency, forges: Sequence[str]) -> Path | None:
    """A bare repository that has the commit. None if no forge in the list serves it, or it is not a full commit id.

    Raises Refused if the forge does not give it.
    """
    url = _on_forge(dependency.url, forges)
    if url is None or not re.fullmatch(r"[0-9a-f]{40}", dependency.commit):
        return None

    def fill(folder: Path) -> None:
        git(folder, "init", "--quiet", "--bare", "--template=", "--initial-branch=locked", env=_ANONYMOUS)
        # The tags come too, since a build may take its version from them. Not every forge gives a commit by its id.
        tags = "+refs/tags/*:refs/tags/*"
        for wanted in (dependency.commit, "+refs/heads/*:refs/remotes/origin/*"):
            answer = try_git(folder, "fetch", "--quiet", url, wanted, tags, env=_ANONYMOUS, seconds=_SECONDS)
            if try_git(folder, "update-ref", "refs/heads/locked", dependency.commit, env=_ANONYMOUS).ok:
                return
        raise Refused(f"{url} does not give {dependency.commit[:10]} without credentials. {answer.error}".strip())

    return cached_tool(f"git-{hashlib.sha256(f'{url} {dependency.commit}'.encode()).hexdigest()[:24]}", fill)


def archive(repository: Path) -> Path:
    """The fetched commit as a .tgz with one folder at its top, as a forge would serve it."""

    def fill(folder: Path) -> None:
        target = f"--output={folder / 'package.tgz'}"
        git(repository, "archive", "--format=tgz", "--prefix=package/", target, "locked", env=_ANONYMOUS)

    return cached_tool(f"{repository.name}-archive", fill) / "package.tgz"


def served(dependencies: Iterable[GitDependency], forges: Sequence[str]) -> Access:
    """Fetches what the forges serve, and gives a job the settings with which its git finds those in our copies."""
    copies = {each.url.removeprefix("git+"): copy for each in dependencies if (copy := fetch(each, forges))}
    settings = [(f"url.{copy.as_uri()}.insteadOf", url) for url, copy in copies.items()]
    settings += [("safe.directory", str(copy)) for copy in copies.values()]
    env = {"GIT_CONFIG_COUNT": str(len(settings))} if settings else {}
    for number, (key, value) in enumerate(settings):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return Access(env=env, readable=list(copies.values()))


def _on_forge(url: str, forges: Sequence[str]) -> str | None:
    """The repository's address on the forge that has its host. Only the path is the lockfile's to choose."""
    if not (match := _URL.fullmatch(url)):
        return None
    host = match["host"].lower() + (f":{match['port']}" if match["port"] else "")
    return next((f"{forge}/{match['path']}" for forge in forges if forge.partition("://")[2].lower() == host), None)
