"""What a setup.py or setup.cfg asks for. A setup.py is never run, so what it computes is not known."""

import ast
import configparser
import io
import posixpath
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from codegenie.ecosystems import documents
from codegenie.ecosystems.model import Refused
from codegenie.ecosystems.python import needs, pep503
from codegenie.ecosystems.python.needs import Kind, Need
from codegenie.repo.files import Files
from codegenie.text.textfile import TextFile

FILES = ("setup.py", "setup.cfg")

_KINDS: dict[str, Kind] = {"install_requires": "prod", "tests_require": "dev", "setup_requires": "dev"}
_EXTRAS = "extras_require"
_EXTRA_SECTIONS = (f"options.{_EXTRAS}", "extras")  # the second is pbr's
_ARGUMENTS = "the arguments of setup()"
_KEYS = re.compile("|".join([*_KINDS, _EXTRAS]))
_READS_ONLY = {"items", "keys", "values", "get", "copy"}


@dataclass
class Setup:
    """What one setup.py or setup.cfg declares, filled in as the file is read."""

    file: TextFile
    name: str = ""
    version: str = ""
    requires_python: str = ""
    needs: list[Need] = field(default_factory=list)  # each `where` is the file, the name and its number there
    installs: list[Need] = field(default_factory=list)  # the needs that come from install_requires
    starts: dict[tuple[str, ...], int] = field(default_factory=dict)  # where each need stands in the text
    lists: list[str] = field(default_factory=list)  # the requirements files that it takes its dependencies from
    computed: list[str] = field(default_factory=list)  # the settings that cannot be read without running it
    borrowed: dict[str, str] = field(default_factory=dict)  # of those, each that is a variable of another module
    modules: set[str] = field(default_factory=set)  # the words of its strings and imports, which may name that module
    source: tuple[str, ...] = ()  # if the file is such a module, the setting and its variable

    @property
    def asks(self) -> bool:
        return bool(self.needs or self.lists or self.computed)

    def add(self, key: str, text: str, start: int, kind: Kind, marker: str = "", extra: str = "") -> None:
        """Adds the requirements in `text`, which stands in the file at or after `start`."""
        for line in text.splitlines():
            written = re.split(r"(?:^|\s)#", line)[0].strip()
            if not written:
                continue
            if (need := needs.parse(written, kind)) is None:
                self.computed.append(key)
                continue
            where = (self.file.name, need.name, str(sum(other.name == need.name for other in self.needs)), *self.source)
            both = " and ".join(f"({part})" for part in (need.marker, marker) if part)
            self.needs.append(need._replace(where=where, marker=both, extra=pep503.normalise(extra)))
            if key == "install_requires":
                self.installs.append(self.needs[-1])
            self.starts[where] = self.file.readable.find(written, start)
            start = max(start, self.starts[where] + len(written))


def load(files: Files, path: str) -> Setup | None:
    file = documents.text(files, path)
    if file is None:
        return None
    with documents.blaming(path):
        file.check_merged()
        return parse(file)


def parse(file: TextFile, source: tuple[str, ...] = ()) -> Setup:
    return _SetupScript(file, source).setup if file.name.endswith(".py") else _read_cfg(file)


def with_borrowed(files: Files, setup: Setup) -> list[Setup]:
    """The script, and each list that it takes from a module of the project, as it may from `_version.py`."""
    if not setup.borrowed:
        return [setup]
    folder = posixpath.dirname(setup.file.name) or "."

    def is_named(path: str) -> bool:
        parts = set(posixpath.relpath(path, folder).removesuffix(".py").split("/"))
        return path != setup.file.name and parts - {"src", "__init__"} <= setup.modules and ".." not in parts

    modules = [documents.text(files, path) for path in sorted(files.paths) if path.endswith(".py") and is_named(path)]
    found = []
    for key, variable in setup.borrowed.items():
        holders = [file for file in modules if file and re.search(rf"(?m)^{variable}\b[^=\n]*=", file.readable)]
        found += [parse(file, (key, variable)) for file in holders if len(holders) == 1]
    computed = [key for key in setup.computed if all(other.source[0] != key for other in found)]
    return [replace(setup, computed=computed), *found]


