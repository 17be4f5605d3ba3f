"""The record of the PyPI ecosystem and its package managers."""

from functools import partial
from typing import TYPE_CHECKING

from codegenie.ecosystems.contract import Claimed, Ecosystem, Inventories, LogPatterns, Machine, Manager
from codegenie.ecosystems.model import Inventory, Method, Scheme
from codegenie.ecosystems.python import pep503
from codegenie.ecosystems.python.recognise import recognise
from codegenie.repo.files import Files

if TYPE_CHECKING:
    from codegenie.ecosystems.commands import CommandRules
    from codegenie.ecosystems.layout import Layout
    from codegenie.ecosystems.profile import LanguageProfile
    from codegenie.ecosystems.project import Project, WorkArea
    from codegenie.ecosystems.runtimes import Runtimes

# Of pip, pytest and unittest.
_LOGS = LogPatterns(
    failures_heading=r"^\s*=+ (FAILURES|ERRORS) =",
    failed_test=r"^\s*((FAIL|ERROR): [\w.]+ \(|=+ short test summary)",
    marked_cause=r"^E {3}",  # pytest also prints source code, in which anything may look like an error
    install_error=r"^\s*ERROR: ",
    fatal=r"^Fatal Python error: ",
    needs_older=(
        (r"cannot import name '[A-Z]\w+' from 'collections'|'collections' has no attribute '[A-Z]\w+'", "3.9"),
        (r"'inspect' has no attribute 'getargspec'|'asyncio' has no attribute 'coroutine'", "3.10"),
        (r"No module named '(?:distutils|imp|asyncore|asynchat|smtpd)'|has no attribute 'ImpImporter'", "3.11"),
        (r"No module named '(?:cgi|imghdr|audioop|crypt|pipes|telnetlib|lib2to3)'", "3.12"),
    ),
    needs_newer=(
        (r"requires a different Python: \S+ not in '>=(3\.\d+)", ""),
        (
            r"No module named 'tomllib'|cannot import name '(?:Self|StrEnum|UTC)' from '(?:typing|enum|datetime)'",
            "3.11",
        ),
        (r"unsupported operand type\(s\) for \|: 'type'", "3.10"),
        (r"'type' object is not subscriptable|No module named 'zoneinfo'", "3.9"),
    ),
)


def _layout() -> "Layout":
    from codegenie.ecosystems.python.layout import PythonLayout

    return PythonLayout()


def _scheme() -> Scheme:
    from codegenie.ecosystems.python import pep440

    return pep440


def _profile() -> "LanguageProfile":
    from codegenie.ecosystems.python.profile import PROFILE

    return PROFILE


def _why_unlocked(files: Files, path: str) -> str | None:
    from codegenie.ecosystems.python.unlocked import why_unlocked

    return why_unlocked(files, path)


def _commands() -> "CommandRules":
    from codegenie.ecosystems.python.commands import RULES

    return RULES


def _read_unlocked(claimed: Claimed) -> Inventories:
    from codegenie.ecosystems.python.unlocked import read

    return read(claimed)


def _runtimes() -> "Runtimes":
    from codegenie.ecosystems.python.interpreters import CPYTHON

    return CPYTHON


def _machine() -> Machine:
    from codegenie.ecosystems.python import machine

    return machine


def _open_project(area: "WorkArea", inventory: Inventory) -> "Project":
    from codegenie.ecosystems.python.pip.project import open_project as open_pip
    from codegenie.ecosystems.python.pipenv.project import open_project as open_pipenv
    from codegenie.ecosystems.python.poetry.project import open_project as open_poetry
    from codegenie.ecosystems.python.uv.project import open_project as open_uv

    openers = {"pip": open_pip, "pipenv": open_pipenv, "poetry": open_poetry, "uv": open_uv}
    return openers[inventory.manager](area, inventory)


def _read_pip(claimed: Claimed) -> Inventories:
    from codegenie.ecosystems.python.pip.reader import read

    return read(claimed)


def _read_poetry(claimed: Claimed) -> Inventories:
    from codegenie.ecosystems.python.poetry.reader import load

    return claimed.each(lambda files, path: load(files, path).inventory())


def _read_uv(claimed: Claimed) -> Inventories:
    from codegenie.ecosystems.python.uv.reader import load

    return claimed.each(lambda files, path: load(files, path).inventory())


def _read_pipenv(claimed: Claimed) -> Inventories:
    from codegenie.ecosystems.python.pipenv.reader import load

    return claimed.each(lambda files, path: load(files, path).inventory())


def _read_pdm(claimed: Claimed) -> Inventories:
    from codegenie.ecosystems.python.pdm import read

    return claimed.each(read)


def _read_pylock(claimed: Claimed) -> Inventories:
    from codegenie.ecosystems.python.pylock import read

    return claimed.each(read)


_REQUIREMENTS = r"(?:[^/]*[-_.])?requirements[^/]*\.txt|requirements/[^/]+\.txt|requirements(?:-dev)?\.(?:lock|pip)"
_SETUP = ("setup.py", "setup.cfg")
_NO_OVERRIDES = frozenset(Method) - {Method.OVERRIDE}
_fixed = partial(Manager, open_project=_open_project, follows=True, looks_for=(".txt",))

PYTHON = Ecosystem(
    name="PyPI",
    purl_type="pypi",
    runtime="Python",
    engines_field="requires-python",
    normalise=pep503.normalise,
    load_scheme=_scheme,
    load_profile=_profile,
    load_layout=_layout,
    logs=_LOGS,
    project_files=("pyproject.toml", "setup.py"),
    managers=(
        _fixed("poetry", r"poetry\.lock", _read_poetry, _NO_OVERRIDES),
        _fixed("uv", r"uv\.lock", _read_uv, frozenset(Method)),
        _fixed("pipenv", r"Pipfile\.lock", _read_pipenv, _NO_OVERRIDES),
        # It comes after those whose exports it must leave to them.
        _fixed("pip", _REQUIREMENTS, _read_pip, _NO_OVERRIDES, told_its_files=True, looks_for=_SETUP),
        Manager("pdm", r"pdm\.lock", _read_pdm),
        Manager("pylock", r"pylock(?:\.[^./]+)?\.toml", _read_pylock),
    ),
    manifests=("pyproject.toml", *_SETUP, "Pipfile", "requirements.in", "constraints.txt"),
    why_unlocked=_why_unlocked,
    read_unlocked=_read_unlocked,
    recognise=recognise,
    language="python",
    always_synced=True,
    generated_folders=(".venv", "__pycache__"),
    load_machine=_machine,
    load_commands=_commands,
    load_runtimes=_runtimes,
)
