"""What a package.json declares, with the line of each entry."""

from typing import get_args

from codegenie.ecosystems.declared import Command, Kind, Manifest, Requirement
from codegenie.ecosystems.javascript import manifests, specs
from codegenie.text import jsontext, nested
from codegenie.text.textfile import TextFile

_TOOLS = ("jest", "mocha", "ava", "tap", "nyc", "c8", "gypfile", "binary", "napi")
_LOADING = ("type", "main", "module", "types", "typings", "source", "exports", "imports")


def read(path: str, file: TextFile) -> Manifest:
    value = jsontext.load(file)
    lines = dict(jsontext.key_lines(file.text))

    def entries(key: str) -> tuple[Command, ...]:
        table = manifests.table(value, key)
        return tuple(Command(name, text, lines.get((key, name), 1)) for name, text in table.items())

    name, programs, engines = nested.text(value, "name"), entries("bin"), entries("engines") + entries("volta")
    if isinstance(value.get("bin"), str):
        programs = (Command(name.rpartition("/")[2], value["bin"], lines["bin",]),)
    if manager := nested.text(value, "packageManager"):
        program, _, version = manager.partition("+")[0].partition("@")
        engines += (Command(program, version, lines["packageManager",]),)
    sections = {kind: entries(section) for section, kind in specs.SECTIONS.items()}
    return Manifest(
        path,
        "npm",
        name or None,
        nested.text(value, "version") or None,
        value.get("private") is True,
        engines,
        entries("scripts"),
        programs,
        tuple(Requirement(c.name, c.command, kind, c.line) for kind in get_args(Kind) for c in sections[kind]),
        tuple(nested.texts(manifests.workspace_patterns(value))),
        tuple(key for key in _TOOLS if key in value),
        loading={key: value[key] for key in _LOADING if key in value},
        workspaces_line=lines.get(("workspaces",), 1),
    )