def with_requirement(file: TextFile, name: str, number: str, value: str, source: tuple[str, ...] = ()) -> str:
    setup, where = parse(file, source), (file.name, name, number, *source)
    start, old = setup.starts[where], next(need.written for need in setup.needs if need.where == where)
    text = file.text[:start] + value + file.text[start + len(old) :]
    if start < 0 or all((n.where, n.written) != (where, value) for n in parse(TextFile(file.name, text), source).needs):
        raise Refused(f"{file.name} does not write its range for {name} in one piece; change it by hand")
    return text


def _read_cfg(file: TextFile) -> Setup:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_file(io.StringIO(file.readable, newline=None), file.name)
    except configparser.Error as error:
        raise file.syntax_error("INI", " ".join(str(error).split())) from error
    setup = Setup(file, parser.get("metadata", "name", fallback=""), parser.get("metadata", "version", fallback=""))
    for section in parser.sections():
        for written, value in parser.items(section):
            key = written.replace("-", "_")
            if (section, key) == ("options", "python_requires"):
                setup.requires_python = value.strip()
            elif section in _EXTRA_SECTIONS or (section == "options" and key in _KINDS):
                kind = needs.kind_of_extra(key) if section in _EXTRA_SECTIONS else _KINDS[key]
                place = re.search(rf"(?is)\[{re.escape(section)}\].*?[\r\n]\s*{re.escape(written)}\s*[=:]", file.text)
                _add_option(setup, key, value, place.end() if place else 0, kind)
    return setup


def _add_option(setup: Setup, key: str, value: str, start: int, kind: Kind) -> None:
    if listed := re.match(r"\s*file:(.*)", value, re.DOTALL):
        folder = posixpath.dirname(setup.file.name)
        setup.lists += [posixpath.normpath(posixpath.join(folder, name.strip())) for name in listed[1].split(",")]
        return
    # On one line, a semicolon separates requirements. On several, it starts a marker.
    is_list = "\n" not in value and all(map(needs.parse, value.split(";")))
    setup.add(key, value.replace(";", "\n") if is_list else value, start, kind, extra="" if key in _KINDS else key)


