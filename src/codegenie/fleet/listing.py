"""The repositories of a run: those in a list, and those that an organisation has on a forge."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from codegenie import config
from codegenie.errors import BadInput
from codegenie.fleet import hosts
from codegenie.redact import redact, short
from codegenie.textfile import TextFile

_URL = re.compile(r"(?i)(https?|ssh|git|file)://.+|([\w.-]+@[\w.-]+|[\w-]+(\.[\w-]+)+):(?!//).+")
_LOGIN = re.compile(r"(?i)(https?://[^/]*|\w+://[^/@]*:[^/@]*)@")


class Listed(NamedTuple):
    name: str  # as the user wrote it
    repo: str  # a URL, or a whole path
    is_url: bool

    @property
    def subject(self) -> str:
        """The same however it is spelt."""
        return self.repo.rstrip("/").removesuffix(".git") if self.is_url else self.repo


def read(file: TextFile, folder: Path) -> Iterator[Listed]:
    """A relative path starts from `folder` if it is there, and otherwise from the current one."""
    for number, line in enumerate(file.text.splitlines(), 1):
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


def discover(url: str, user: config.UserConfig, say: Callable[[str], None]) -> Iterator[Listed]:
    from codegenie.fleet.forges import open_forge

    if not (place := hosts.locate(url, user.forges)) or "/" in place[1]:
        raise BadInput(
            f"--org {short(redact(url))} is no organisation on a known forge; write it as https://HOST/NAME, "
            f"and add that host under [[forges]] in {config.home() / 'config.toml'}"
        )
    host, owner = place
    with open_forge(host, say) as forge:
        projects = forge.projects(owner)
    own = [p for p in projects if not (p.archived or p.disabled or p.fork or p.mirror or p.empty)]
    others = len(projects) - len(own)
    public = f" Only public ones are seen without a token in {host.variable}." * (not host.token)
    say(f"{owner} has {len(own)} to work on, and {others} archived, forked, mirrored or empty.{public}")
    for project in own:
        yield Listed(address := f"{host.url}/{project.full_name}.git", address, True)


def once(listed: Iterable[Listed]) -> list[Listed]:
    found: dict[str, Listed] = {}
    for each in listed:
        found.setdefault(each.subject, each)
    return list(found.values())
