"""The repositories of a run: those in a list, and those that an organisation has on a forge."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import msgspec

from codegenie import config
from codegenie.errors import BadInput
from codegenie.forges import hosts
from codegenie.secrets.redact import redact, short
from codegenie.text.textfile import TextFile

_URL = re.compile(r"(?i)(https?|ssh|git|file)://.+|([\w.-]+@[\w.-]+|[\w-]+(\.[\w-]+)+):(?!//).+")
_LOGIN = re.compile(r"(?i)(https?://[^/]*|\w+://[^/@]*:[^/@]*)@")


class ListedRepo(NamedTuple):
    name: str  # as the user wrote it
    repo: str  # a URL, or a whole path
    is_url: bool

    @property
    def subject(self) -> str:
        """The repository's key in the ledger, however it is spelt. On a disk, `app` and `app.git` may be two."""
        if not self.is_url:
            return self.repo
        whole = self.repo.rstrip("/")
        stem = whole.removesuffix(".git")
        path = unquote(stem.removeprefix("file://")) if stem.startswith("file://") else stem
        return whole if path.startswith("/") and os.path.lexists(path) else stem


class PassedOver(msgspec.Struct, frozen=True):
    repo: str
    reason: str


class Listing(msgspec.Struct, frozen=True):
    repos: list[ListedRepo]
    passed_over: list[PassedOver] = []
    hidden: int = 0  # the repositories that a forge counts and does not show to the token
    warnings: list[str] = []
    is_partial: bool = False  # it is known to lack repositories, for want of a token or its rights
    unlisted: dict[str, str | None] = {}  # each organisation, with why it is known to lack some, if it is


def read(file: TextFile, folder: Path) -> Iterator[ListedRepo]:
    """Reads a list of repositories. A relative path starts from `folder` if it is there, or else the current one."""
    for number, line in enumerate(file.readable.splitlines(), 1):
        name = re.sub(r"(^|\s)#(\s.*|$)|^\s*#.*", "", line).strip()
        if name.startswith(("'", '"')) and name.endswith(name[0]):
            name = name[1:-1]
        if _LOGIN.match(name) or redact(name) != name:
            raise BadInput(
                f"{file.name}:{number} holds a login, a secret or a control code; take that out. "
                "A token belongs in its forge's variable (docs/forges.md)"
            )
        if _URL.fullmatch(name):
            yield ListedRepo(name, name, True)
        elif name:
            given = Path(os.path.expanduser(name))  # noqa: PTH111 (never raises)
            given = folder / given if os.path.lexists(folder / given) else given
            path = next((p for p in (Path(os.path.realpath(given)), given.absolute()) if str(p).isprintable()), given)
            is_bare = os.path.isfile(path / "HEAD") and os.path.isdir(path / "objects")  # noqa: PTH112, PTH113 (likewise)
            yield ListedRepo(name, str(path), is_bare)


def collect(
    listed: Iterable[ListedRepo], organisations: Iterable[str], user: config.UserConfig, say: Callable[[str], None]
) -> Listing:
    parts = [Listing(list(listed)), *(_discover(url, user, say) for url in dict.fromkeys(organisations))]
    repos: dict[str, ListedRepo] = {}
    for repo in (repo for part in parts for repo in part.repos):
        repos.setdefault(repo.subject, repo)
    passed_over = [each for part in parts for each in part.passed_over if each.repo.removesuffix(".git") not in repos]
    warnings = [warning for part in parts for warning in part.warnings]
    hidden, is_partial = sum(part.hidden for part in parts), any(part.is_partial for part in parts)
    unlisted = {name: reason for part in parts for name, reason in part.unlisted.items()}
    return Listing(list(repos.values()), passed_over, hidden, warnings, is_partial, unlisted)


def _discover(url: str, user: config.UserConfig, say: Callable[[str], None]) -> Listing:
    from codegenie.forges.supported import open_forge

    if not (place := hosts.locate(url, user.forges)) or ("/" in place[1] and not place[0].nests_groups):
        raise BadInput(
            f"--org {short(redact(url))} is no organisation on a known forge; write it as https://HOST/NAME, "
            f"and add that host under [[forges]] in {config.home() / 'config.toml'}"
        )
    host, owner = place
    with open_forge(host, say) as forge:
        owned = forge.owned_by(owner)
    say(f"{owner} has {len(owned.projects):,} that can be seen")
    repos, passed_over, warnings = [], [], []
    for project in owned.projects:
        address = f"{host.url}/{project.full_name}.git"
        if reason := project.why_passed_over:
            passed_over.append(PassedOver(address, reason))
        else:
            repos.append(ListedRepo(address, address, True))
    if not host.token:
        warnings.append(f"Only the public repositories of {owner} are listed; put a token in {host.variable}.")
    elif owned.hidden is None:
        warnings.append(
            f"Private repositories of {owner} are listed only if the token in {host.variable} may read them."
        )
    elif owned.hidden:
        warnings.append(
            f"The token in {host.variable} may not read {owned.hidden:,} of the private repositories of {owner}, "
            "so they were not checked; give it access to them."
        )
    is_partial = bool(owned.hidden or not host.token)
    unlisted = {f"{host.url}/{owner.lower()}": warnings[-1] if is_partial else None}
    return Listing(repos, passed_over, owned.hidden or 0, warnings, is_partial, unlisted)
