"""The record of the PyPI ecosystem and its package managers."""

from typing import TYPE_CHECKING

from codegenie.ecosystems.contract import Claimed, Ecosystem, Inventories, Manager
from codegenie.ecosystems.model import Inventory, Method
from codegenie.ecosystems.python import pep503
from codegenie.ecosystems.python.logs import LOGS
from codegenie.ecosystems.versions import Scheme
from codegenie.repo.files import Files

if TYPE_CHECKING:
    from codegenie.ecosystems.layout import Layout
    from codegenie.ecosystems.profile import LanguageProfile
    from codegenie.ecosystems.project import Project
    from codegenie.ecosystems.workarea import WorkArea
    from codegenie.sandbox.access import Access


def _layout() -> "Layout":
    from codegenie.ecosystems.python import layout

    return layout


def _scheme() -> Scheme:
    from codegenie.ecosystems.python import pep440

    return pep440


def _profile() -> "LanguageProfile":
    from codegenie.ecosystems.python.profile import PROFILE

    return PROFILE


def _why_unlocked(files: Files, path: str) -> str | None:
    from codegenie.ecosystems.python.unlocked import why_unlocked

    return why_unlocked(files, path)


def _runtime_access() -> "Access":
    from codegenie.ecosystems.python.access import runtime

    return runtime()


def _registry_access() -> "Access":
    from codegenie.ecosystems.python.access import registry

    return registry()


def _read_pip(claimed: Claimed) -> Inventories:
    from codegenie.ecosystems.python.pip.reader import read

    return read(claimed)


def _open_pip(area: "WorkArea", inventory: Inventory) -> "Project":
    from codegenie.ecosystems.python.pip.project import open_project

    return open_project(area, inventory)


def _read_poetry(claimed: Claimed) -> Inventories:
    from codegenie.ecosystems.python.poetry.reader import load

    return claimed.each(lambda files, path: load(files, path).inventory())


def _open_poetry(area: "WorkArea", inventory: Inventory) -> "Project":
    from codegenie.ecosystems.python.poetry.project import open_project

    return open_project(area, inventory)


def _read_uv(claimed: Claimed) -> Inventories:
    from codegenie.ecosystems.python.uv.reader import load

    return claimed.each(lambda files, path: load(files, path).inventory())


def _open_uv(area: "WorkArea", inventory: Inventory) -> "Project":
    from codegenie.ecosystems.python.uv.project import open_project

    return open_project(area, inventory)


def _read_pipenv(claimed: Claimed) -> Inventories:
    from codegenie.ecosystems.python.pipenv import read

    return claimed.each(read)


def _read_pylock(claimed: Claimed) -> Inventories:
    from codegenie.ecosystems.python.pylock import read

    return claimed.each(read)


def _check_python() -> str:
    from codegenie.ecosystems.python import interpreters
    from codegenie.ecosystems.python.settings import PipSettings

    versions = interpreters.versions(interpreters.installed())
    return f"{versions}; packages come from {', '.join(PipSettings.load().places) or 'no index'}"


_REQUIREMENTS = r"(?:[^/]*[-_.])?requirements[^/]*\.txt|requirements/[^/]+\.txt|requirements(?:-dev)?\.(?:lock|pip)"
_NO_OVERRIDES = frozenset(Method) - {Method.OVERRIDE}

PYTHON = Ecosystem(
    name="PyPI",
    purl_type="pypi",
    runtime="Python",
    engines_field="requires-python",
    normalise=pep503.normalise,
    load_scheme=_scheme,
    load_profile=_profile,
    load_layout=_layout,
    logs=LOGS,
    runtime_advice="name a later Python in .python-version",
    project_files=("pyproject.toml", "setup.py"),
    managers=(
        Manager("pip", _REQUIREMENTS, _read_pip, _NO_OVERRIDES, _open_pip, told_its_files=True),
        Manager("poetry", r"poetry\.lock", _read_poetry, _NO_OVERRIDES, _open_poetry),
        Manager("uv", r"uv\.lock", _read_uv, frozenset(Method), _open_uv),
        Manager("pipenv", r"Pipfile\.lock", _read_pipenv),
        Manager("pylock", r"pylock(?:\.[^./]+)?\.toml", _read_pylock),
    ),
    manifests=("pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "requirements.in", "constraints.txt"),
    why_unlocked=_why_unlocked,
    toolchain_checks={"python": _check_python},
    language="python",
    generated_folders=(".venv", "__pycache__"),
    runtime_access=_runtime_access,
    registry_access=_registry_access,
)
