"""What a Python manifest declares, with the line of each entry. The requirements come from the readers of `scan`."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

from codegenie.ecosystems.declared import Command, Kind, Manifest, Requirement
from codegenie.ecosystems.documents import Document
from codegenie.ecosystems.python import pyproject
from codegenie.ecosystems.python.needs import Need
from codegenie.ecosystems.python.pep503 import normalise
from codegenie.secrets.redact import short
from codegenie.text import nested, tomltext
from codegenie.text.textfile import TextFile

_FOR_DEVELOPMENT = {"dev", "develop", "development", "test", "tests", "testing", "lint", "linting", "doc", "docs"}
_SCRIPTS = ("tool.poe.tasks", "tool.pdm.scripts", "tool.taskipy.tasks", "tool.hatch.envs.default.scripts", "scripts")
_LITERAL_SETTING = (
    r"(?<![\w-])(name|version|python_requires|install_requires)[ \t]*=[ \t]*"
    r"""(?:u?"[^"\n]+"|u?'[^'\n]+'|\[(?:[^\[\]]++|\[[^\[\]]*+\])*+\])"""
)


def read(path: str, file: TextFile) -> Manifest:
    name = path.rpartition("/")[2]
    if name in (pyproject.PYPROJECT, "Pipfile"):
        return _toml(path, Document(file, tomltext.load(file)))
    return _setup(path, file) if name in ("setup.py", "setup.cfg") else _requirements_file(path, file)


def _requirement(need: Need, kind: Kind, line: int) -> Requirement:
    """Its spec is all that is written between the name and any marker, so it keeps brackets and a URL."""
    spec = re.sub(r"(?s)^\s*[\w.-]+\s*(?:\[[^\]]*\])?|[;#].*", "", need.written)
    return Requirement(need.name, short(spec.strip()), kind, line)


def _line(file: TextFile, table: str, pattern: str) -> int:
    """TOML's reader gives no positions, so the text is searched, from the table's header on."""
    start = max(file.text.find(f"[{table}]"), 0)
    found = re.compile(pattern).search(file.text, start)
    return _line_at(file, found.start() if found else start)


def _line_at(file: TextFile, offset: int) -> int:
    return file.text.count("\n", 0, max(offset, 0)) + 1


def _key_line(file: TextFile, table: str, key: str) -> int:
    return _line(file, table, rf"(?m)^[ \t]*[\"']?{re.escape(key)}[\"']?[ \t]*[=.]")


def _in_arrays(project: Document) -> Iterator[Requirement]:
    for need in pyproject.standard_needs(project, strict=False):
        table = ".".join(need.where[1:-2])
        line = _line(project.file, table, rf"[\"']{re.escape(need.written.partition(';')[0])}[\"';]")
        yield _requirement(need, "optional" if table == "project.optional-dependencies" else need.kind, line)


def _in_tables(file: TextFile, needs: Iterable[Need]) -> Iterator[Requirement]:
    """One requirement for each key of Poetry's or Pipenv's tables. A key with several ranges gets no spec."""

    def table_and_key(need: Need) -> tuple[str, str]:
        keys = need.where[1:]
        depth = 3 if keys[0] == "tool" else 1
        if keys[:3] == ("tool", "poetry", "group"):
            depth = 5
        return ".".join(keys[:depth]), keys[depth]

    for (table, key), (need, *others) in groupby(needs, table_and_key):
        yield Requirement(need.name, "" if others else need.spec, need.kind, _key_line(file, table, key))


def _toml(path: str, document: Document) -> Manifest:
    file, value = document.file, document.value

    def commands(*tables: str) -> Iterator[Command]:
        for table in tables:
            for name, body in nested.table(value, *table.split(".")).items():
                if text := nested.text(body) or nested.text(body, "cmd") or nested.text(body, "shell"):
                    yield Command(name, text, _key_line(file, table, name))

    def field(key: str) -> str | None:
        return nested.text(value, "project", key) or nested.text(value, "tool", "poetry", key) or None

    scripts = list(commands(*_SCRIPTS))
    for name, environment in nested.table(value, "tool", "tox", "env").items():
        if text := "; ".join(" ".join(nested.texts(step)) for step in nested.array(environment, "commands")):
            scripts.append(Command(f"tox -e {name}", text, _key_line(file, f"tool.tox.env.{name}", "commands")))
    engines = [c for c in commands("project", "requires") if c.name in ("requires-python", "python_version")]
    engines += [c for c in commands("tool.poetry.dependencies") if c.name == "python"]
    needs = pyproject.pipfile_needs(document) if path.endswith("Pipfile") else pyproject.poetry_needs(document)
    workspace = nested.table(value, "tool", "uv", "workspace")
    return Manifest(
        path,
        "PyPI",
        field("name"),
        field("version"),
        engines=tuple(Command("python", engine.command, engine.line) for engine in engines),
        scripts=tuple(scripts),
        programs=tuple(commands("project.scripts", "project.gui-scripts", "tool.poetry.scripts")),
        requires=(*_in_arrays(document), *_in_tables(file, needs)),
        workspaces=(*nested.texts(workspace, "members"), *(f"!{glob}" for glob in nested.texts(workspace, "exclude"))),
        workspaces_line=_key_line(file, "tool.uv.workspace", "members"),
        tools=tuple(nested.table(value, "tool")),
        backend=nested.text(value, "build-system", "build-backend") or None,
    )


def _as_one_call(script: str) -> str:
    """A call of setup() with the first literal value of each setting in a script, on the line where it stands."""
    call, end, seen = "setup(", 0, set()
    for setting in re.finditer(_LITERAL_SETTING, script):
        if setting[1] not in seen:
            seen.add(setting[1])
            call += "\n" * script.count("\n", end, setting.start()) + f"{setting[0]},"
            end = setting.end()
    return f"{call})"


def _setup(path: str, file: TextFile) -> Manifest:
    from codegenie.ecosystems.python import setuptools

    setup = setuptools.parse(TextFile(path, file.text))
    if path.endswith(".py") and setup.computed and not (setup.name or setup.needs):  # as with one for Python 2
        setup = setuptools.parse(TextFile(path, _as_one_call(file.text)))
    engine = Command("python", setup.requires_python, _line_at(file, file.text.find("python_requires")))
    tools = re.findall(r"(?m)^\[tool:(\w+)\]", file.text)
    return Manifest(
        path,
        "PyPI",
        setup.name or None,
        setup.version or None,
        engines=(engine,) if setup.requires_python else (),
        requires=tuple(_requirement(n, "prod", _line_at(setup.file, setup.starts[n.where])) for n in setup.installs),
        tools=(*tools, "ext_modules") if "ext_modules" in file.text else tuple(tools),
    )


def _requirements_file(path: str, file: TextFile) -> Manifest:
    from codegenie.ecosystems.python.pip import lines

    words = re.split(r"[\W_]+|requirements", "/".join(path.split("/")[-2:]))
    kind: Kind = "dev" if _FOR_DEVELOPMENT.intersection(words) else "prod"
    requires = []
    for line in lines.parse(file).lines:
        if line.need:
            requires.append(_requirement(line.need, kind, line.number))
        elif not line.option and (name := re.match(r"(\w[\w.-]*)\s*(?:\[[^\]]*\]\s*)?[<>=!~]", line.value)):
            # PEP 508 refuses `a>=1.*` and `a==${VERSION}`, but they still say what the project uses.
            requires.append(_requirement(Need(normalise(name[1]), written=line.value), kind, line.number))
    return Manifest(path, "PyPI", requires=tuple(requires))
