"""What a Cargo.toml declares, with the line of each entry."""

import re

from codegenie.ecosystems.cargo.manifests import entries, package_of
from codegenie.ecosystems.declared import Command, Manifest, Requirement
from codegenie.text import nested, tomltext
from codegenie.text.textfile import TextFile

_PART = r"""[\w-]+|"[^"\n]*"|'[^'\n]*'"""
_KEYS = re.compile(rf"[ \t]*(\[*)[ \t]*((?:{_PART})(?:[ \t]*\.[ \t]*(?:{_PART}))*)[ \t]*[\]=]")


def read(path: str, file: TextFile) -> Manifest:
    value, lines = tomltext.load(file), _lines(file.text)
    package = package_of(value)

    def own(key: str) -> tuple[str, int]:
        """A field of the package, or the one that this workspace hands to its members."""
        keys = ("package", key) if nested.text(package, key) else ("workspace", "package", key)
        return nested.text(package, key) or nested.text(value, *keys), lines.get(keys, 1)

    requires = []
    for keys, kind, entry in entries(value):
        inherits = nested.at(entry, "workspace") is True
        given = nested.at(value, "workspace", "dependencies", keys[-1]) if inherits else entry
        origin = next((f"{key}:{nested.text(given, key)}" for key in ("path", "git") if nested.text(given, key)), "")
        spec = nested.text(given) or origin or nested.text(given, "version") or ("workspace" if inherits else "*")
        requires.append(Requirement(nested.text(given, "package") or keys[-1], spec, kind, lines.get(keys, 1)))
    floor, line = own("rust-version")
    programs = ((nested.text(each, "name"), nested.text(each, "path")) for each in nested.array(value, "bin"))
    excluded = (f"!{each}" for each in nested.texts(value, "workspace", "exclude"))
    return Manifest(
        path,
        "crates.io",
        nested.text(package, "name") or None,
        own("version")[0] or None,
        private=package.get("publish") in (False, []),
        engines=(Command("rust", f">={floor}", line),) if floor else (),
        programs=tuple(Command(name, source, lines.get(("bin",), 1)) for name, source in programs if name),
        requires=tuple(requires),
        workspaces=(*nested.texts(value, "workspace", "members"), *excluded),
        workspaces_line=lines.get(("workspace", "members"), 1),
    )


def _lines(text: str) -> dict[tuple[str, ...], int]:
    """The first line of each table and key."""
    found: dict[tuple[str, ...], int] = {}
    table: tuple[str, ...] = ()
    for number, line in enumerate(text.split("\n"), 1):
        if match := _KEYS.match(line[:1000]):
            parts = tuple(part.strip("\"'") for part in re.findall(_PART, match[2]))
            table, keys = (parts, parts) if match[1] else (table, table + parts)
            for end in range(1, len(keys) + 1):
                found.setdefault(keys[:end], number)
    return found
