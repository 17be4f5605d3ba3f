"""The limits on a release's age that the project and the user have set for their package manager."""

import json
import os
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any

import platformdirs

from codegenie.ecosystems.javascript import semver, specs
from codegenie.ecosystems.javascript.rush import layout as rush
from codegenie.ecosystems.javascript.settings import NpmSettings, npmrc_entries
from codegenie.ecosystems.model import Pin
from codegenie.ecosystems.project import AgeLimit, WorkArea
from codegenie.ecosystems.web import parse_time
from codegenie.errors import BadInput
from codegenie.sandbox.scratch import read_left_behind
from codegenie.text import jsontext, nested, textfile, tomltext, yamltext

# For each manager: the setting, its unit, and the setting that lists exempt packages.
_SETTINGS = {
    "npm": ("min-release-age", "d", "min-release-age-exclude"),
    "pnpm": ("minimumReleaseAge", "m", "minimumReleaseAgeExclude"),
    "yarn": ("npmMinimalAgeGate", "m", "npmPreapprovedPackages"),
    "bun": ("minimumReleaseAge", "s", "minimumReleaseAgeExcludes"),
}
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_LONGEST = timedelta(days=36500)

Table = dict[str, Any]


def limits(area: WorkArea, manager: str, settings: NpmSettings, folder: str) -> list[AgeLimit]:
    """Every limit that is set. All apply, so a repository can only lengthen the wait that the user has chosen."""
    own, users = list(_project_settings(area, manager, folder)), list(_user_settings(manager, settings))
    exempt_by_user = _exemptions(manager, users)
    exempt_by_either = exempt_by_user + _exemptions(manager, own)
    found = [limit for each in own for limit in _limits_in(*each, manager, exempt_by_either, area.now)]
    return found + [limit for each in users for limit in _limits_in(*each, manager, exempt_by_user, area.now)]


def _exemptions(manager: str, tables: Sequence[tuple[str, Table]]) -> list[str]:
    texts = (text for _, table in tables for text in nested.texts(table, _setting_key(_SETTINGS[manager][2])))
    return [pattern for text in texts for pattern in text.split(",")]


def _limits_in(origin: str, table: Table, manager: str, exempt: list[str], now: datetime) -> Iterator[AgeLimit]:
    key, unit, _ = _SETTINGS[manager]

    def limit(wait: str, patterns: list[str]) -> AgeLimit:
        setting = f"{key} in {origin}"
        return AgeLimit(_cutoff(now, wait, unit, setting), setting, partial(_matches, exempt + patterns))

    # Under yarn, a scope may have a limit of its own in place of the general one.
    scopes = nested.table(table, "npmscopes").items()
    scoped = {f"@{name}/*": wait for name, scope in scopes if (wait := nested.text(scope, key))}
    yield from (limit(wait, [f"!{scope}"]) for scope, wait in scoped.items())
    yield from (limit(wait, list(scoped)) for wait in nested.texts(table, _setting_key(key))[-1:])
    for text in nested.texts(table, "before")[-1:] if manager == "npm" else ():
        if before := parse_time(text):
            yield AgeLimit(before, f"`before` in {origin}", partial(_matches, exempt))
        elif text != "null":
            raise BadInput(f"`before` in {origin} is {text!r}; write it as YYYY-MM-DD")


def _project_settings(area: WorkArea, manager: str, folder: str) -> Iterator[tuple[str, Table]]:
    place = Path(area.place(folder))
    names = {
        "npm": [".npmrc"],
        "pnpm": [".npmrc", "pnpm-workspace.yaml", f"{rush.CONFIG}/.npmrc", rush.PNPM_CONFIG],
        "yarn": [".yarnrc.yml"],
        "bun": ["bunfig.toml"],
    }[manager]
    for above in (place, *place.parents) if manager == "yarn" else (place,):
        for name in names:
            path = Path(os.path.realpath(area.checkout / above / name))
            if path.is_relative_to(area.checkout) and (data := read_left_behind(path, textfile.MAX_BYTES)):
                shown = posixpath.relpath(above / name, area.prefix or ".")
                yield shown, _parse(shown, data, area.grants.env)


def _user_settings(manager: str, settings: NpmSettings) -> Iterator[tuple[str, Table]]:
    pnpm = platformdirs.user_config_path("pnpm")
    paths, prefixes = {
        "npm": (settings.files, ["npm_config_"]),
        "pnpm": ((*settings.files, pnpm / "rc", pnpm / "config.yaml"), ["npm_config_", "pnpm_config_"]),
        "yarn": ((Path.home() / ".yarnrc.yml",), ["yarn_"]),
        "bun": ((Path.home() / ".bunfig.toml", platformdirs.user_config_path() / ".bunfig.toml"), []),
    }[manager]
    for path in filter(Path.is_file, paths):
        yield str(path), _parse(str(path), textfile.read_bytes(path, str(path)), os.environ)
    variables = [(name.lower(), value) for name, value in os.environ.items()]
    from_env = {_setting_key(k.removeprefix(p)): v for p in prefixes for k, v in variables if k.startswith(p)}
    yield "your environment", from_env


def _parse(name: str, data: bytes, variables: Mapping[str, str]) -> Table:
    if name.endswith((".yaml", ".yml")):
        return {_setting_key(key): value for key, value in yamltext.load(textfile.decode(name, data)).items()}
    if name.endswith(".json"):  # later releases of Rush put the unit in the setting's name
        options = jsontext.load_with_comments(textfile.decode(name, data)).items()
        texts = {key: value if isinstance(value, list) else json.dumps(value) for key, value in options}
        return {_setting_key(key.removesuffix("Minutes")): value for key, value in texts.items()}
    if name.endswith(".toml"):
        install = nested.table(tomltext.load(textfile.decode(name, data)), "install")
        return {_setting_key(key): value if isinstance(value, list) else str(value) for key, value in install.items()}
    table: Table = {}
    for key, value in npmrc_entries(name, data, variables):
        table.setdefault(_setting_key(key), []).append(value)
    return table


def _setting_key(key: str) -> str:
    """One spelling for a setting, which is in camel case or has dashes or underscores, by where it stands."""
    return re.sub(r"[^a-z]", "", key.lower())


def _cutoff(now: datetime, text: str, unit: str, setting: str) -> datetime:
    text = re.sub(r"\$\{\w+:?-([^}]*)\}", r"\1", text).strip()
    wait = re.fullmatch(r"(\d*\.?\d+)\s*(ms|[smhdw])?", "0" if text in ("null", "false") else text)
    if wait is None:
        raise BadInput(f"{setting} is {text!r}, which is not a length of time; correct it")
    return now - timedelta(seconds=min(float(wait[1]) * _SECONDS[wait[2] or unit], _LONGEST.total_seconds()))


def _matches(patterns: Sequence[str], pin: Pin) -> bool:
    """Whether a pattern covers a pin. It is a name with wildcards and perhaps `@RANGE`, and `!` negates it."""
    for pattern in map(str.strip, patterns):
        name, spec = specs.split_name(pattern.removeprefix("!"))
        in_range = not spec or semver.satisfies(pin.version, spec.removeprefix("npm:"))
        if (fnmatchcase(pin.name, name) and in_range) != pattern.startswith("!"):
            return True
    return False
