"""What a pyproject.toml asks for, in the standard tables and in those of uv and Poetry."""

import posixpath
from collections.abc import Iterator
from typing import Any

from codegenie.ecosystems import documents
from codegenie.ecosystems.documents import Document
from codegenie.ecosystems.python import needs, pep503
from codegenie.ecosystems.python.needs import Kind, Need
from codegenie.repo.files import Files, Unchecked
from codegenie.text import tomltext
from codegenie.text.nested import array, at, table, text

PYPROJECT = "pyproject.toml"
NO_NAME = "(project)"


def load(files: Files, folder: str, problems: list[Unchecked]) -> Document | None:
    """A folder's pyproject.toml, if it has one. One that cannot be read is added to `problems`."""
    with documents.noting(problems):
        return documents.document(files, posixpath.normpath(posixpath.join(folder, PYPROJECT)), tomltext.load)
    return None


def name(project: Document | None) -> str:
    value = project.value if project else {}
    return pep503.normalise(text(value, "project", "name") or text(value, "tool", "poetry", "name")) or NO_NAME


def requires_python(project: Document | None) -> str:
    value = project.value if project else {}
    return text(value, "tool", "poetry", "dependencies", "python") or text(value, "project", "requires-python")


def published(project: Document | None) -> list[str]:
    """The project's own location, if it is built as a package and does not say that it is private."""
    value = project.value if project else {}
    is_private = any(str(label).startswith("Private ::") for label in array(value, "project", "classifiers"))
    is_package = "build-system" in value and at(value, "tool", "uv", "package") is not False
    return [""] if is_package and not is_private else []


def computes_needs(project: Document) -> bool:
    """Whether the build backend, and not the [project] table, says what a project depends on."""
    return "project" not in project.value or "dependencies" in str(at(project.value, "project", "dynamic"))


def locked_with(folder: str, project: Document | None) -> list[str]:
    """The manifests that locking a folder reads. Those of setuptools count only if pyproject.toml defers to them."""
    is_static = project and (not computes_needs(project) or at(project.value, "tool", "poetry"))
    names = [PYPROJECT] if is_static else [PYPROJECT, "setup.py", "setup.cfg"]
    return [posixpath.normpath(posixpath.join(folder, name)) for name in names]


def listed(project: Document, kind: Kind, *keys: str, strict: bool = True) -> Iterator[Need]:
    """The requirements in one array. A malformed one is an error if `strict`, and is otherwise left out."""
    for number, item in enumerate(array(project.value, *keys)):
        if isinstance(item, str):
            need = needs.parse(item, kind, (project.file.name, *keys, str(number)))
            if strict and need is None and not item.startswith("-e "):
                raise documents.malformed(project.file.name, f"{item!r} is not a requirement")
            yield from filter(None, [need])


def standard_needs(project: Document, strict: bool = True) -> list[Need]:
    extras, groups = table(project.value, "project", "optional-dependencies"), table(project.value, "dependency-groups")
    arrays: list[tuple[Kind, tuple[str, ...]]] = [("prod", ("project", "dependencies"))]
    arrays += [("prod", ("project", "optional-dependencies", extra)) for extra in extras]
    arrays += [("dev", ("dependency-groups", group)) for group in groups]
    arrays.append(("dev", ("tool", "uv", "dev-dependencies")))
    return [need for kind, keys in arrays for need in listed(project, kind, *keys, strict=strict)]


def pipfile_needs(pipfile: Document) -> Iterator[Need]:
    """A Pipfile's tables have the same form as Poetry's."""
    for key in ("packages", "dev-packages"):
        for name, value in table(pipfile.value, key).items():
            yield from poetry_need(name, value, "prod" if key == "packages" else "dev", (pipfile.file.name, key, name))


def poetry_needs(project: Document) -> Iterator[Need]:
    sections: list[tuple[Kind, tuple[str, ...]]] = [("prod", ("dependencies",)), ("dev", ("dev-dependencies",))]
    for group in table(project.value, "tool", "poetry", "group"):
        sections.append(("prod" if group == "main" else "dev", ("group", group, "dependencies")))
    for kind, keys in sections:
        for key, value in table(project.value, "tool", "poetry", *keys).items():
            if key.lower() != "python":
                yield from poetry_need(key, value, kind, (project.file.name, "tool", "poetry", *keys, key))


def poetry_need(key: str, value: Any, kind: Kind = "prod", where: tuple[str, ...] = ()) -> Iterator[Need]:
    """The needs in one of Poetry's dependencies, which is a range, a table, or an array of tables."""
    if isinstance(value, list):
        for number, option in enumerate(value):
            yield from poetry_need(key, option, kind, where and (*where, str(number)))
        return
    spec = value if isinstance(value, str) else text(value, "version")
    extras = frozenset(pep503.normalise(str(extra)) for extra in array(value, "extras"))
    place = (*where, "version") if where and not isinstance(value, str) else where
    yield Need(
        pep503.normalise(key), spec, extras, text(value, "markers"), kind, place, spec, python=text(value, "python")
    )
