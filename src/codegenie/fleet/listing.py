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
from codegenie.fleet import hosts
from codegenie.secrets.redact import redact, short
from codegenie.text.textfile import TextFile

_URL = re.compile(r"(?i)(https?|ssh|git|file)://.+|([\w.-]+@[\w.-]+|[\w-]+(\.[\w-]+)+):(?!//).+")
_LOGIN = re.compile(r"(?i)(https?://[^/]*|\w+://[^/@]*:[^/@]*)@")


class Listed(NamedTuple):
    name: str  # as the user wrote it
    repo: str  # a URL, or a whole path
    is_url: bool

    @property
    def subject(self) -> str:
        """The same however it is spelt. On a disk, `app` and `app.git` may be two repositories."""
        if not self.is_url:
            return self.repo
        whole = self.repo.rstrip("/")
        stem = whole.removesuffix(".git")
        path = unquote(stem.removeprefix("file://")) if stem.startswith("file://") else stem
        return whole if path.startswith("/") and os.path.lexists(path) else stem


class PassedOver(msgspec.Struct, frozen=True):
    repo: str
    reason: str


class Listing(msgspec.Struct):
    repos: list[Listed]
    passed_over: list[PassedOver] = []
    hidden: int = 0  # the repositories that a forge counts and does not show to the token
    warnings: list[str] = []


def read(file: TextFile, folder: Path) -> Iterator[Listed]:
    """A relative path starts from `folder` if it is there, and otherwise from the current one."""
    for number, line in enumerate(file.readable.splitlines(), 1):
        name = re.sub(r"(^|\s)#(\s.*|$)|^\s*#.*", "", line).strip()
        name = name[1:-1] if name[:1] in ("'", '"') and name.endswith(name[0]) else name
        if _LOGIN.match(name) or redact(name) != name:
            raise BadInput(
                f"{file.name}:{number} holds a login, a secret or a control code; take that out. "
                "A token belongs in its forge's variable (docs/fleet.md)"
            )
        if _URL.fullmatch(name):
            yield Listed(name, name, True)
        elif name:
            given = Path(os.path.expanduser(name))  # noqa: PTH111 (never raises)
            given = folder / given if os.path.lexists(folder / given) else given
            path = next((p for p in (Path(os.path.realpath(given)), given.absolute()) if str(p).isprintable()), given)
            is_bare = os.path.isfile(path / "HEAD") and os.path.isdir(path / "objects")  # noqa: PTH112, PTH113 (likewise)
            yield Listed(name, str(path), is_bare)


def collect(
    listed: Iterable[Listed], organisations: Iterable[str], user: config.UserConfig, say: Callable[[str], None]
) -> Listing:
    listing = Listing(list(listed))
    for url in dict.fromkeys(organisations):
        _discover(url, user, say, listing)
    listing.repos = once(listing.repos)
    chosen = {each.subject for each in listing.repos}
    listing.passed_over = [each for each in listing.passed_over if each.repo.removesuffix(".git") not in chosen]
    return listing


def _discover(url: str, user: config.UserConfig, say: Callable[[str], None], listing: Listing) -> None:
    from codegenie.fleet.forges import open_forge

    if not (place := hosts.locate(url, user.forges)) or "/" in place[1]:
        raise BadInput(
            f"--org {short(redact(url))} is no organisation on a known forge; write it as https://HOST/NAME, "
            f"and add that host under [[forges]] in {config.home() / 'config.toml'}"
        )
    host, owner = place
    with open_forge(host, say) as forge:
        owned = forge.owned_by(owner)
    say(f"{owner} has {len(owned.projects):,} that can be seen")
    for project in owned.projects:
        address = f"{host.url}/{project.full_name}.git"
        if reason := project.why_passed_over:
            listing.passed_over.append(PassedOver(address, reason))
        else:
            listing.repos.append(Listed(address, address, True))
    if not host.token:
        listing.warnings.append(f"Only the public repositories of {owner} are listed; put a token in {host.variable}.")
    elif owned.hidden is None:
        listing.warnings.append(
            f"Private repositories of {owner} are listed only if the token in {host.variable} may read them."
        )
    elif owned.hidden:
        listing.hidden += owned.hidden
        listing.warnings.append(
            f"The token in {host.variable} may not read {owned.hidden:,} of the private repositories of {owner}, "
            "so they were not checked; give it access to them."
        )


def once(listed: Iterable[Listed]) -> list[Listed]:
    found: dict[str, Listed] = {}
    for each in listed:
        found.setdefault(each.subject, each)
    return list(found.values())
