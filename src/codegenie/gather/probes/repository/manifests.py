"""What each package.json, pyproject.toml and other manifest declares."""

import re
from collections.abc import Iterator
from typing import Any, Literal

from codegenie.ecosystems.python import pep503
from codegenie.errors import BadInput
from codegenie.gather.contract import Inputs, Probe, Select, View
from codegenie.gather.paths import role_of
from codegenie.gather.probes.runtime.launch import scrubbed
from codegenie.gather.records import Facts, Record
from codegenie.gather.source import SourceText
from codegenie.gather.words import counted, plural, tally
from codegenie.secrets.redact import short
from codegenie.text import nested

_UNREAD = {
    "go.mod": "Go", "Cargo.toml": "crates.io", "pom.xml": "Maven", "build.gradle": "Maven", "build.gradle.kts": "Maven",
    "Gemfile": "RubyGems", "composer.json": "Packagist", "mix.exs": "Hex", "pubspec.yaml": "Pub",
    "Package.swift": "Swift", "*.csproj": "NuGet", "*.fsproj": "NuGet",
}  # fmt: skip
_REQUIREMENTS = ("*requirements*.{txt,in}", "requirements/*.{txt,in}")
_REQUIREMENT = re.compile(r"\s*([A-Za-z0-9][\w.-]*)\s*(?:\[[^\]]*\])?\s*((?:[<>=!~@(][^;#\\]*)?)(?:[;#\\]|$)")
_FOR_DEVELOPMENT = {"dev", "develop", "development", "test", "tests", "testing", "lint", "linting", "doc", "docs"}
_SCRIPT_TABLES = (
    "tool.poe.tasks",
    "tool.pdm.scripts",
    "tool.taskipy.tasks",
    "tool.hatch.envs.default.scripts",
    "scripts",
)
_SECTIONS: dict[str, "Kind"] = {
    "dependencies": "prod", "devDependencies": "dev", "optionalDependencies": "optional", "peerDependencies": "peer",
}  # fmt: skip

Kind = Literal["prod", "dev", "optional", "peer"]


class Requirement(Record, frozen=True):
    name: str  # a Python name is normalised
    spec: str
    kind: Kind
    line: int


class Command(Record, frozen=True):
    name: str
    command: str
    line: int


class Manifest(Record, frozen=True):
    file: str
    ecosystem: str
    name: str | None = None
    version: str | None = None
    private: bool = False
    engines: tuple[Command, ...] = ()  # a runtime or a manager, with the versions that it may have
    scripts: tuple[Command, ...] = ()
    programs: tuple[Command, ...] = ()  # those that it installs
    requires: tuple[Requirement, ...] = ()
    workspaces: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()  # those that have their settings in it
    backend: str | None = None  # what builds a Python package
    loading: dict[str, Any] | None = None  # the fields of a package.json that say what an import gives
    workspaces_line: int = 1


class Brief(Record, frozen=True):
    file: str
    name: str | None
    version: str | None
    requires: int


class Manifests(Record, frozen=True):
    own: list[Brief]  # the first that lie outside tests, examples and vendored code


def _without_secrets(scripts: tuple[Command, ...]) -> tuple[Command, ...]:
    return tuple(Command(script.name, scrubbed(script.command), script.line) for script in scripts)


def _node(path: str, source: SourceText) -> Manifest:
    from codegenie.text import jsontext

    value = jsontext.load(source.file)
    lines = dict(jsontext.key_lines(source.text))

    def commands(key: str) -> tuple[Command, ...]:
        entries = nested.table(value, key).items()
        return tuple(Command(name, text, lines.get((key, name), 1)) for name, text in entries if isinstance(text, str))

    name, programs, engines = nested.text(value, "name"), commands("bin"), commands("engines") + commands("volta")
    if isinstance(value.get("bin"), str):
        programs = (Command(name.rpartition("/")[2], value["bin"], lines["bin",]),)
    if manager := nested.text(value, "packageManager"):
        program, _, version = manager.partition("+")[0].partition("@")
        engines += (Command(program, version, lines["packageManager",]),)
    return Manifest(
        path,
        "npm",
        name or None,
        nested.text(value, "version") or None,
        value.get("private") is True,
        engines,
        _without_secrets(commands("scripts")),
        programs,
        tuple(Requirement(c.name, c.command, kind, c.line) for key, kind in _SECTIONS.items() for c in commands(key)),
        tuple(nested.texts(value, "workspaces") or nested.texts(value, "workspaces", "packages")),
        tuple(key for key in ("jest", "mocha", "ava", "tap", "nyc", "c8", "gypfile", "binary", "napi") if key in value),
        workspaces_line=lines.get(("workspaces",), 1),
        loading={
            key: value[key]
            for key in ("type", "main", "module", "types", "typings", "source", "exports", "imports")
            if key in value
        },
    )


