"""Reads a Compose project's services, with their variables interpolated as Compose does."""

import posixpath
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from codegenie.ecosystems.commands import Setting, resolved
from codegenie.environment import shell
from codegenie.environment.ci.job import Container, load, settings, values
from codegenie.environment.variables import example_in, read_dotenv
from codegenie.repo.files import Files
from codegenie.text import nested

_STEMS = ("compose", "docker-compose")


@dataclass(frozen=True)
class ComposeService:
    container: Container
    variables: dict[str, Setting]
    needs: Sequence[str]
    context: str | None  # the folder that its image is built from
    optional: bool  # it starts only if it is named


def files_in(files: Files, folder: str, variant: str = "") -> list[str]:
    """A folder's Compose file and its override, or else its file for a variant such as `test`."""
    endings = [f"{mark}{variant}" for mark in ".-"] if variant else ["", ".override"]
    names = (f"{stem}{ending}.{suffix}" for ending in endings for stem in _STEMS for suffix in ("yaml", "yml"))
    return [path for name in names if files.is_plain(path := posixpath.join(folder, name))]


def read(files: Files, paths: Sequence[str], outer: Mapping[str, str]) -> dict[str, ComposeService]:
    """The services of these files, of which a later one outranks an earlier. Raises BadInput."""
    folder = posixpath.dirname(paths[0]) if paths else ""
    known = values(_env_file(files, posixpath.join(folder, ".env"))) | dict(outer)
    parts: dict[str, list[tuple[str, int, dict[str, Any]]]] = {}
    for path in paths:
        for name, body in nested.table(load(files, path), "services").items():
            parts.setdefault(str(name), []).append((path, nested.line(name), nested.table(body)))
    return {name: _service(files, folder, name, found, known) for name, found in parts.items()}


def started(services: Mapping[str, ComposeService], names: Iterable[str]) -> Iterator[ComposeService]:
    """The named services and those that they depend on. With no names, all that start by default."""
    wanted = [name for name in names if name in services] or [n for n, each in services.items() if not each.optional]
    for name in wanted:
        wanted += [need for need in services[name].needs if need in services and need not in wanted]
        yield services[name]


def _env_file(files: Files, path: str) -> dict[str, Setting]:
    """A `.env` that is not committed is made from its example."""
    spelled = (f"{path}.example", f"{path}.sample", example_in(files, posixpath.dirname(path)))
    return read_dotenv(files, next((each for each in (path, *spelled) if each and files.is_plain(each)), ""))


def _service(
    files: Files, folder: str, name: str, parts: list[tuple[str, int, dict[str, Any]]], known: dict[str, str]
) -> ComposeService:
    def text(value: str) -> str:
        return shell.interpolate(value, known)

    merged: dict[str, Any] = {}
    from_files: dict[str, Setting] = {}
    variables: dict[str, Setting] = {}
    ports: list[str] = []
    needs: list[str] = []
    for path, _, body in parts:
        merged |= body
        for entry in nested.array(body, "env_file") or nested.texts(body, "env_file"):
            from_files |= _env_file(files, resolved(folder, text(nested.text(entry) or nested.text(entry, "path"))))
        passed = [each for each in nested.texts(body, "environment") if each in known]
        variables |= {str(each): Setting(known[each], path, nested.line(each)) for each in passed}
        for key, setting in settings(body.get("environment"), path).items():
            variables[key] = setting._replace(value=text(setting.value))
        for port in nested.array(body, "ports"):
            ports.insert(
                0, text(nested.text(port) or f"{nested.text(port, 'published')}:{nested.text(port, 'target')}")
            )
        needs += [*nested.texts(body, "depends_on"), *nested.table(body, "depends_on"), *nested.texts(body, "links")]
    variables = from_files | variables
    aliases = [
        alias for network in nested.table(merged, "networks").values() for alias in nested.texts(network, "aliases")
    ]
    hosts = [name, *map(text, [*nested.texts(merged, "container_name"), *nested.texts(merged, "hostname"), *aliases])]
    words = nested.array(merged, "command")
    command = text(shlex.join(nested.texts(words)) if words else nested.text(merged, "command"))
    path, line, _ = next((part for part in reversed(parts) if "image" in part[2]), parts[0])
    context = text(nested.text(merged, "build") or nested.text(merged, "build", "context"))
    return ComposeService(
        Container(text(nested.text(merged, "image")), path, line, hosts, values(variables), ports, command),
        variables,
        [need.partition(":")[0] for need in needs],
        resolved(folder, context) if "build" in merged else None,
        "profiles" in merged,
    )
