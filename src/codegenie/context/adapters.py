"""What each kind of query needs to know about a language, and the languages that are known."""

import re
from collections.abc import Iterable
from typing import Protocol

from codegenie.context.facts import Context
from codegenie.context.graph import Graph
from codegenie.ecosystems.python import pep503
from codegenie.gather.paths import PARSED, folder_of, is_python, is_test_name, language_of, role_of
from codegenie.gather.probes.code.imports import Import
from codegenie.gather.probes.repository import workspaces


class Consumers(Protocol):
    ecosystem: str

    def package_name(self, target: str) -> str:
        """As lockfiles spell it."""


class Importers(Protocol):
    def files_named(self, context: Context, target: str) -> list[str]:
        """The repository's files that a module's name stands for."""

    def folders_named(self, context: Context, target: str) -> list[str]:
        """Those of the repository's own packages that have this name."""

    def imports_of_package(self, graph: Graph, target: str) -> list[Import]: ...


class References(Protocol):
    def symbol_pattern(self, names: list[str]) -> str:
        """For the end of the SCIP symbol of `Class.method`, or of a lone name."""


class Tests(Protocol):
    def test_files(self, context: Context, test: str) -> list[str]:
        """Those that may hold a test that a coverage report names, the likeliest first."""

    def run_with(self, context: Context, path: str) -> Iterable[str]:
        """Files whose running also runs this one, though they do not import it."""


def _by_name(context: Context) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for path in context.paths:
        found.setdefault(path.rpartition("/")[2], []).append(path)
    return found


def ending_in(context: Context, ending: str) -> list[str]:
    """The shortest first."""
    named = context.derived(_by_name).get(ending.rpartition("/")[2], ())
    return sorted((path for path in named if f"/{path}".endswith(f"/{ending}")), key=len)


def _descriptors(names: list[str]) -> str:
    """SCIP ends a type with `#`, a term with `.`, a method with `().` and a namespace with `/`."""
    return (
        r"(?<=[ /#.])"
        + r"(?:[#./]|\(\)\.)".join(f"`?{re.escape(name)}`?" for name in names)
        + r"(?:[#.:]|\([^()]*\)\.)$"
    )


class JavaScript:
    ecosystem = "npm"

    def package_name(self, target: str) -> str:
        return "/".join(target.split("/")[: 1 + target.startswith("@")])

    def files_named(self, context: Context, target: str) -> list[str]:
        options = (
            target + stem + ending for stem in ("", "/index") for ending in (".ts", ".tsx", ".js", ".jsx", ".mjs")
        )
        return [path for path in options if path in context.files][:1] if "/" in target else []

    def folders_named(self, context: Context, target: str) -> list[str]:
        return [row.folder for row in context.rows(workspaces.PROBE) if row.name == target and row.folder != "."]

    def imports_of_package(self, graph: Graph, target: str) -> list[Import]:
        """By its real name, or as it is written, which may be an alias."""
        wanted = target.removeprefix("node:")
        rows = (row for own in graph.out_of.values() for row in own if wanted in row.specifier)
        written = [
            row
            for row in rows
            if f"{row.specifier.removeprefix('node:')}/".startswith(f"{wanted}/") and not wanted.startswith(".")
        ]
        return [row for row in (*graph.of_package.get(target, ()), *written) if not is_python(row.file)]

    def symbol_pattern(self, names: list[str]) -> str:
        return _descriptors(["<constructor>" if name == "constructor" else name for name in names])

    def test_files(self, context: Context, test: str) -> list[str]:
        return ending_in(context, test) if language_of(test) in PARSED else []

    def run_with(self, context: Context, path: str) -> Iterable[str]:
        return ()


class Python:
    ecosystem = "PyPI"

    def package_name(self, target: str) -> str:
        return pep503.normalise(target)

    def files_named(self, context: Context, target: str) -> list[str]:
        if not all(part.isidentifier() for part in target.split(".")):
            return []
        stem = target.replace(".", "/")
        found = ending_in(context, f"{stem}.py") + ending_in(context, f"{stem}/__init__.py")
        # `json` does not name `app/json.py`: the name must start where the packages do.
        starts = {path: path.removesuffix("/__init__.py").removesuffix(".py").removesuffix(stem) for path in found}
        return [path for path, start in starts.items() if f"{start}__init__.py" not in context.files]

    def folders_named(self, context: Context, target: str) -> list[str]:
        folders = [folder_of(path) for path in self.files_named(context, target) if path.endswith("/__init__.py")]
        return folders or ([target.replace(".", "/")] if re.fullmatch(r"\w+(\.\w+)+", target) else [])

    def imports_of_package(self, graph: Graph, target: str) -> list[Import]:
        """By the distribution's name, or by the module's."""
        name = self.package_name(target)
        rows = (row for path, own in graph.out_of.items() if is_python(path) for row in own)
        return [row for row in rows if row.package == name or f"{row.specifier}.".startswith(f"{target}.")]

    def symbol_pattern(self, names: list[str]) -> str:
        return _descriptors(names)

    def test_files(self, context: Context, test: str) -> list[str]:
        """pytest writes `tests/test_a.py::test_b`, and coverage.py `tests.test_a.test_b`."""
        parts = test.split(".")
        endings = [
            test.partition("::")[0],
            *("/".join(parts[:count]) + ".py" for count in range(len(parts) - 1, 0, -1)),
        ]
        return [path for ending in endings if ending.endswith(".py") for path in ending_in(context, ending)]

    def run_with(self, context: Context, path: str) -> Iterable[str]:
        """pytest loads a conftest.py for the tests below it, and Python an __init__.py for the modules below it."""
        name, start = path.rpartition("/")[2], folder_of(path) and f"{folder_of(path)}/"
        if name not in ("conftest.py", "__init__.py"):
            return ()
        below = (
            other for other in context.paths if other.startswith(start) and other.endswith(".py") and other != path
        )
        return [other for other in below if name == "__init__.py" or (role_of(other) == "test" and is_test_name(other))]


_LANGUAGES = (JavaScript(), Python())
CONSUMERS: tuple[Consumers, ...] = _LANGUAGES
IMPORTERS: tuple[Importers, ...] = _LANGUAGES
REFERENCES: tuple[References, ...] = _LANGUAGES
TESTS: tuple[Tests, ...] = _LANGUAGES