def _requirement(text: str, kind: Kind, line: int) -> Iterator[Requirement]:
    if match := _REQUIREMENT.match(text):
        spec = short(match[2].partition(" --")[0].strip())
        yield Requirement(pep503.normalise(match[1]), spec, kind, line)


class _Lines:
    """TOML's reader gives no positions, so a value is looked for in the text, from its table's header on."""

    def __init__(self, source: SourceText) -> None:
        self._source = source

    def of_key(self, table: str, key: str) -> int:
        return self._find(table, rf"(?m)^[ \t]*[\"']?{re.escape(key)}[\"']?[ \t]*[=.]")

    def of_string(self, table: str, value: str) -> int:
        return self._find(table, rf"[\"']{re.escape(value.partition(';')[0])}[\"';]")

    def _find(self, table: str, pattern: str) -> int:
        text = self._source.text
        start = max(text.find(f"[{table}]"), 0)
        found = re.compile(pattern).search(text, start)
        return self._source.line_at(found.start() if found else start)


def _pyproject(path: str, source: SourceText) -> Manifest:
    from codegenie.text import tomltext

    value, lines = tomltext.load(source.file), _Lines(source)
    poetry, project = nested.table(value, "tool", "poetry"), nested.table(value, "project")
    arrays: list[tuple[str, Kind, Any]] = [("project", "prod", project.get("dependencies"))]
    arrays += [
        ("project.optional-dependencies", "optional", a)
        for a in nested.table(project, "optional-dependencies").values()
    ]
    arrays += [("dependency-groups", "dev", group) for group in nested.table(value, "dependency-groups").values()]
    arrays += [("tool.uv", "dev", nested.at(value, "tool", "uv", "dev-dependencies"))]
    requires = [
        found
        for table, kind, array in arrays
        for text in nested.texts(array)
        for found in _requirement(text, kind, lines.of_string(table, text))
    ]
    tables: dict[str, Kind] = {"tool.poetry.dependencies": "prod", "tool.poetry.dev-dependencies": "dev"}
    tables |= {f"tool.poetry.group.{group}.dependencies": "dev" for group in nested.table(poetry, "group")}
    tables |= {"packages": "prod", "dev-packages": "dev"} if path.endswith("Pipfile") else {}
    for table, kind in tables.items():
        for name, spec in nested.table(value, *table.split(".")).items():
            for found in _requirement(name, kind, lines.of_key(table, name)) if name != "python" else ():
                requires.append(
                    Requirement(found.name, nested.text(spec) or nested.text(spec, "version"), kind, found.line)
                )

    def commands(*tables: str) -> tuple[Command, ...]:
        entries = ((table, *entry) for table in tables for entry in nested.table(value, *table.split(".")).items())
        texts = (
            (t, name, nested.text(body) or nested.text(body, "cmd") or nested.text(body, "shell"))
            for t, name, body in entries
        )
        return tuple(Command(name, text, lines.of_key(table, name)) for table, name, text in texts if text)

    tox = nested.table(value, "tool", "tox", "env")
    steps = {
        name: "; ".join(" ".join(nested.texts(step)) for step in nested.array(tox[name], "commands")) for name in tox
    }
    toxed = (
        Command(f"tox -e {name}", text, lines.of_key(f"tool.tox.env.{name}", "commands"))
        for name, text in steps.items()
        if text
    )
    engines = [c for c in commands("project", "requires") if c.name in ("requires-python", "python_version")]
    engines += [c for c in commands("tool.poetry.dependencies") if c.name == "python"]
    return Manifest(
        path,
        "PyPI",
        nested.text(project, "name") or nested.text(poetry, "name") or None,
        nested.text(project, "version") or nested.text(poetry, "version") or None,
        engines=tuple(Command("python", engine.command, engine.line) for engine in engines),
        scripts=_without_secrets((*commands(*_SCRIPT_TABLES), *toxed)),
        programs=commands("project.scripts", "project.gui-scripts", "tool.poetry.scripts"),
        requires=tuple(requires),
        workspaces=(
            *nested.texts(value, "tool", "uv", "workspace", "members"),
            *(f"!{pattern}" for pattern in nested.texts(value, "tool", "uv", "workspace", "exclude")),
        ),
        workspaces_line=lines.of_key("tool.uv.workspace", "members"),
        tools=tuple(nested.table(value, "tool")),
        backend=nested.text(value, "build-system", "build-backend") or None,
    )