class _SetupScript:
    """Reads a setup.py, following literals, sums of them, and names that are set once and never changed."""

    def __init__(self, file: TextFile, source: tuple[str, ...]) -> None:
        self.setup = Setup(file, source=source)
        self._lines = re.findall(r"[^\r\n]*(?:\r\n|\r|\n|$)", file.readable)
        try:
            with warnings.catch_warnings(action="ignore"):
                self._read(ast.parse(file.readable))
        except (SyntaxError, ValueError, RecursionError):  # damaged, for Python 2, or a name refers to itself
            self.setup.computed += [_ARGUMENTS]

    def _read(self, module: ast.Module) -> None:
        nodes = list(ast.walk(module))
        self._values, self._changed = _assignments(nodes)
        if self.setup.source:
            self._take(self.setup.source[0], ast.Name(self.setup.source[1]))
            return
        self.setup.modules = {word for node in nodes for word in re.findall(r"[\w-]+", _module_text(node))}
        calls = [node for node in nodes if isinstance(node, ast.Call) and _is_setup(node)]
        if not calls:  # the script may hand its settings to a helper
            self.setup.computed += _KEYS.findall(self.setup.file.readable)[:1]
        for call in calls:
            for key, value in self._arguments(call, _ARGUMENTS):
                self._take(key, value)
                if key in self.setup.computed and (variable := self._variable_of_another(value, nodes)):
                    self.setup.borrowed[key] = variable

    def _variable_of_another(self, value: ast.expr, nodes: list[ast.AST]) -> str | None:
        """The name in `NAME`, `about.NAME` or `about["NAME"]`, if the script neither sets it nor uses it elsewhere."""
        match value:
            case ast.Name(id=name) | ast.Attribute(attr=name) | ast.Subscript(slice=ast.Constant(value=str(name))):
                uses = sum(type(node) is type(value) and ast.unparse(node) == ast.unparse(value) for node in nodes)
                return name if uses == 1 and name.isidentifier() and name not in self._values else None
        return None

    def _take(self, key: str, value: ast.expr) -> None:
        if key in _KINDS:
            for text in self._texts(value, key):
                self.setup.add(key, *text, _KINDS[key])
        elif key == _EXTRAS:
            for label, listed in self._table(value, key):
                extra, _, marker = label.partition(":")
                for text in self._texts(listed, key):
                    self.setup.add(key, *text, needs.kind_of_extra(extra), marker, extra)
        elif key in ("name", "version", "python_requires"):
            known = self._values.get(value.id) if isinstance(value, ast.Name) else value
            if isinstance(known, ast.Constant) and isinstance(known.value, str):
                setattr(self.setup, "requires_python" if key == "python_requires" else key, known.value)

    def _followed(self, node: ast.expr, key: str) -> ast.expr:
        """The value of a name. If the name is changed later, its first value is only a part of what it holds."""
        if not (isinstance(node, ast.Name) and node.id in self._values):
            return node
        if node.id in self._changed:
            self.setup.computed.append(key)
        return self._followed(self._values[node.id], key)

    def _texts(self, node: ast.expr, key: str) -> Iterator[tuple[str, int]]:
        """Each string in a value, with its offset in the text."""
        match self._followed(node, key):
            case ast.Constant(value=str(value)) as constant:
                yield value, self._start(constant)
            case ast.Constant(value=None):
                pass
            case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
                for item in items:
                    yield from self._texts(item.value if isinstance(item, ast.Starred) else item, key)
            case ast.BinOp(left=left, op=ast.Add(), right=right) if not any(map(self._is_text, (left, right))):
                yield from self._texts(left, key)
                yield from self._texts(right, key)
            case _:
                self.setup.computed.append(key)

    def _is_text(self, node: ast.expr) -> bool:
        """Whether a node is a constant. A sum of strings is one requirement, and not two."""
        return isinstance(self._values.get(node.id) if isinstance(node, ast.Name) else node, ast.Constant)

    def _table(self, node: ast.expr, key: str) -> Iterator[tuple[str, ast.expr]]:
        match self._followed(node, key):
            case ast.Dict(keys=labels, values=values):
                for label, value in zip(labels, values, strict=True):
                    if label is None:
                        yield from self._table(value, key)
                    else:
                        yield from ((text, value) for text, _ in self._texts(label, key))
            case ast.Call(func=ast.Name(id="dict"), args=[]) as call:
                yield from self._arguments(call, key)
            case ast.Constant(value=None):
                pass
            case _:
                self.setup.computed.append(key)

    def _arguments(self, call: ast.Call, key: str) -> Iterator[tuple[str, ast.expr]]:
        for keyword in call.keywords:
            if keyword.arg:
                yield keyword.arg, keyword.value
            else:
                yield from self._table(keyword.value, key)

    def _start(self, node: ast.expr) -> int:
        """A node's offset in the text. Python counts a line's columns in bytes."""
        before = self._lines[node.lineno - 1].encode()[: node.col_offset].decode()
        return sum(map(len, self._lines[: node.lineno - 1])) + len(before)


def _module_text(node: ast.AST) -> str:
    match node:
        case ast.Constant(value=str(text)) | ast.alias(name=text) | ast.ImportFrom(module=str(text)):
            return text
    return ""


def _is_setup(call: ast.Call) -> bool:
    name = call.func.attr if isinstance(call.func, ast.Attribute) else getattr(call.func, "id", "")
    return name == "setup" or (name != "dict" and any(_KEYS.fullmatch(k.arg or "") for k in call.keywords))


def _assignments(nodes: list[ast.AST]) -> tuple[dict[str, ast.expr], set[str]]:
    """The first value of each name, and the names whose value may differ from that."""
    values: dict[str, ast.expr] = {}
    stores: Counter[str] = Counter()
    changed = set()
    for node in nodes:
        match node:
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=value)
                | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
            ):
                values.setdefault(name, value)
            case ast.Name(id=name, ctx=ast.Store() | ast.Del()) | ast.arg(arg=name):
                stores[name] += 1
            case ast.Subscript(value=owner, ctx=ast.Store() | ast.Del()):
                changed |= _names_in(owner)
            case ast.Attribute(value=owner, attr=method) if method not in _READS_ONLY:
                changed |= _names_in(owner)
            case ast.Call(args=arguments):  # a function may change the list that it is given
                changed |= {argument.id for argument in arguments if isinstance(argument, ast.Name)}
    changed |= {name for name, count in stores.items() if count > 1}
    # A list can be changed through another name for it.
    aliases = {name: value for name, value in values.items() if isinstance(value, ast.Name | ast.Subscript)}
    while shared := {other for name in changed & aliases.keys() for other in _names_in(aliases[name])} - changed:
        changed |= shared
    return values, changed


def _names_in(node: ast.expr) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
