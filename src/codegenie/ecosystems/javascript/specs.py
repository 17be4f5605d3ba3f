"""What stands to the right of a dependency's name, and the `overrides` that can replace it."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

SECTIONS = {
    "peerDependencies": "peer",
    "dependencies": "prod",
    "optionalDependencies": "optional",
    "devDependencies": "dev",
}


def split_name(text: str) -> tuple[str, str]:
    """Splits `@scope/name@^1` into the name and `^1`."""
    name, _, rest = text[1:].partition("@")
    return text[:1] + name, rest


def range_of(spec: str) -> str:
    """The range in a spec, without the `npm:real-name@` of an alias."""
    return (split_name(spec[4:])[1] or "*") if spec.startswith("npm:") else spec


def real_name(slot: str, spec: str) -> str:
    return split_name(spec[4:])[0] if spec.startswith("npm:") else slot


def with_range(spec: str, new: str) -> str:
    return f"npm:{split_name(spec[4:])[0]}@{new}" if spec.startswith("npm:") else new


def is_registry(spec: str) -> bool:
    """Whether a spec is a range or a dist-tag, and not git, a URL or a path."""
    return not re.search(r"[:/\\]|^\.|\.(tgz|tar|gz)$", spec)


class Override(msgspec.Struct, frozen=True):
    path: tuple[str, ...]  # below "overrides"
    value: str

    @property
    def selectors(self) -> list[tuple[str, str]]:
        """The name and range of each ancestor that the rule asks for, then of the package itself."""
        return [split_name(key) for key in self.path if key != "."]


def overrides_by_name(table: Any) -> dict[str, list[Override]]:
    """The rules for each package, those that name the most ancestors first."""
    found: dict[str, list[Override]] = {}
    for rule in sorted(overrides(table), key=lambda rule: -len(rule.selectors)):
        found.setdefault(rule.selectors[-1][0], []).append(rule)
    return found


def overrides(table: Any, path: tuple[str, ...] = ()) -> Iterator[Override]:
    for key, value in table.items() if isinstance(table, dict) else ():
        if isinstance(value, str) and value not in ("", "*") and (path or key != "."):
            yield Override((*path, key), value)
        else:
            yield from overrides(value, (*path, key))