def _setup(path: str, source: SourceText) -> Manifest:
    """setup.py is a program, which is not run: only its literal values are read. setup.cfg has the same keys."""
    text, requires = source.text, list[Requirement]()

    def setting(key: str) -> re.Match[str] | None:
        literal = r"[\"']([^\"'\n]+)[\"']" if path.endswith(".py") else r"(\S.*)"
        return re.search(rf"(?<![\w-]){key}[ \t]*=[ \t]*{literal}", text)

    body = r"\[(?:[^\[\]]|\[[^\[\]]*\])*\]" if path.endswith(".py") else r".*(?:\n[ \t]+.*)*"
    if listed := re.search(rf"install_requires[ \t]*=[ \t]*({body})", text):
        items = r"\"([^\"\n]+)\"|'([^'\n]+)'" if path.endswith(".py") else r"(\S.*)"
        for item in re.compile(items).finditer(text, *listed.span(1)):
            requires += _requirement(item[item.lastindex or 0], "prod", source.line_at(item.start()))
    name, version, python = map(setting, ("name", "version", "python_requires"))
    return Manifest(
        path,
        "PyPI",
        name and name[1],
        version and version[1],
        engines=(Command("python", python[1], source.line_at(python.start())),) if python else (),
        requires=tuple(requires),
        tools=tuple(re.findall(r"(?m)^\[tool:(\w+)\]", text)) + ("ext_modules",) * ("ext_modules" in text),
    )


def _requirements(path: str, source: SourceText) -> Manifest:
    words = re.split(r"[\W_]+|requirements", "/".join(path.split("/")[-2:]))
    kind: Kind = "dev" if _FOR_DEVELOPMENT.intersection(words) else "prod"
    lines = enumerate(source.text.split("\n"), 1)
    return Manifest(path, "PyPI", requires=tuple(r for number, line in lines for r in _requirement(line, kind, number)))


def _read(path: str, source: SourceText) -> Manifest:
    name = path.rpartition("/")[2]
    if ecosystem := _UNREAD.get(name) or _UNREAD.get(f"*.{name.rpartition('.')[2]}"):
        return Manifest(path, ecosystem)
    if source.binary:
        raise BadInput("it is not text")
    readers = {
        "package.json": _node,
        "pyproject.toml": _pyproject,
        "Pipfile": _pyproject,
        "setup.py": _setup,
        "setup.cfg": _setup,
    }
    return readers.get(name, _requirements)(path, source)


def _run(view: View) -> Facts[Manifest]:
    own = list(view.parsed(_read, [path for path in view.files if role_of(path) == "source"], strict=True))
    rows = own + list(view.parsed(_read, [path for path in view.files if role_of(path) != "source"]))
    kinds = counted(tally(row.file.rpartition("/")[2] for row in own))
    others = f", and {len(rows) - len(own):,} in tests, examples and vendored code" if len(own) < len(rows) else ""
    headline = f"{plural(len(own), 'manifest')}{': ' + kinds if own else ''}{others}." if rows else "No manifest."
    return Facts(rows, [headline], Manifests([Brief(r.file, r.name, r.version, len(r.requires)) for r in own[:20]]))


_FILES = Select(("package.json", "pyproject.toml", "Pipfile", "setup.{py,cfg}", *_REQUIREMENTS, *_UNREAD))
PROBE = Probe("manifests", "repository", _run, Manifest, Manifests, Inputs(_FILES))
