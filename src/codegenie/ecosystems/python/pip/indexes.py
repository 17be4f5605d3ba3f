"""The indexes that pip would use for some requirements files: the user's, changed by the files' own options."""

import posixpath
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from codegenie.ecosystems.python.pip.lines import Requirements
from codegenie.ecosystems.python.settings import PipSettings, is_public, is_remote
from codegenie.errors import BadInput
from codegenie.sandbox.network import without_login
from codegenie.secrets.redact import remember_secret

_VARIABLE = re.compile(r"\$\{([A-Z0-9_]+)\}")  # the only form that pip expands
_OPTIONS = ("--index-url", "--extra-index-url", "--find-links", "--no-index")


class IndexOption(NamedTuple):
    file: str
    name: str
    value: str


class IndexPlaces(NamedTuple):
    settings: PipSettings  # with any logins that the files hold
    indexes: list[str]
    links: list[str]


def options(parsed: Mapping[str, Requirements], root: Path, env: Mapping[str, str]) -> list[IndexOption]:
    """The files' index options, with `env` filled in and folders as whole paths. `root` is where the files lie.

    Those that give way to the user's index are left out.
    """
    found = []
    for path, file in parsed.items():
        for name in _OPTIONS:
            for written in file.options(name):
                if gives_way(file, name, written):
                    continue
                value = filled(written, env)
                if name != "--no-index" and not is_remote(value) and not value.startswith("file:"):
                    value = str(root / posixpath.dirname(path) / value)
                found.append(IndexOption(path, name, value))
    return found


def gives_way(file: Requirements, option: str | None, url: str) -> bool:
    """Whether an option names the default index, for which the user's stands in.

    Beside another `--index-url` it stays, since pip then forgets the user's.
    """
    is_default = option in ("--index-url", "--extra-index-url") and is_public(url)
    return is_default and all(map(is_public, file.options("--index-url")))


def filled(text: str, env: Mapping[str, str]) -> str:
    return _VARIABLE.sub(lambda variable: _noted(env.get(variable[1])) or variable[0], text)


def _noted(value: str | None) -> str | None:
    """Passes on a variable's value, noting a likely token as a secret. Some indexes take one as a folder of the URL."""
    if value and re.fullmatch(r"(?=.*[\dA-Z])[\w=+-]{8,}", value):
        remember_secret(value)
    return value


def places(own: list[IndexOption], settings: PipSettings) -> IndexPlaces:
    def named(name: str) -> list[str]:
        return [without_login(option.value) for option in own if option.name == name]

    for option in own:
        if unset := _VARIABLE.search(without_login(option.value)):
            raise BadInput(f"{option.file} uses {unset[0]} in its {option.name}; give it with --env {unset[1]}")
        # A login whose variable is not given gives way to the user's own, if there is one.
        unset = _VARIABLE.search(option.value)
        if unset and is_remote(option.value) and not settings.login_for(without_login(option.value)):
            raise BadInput(f"{option.file} uses {unset[0]} in the login of an index; give it with --env {unset[1]}")
    settings = settings.with_logins_in(option.value for option in own if not _VARIABLE.search(option.value))
    indexes = [*(named("--index-url")[-1:] or settings.indexes), *named("--extra-index-url")]
    return IndexPlaces(settings, [] if named("--no-index") else indexes, [*settings.links, *named("--find-links")])
