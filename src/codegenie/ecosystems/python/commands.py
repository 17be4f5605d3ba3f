"""What Python's commands are for, and what those that make an environment of their own would run in it."""

import posixpath
import re
import shlex
from typing import Any

from codegenie.ecosystems.commands import Call, CommandRules, Opened, Purpose, Script
from codegenie.ecosystems.model import Inventory
from codegenie.ecosystems.python import nox, tox
from codegenie.ecosystems.python.runner import find_test_command
from codegenie.repo.files import Files
from codegenie.text import nested, tomltext

_PYTHON = r"(?:python|pypy)[\d.]*"
_OPTIONS = r"(?: -[WX] [^\s-]\S*| -[A-Za-ln-z]\S*)*"
_PIP = r"(?:pip[\d.]*|uv pip)(?: -\S+)*"
_TOOLS = r"pip|setuptools|wheel|poetry|pipenv|uv|pdm|hatch|tox|nox|virtualenv|pip-tools|build|twine|codecov|coveralls"
_MANAGE = rf"(?:{_PYTHON}{_OPTIONS} )?(?:\S*/)?(?:manage\.py|django-admin(?:\.py)?|django)"

_PURPOSES = (
    (rf"{_PYTHON} -VV?|{_PIP} (list|freeze|show|check|debug)|poetry (show|env info|debug)|uv tree", Purpose.NOTHING),
    (rf"{_PIP} install( -\S+| ({_TOOLS}|(tox|poetry)-[\w-]+)([=<>~!\[]\S*)?)+$|{_PIP} (config|cache)|pipx|pyenv|venv"
     r"|tox|nox|virtualenv|ensurepip|uv (venv|python|tool|cache|self)|poetry (config|env|self)|pdm (config|use|venv)"
     r"|hatch env|(source|\.) \S*(activate|poetry/env)|deactivate|\S*(get-pip|(get|install)-poetry)\.py", Purpose.TOOL),
    (rf"{_PIP} (install|sync)|pip-sync|(poetry|pipenv|pdm|uv|rye)( -\S+)* (install|sync)|flit install"
     r"|setup\.py (install|develop)", Purpose.INSTALL),
    (rf"{_PIP} (uninstall|compile)|pip-compile|(poetry|pipenv|pdm|uv) (lock|update|add|remove|export|requirements)"
     r"|rm( \S+)* (\./)?(\.venv/?|(poetry|uv|Pipfile|pdm)\.lock)", Purpose.UNDO),
    (rf"twine|build|pyproject-build|(poetry|uv|pdm|hatch|flit) (build|publish|version)|{_PIP} (wheel|download)"
     r"|setup\.py( \S+)* (sdist|bdist\S*|upload)|cibuildwheel|pyinstaller", Purpose.PUBLISH),
    (r"coverage (report|html|xml|json|lcov|combine|erase)|diff-cover|coverage-badge", Purpose.REPORT),
    (r"codecov|coveralls|smokeshow", Purpose.UPLOAD),
    (r"flake8|ruff|black|isort|pylint|mypy|pyright|pytype|pyflakes|pycodestyle|pep8|pydocstyle|bandit|safety|pip-audit"
     r"|yapf|autoflake|vulture|check-manifest|pre[-_]commit|djlint|ty|interrogate|(poetry|pipenv) check|hatch fmt"
     rf"|setup\.py check|{_MANAGE} makemigrations( .*)? --check", Purpose.LINT),
    (r"sphinx(-\w+)?|mkdocs|pdoc", Purpose.DOCS),
    (r"playwright", Purpose.BROWSER),
    (rf"pytest|py\.test|unittest|nose2?|nosetests|trial|green|behave|stestr|ward|{_MANAGE} test|setup\.py (py)?test"
     r"|flask test|(\S*/)?(run_?tests?|tests?|test_\w+|\w+_tests?)\.py", Purpose.TEST),
    (r"(nltk\.downloader|spacy download)", Purpose.NETWORK),
)  # fmt: skip
_LAUNCHERS = (
    rf"{_PYTHON}{_OPTIONS}(?: -m)?"
    r"|coverage run(?: --(?:source|omit|include|rcfile|data-file|concurrency) [^\s-]\S*| -(?!m )\S+)*(?: -m)?"
)
_SETTINGS = re.compile(r"(\w+/){0,2}settings(/(base|common|__init__))?\.py")
# The project's own wheel or source archive, which an earlier step or job built.
_BUILT = re.compile(r"^(?:\$\(.*\bdist/.*\)|(?:\./)?(?:dist|wheelhouse)/[^\[]+)(?=\[|$)")
_RUNS_IN_ENVIRONMENT = ("poetry", "uv", "pipenv", "pdm", "hatch", "rye", "pipx")
_SELECTS = ("--extra", "--group", "--only-group", "--no-group", "--package")
_ADDS = {"--with": "", "-w": "", "--with-requirements": "-r ", "--with-editable": "-e "}
_MOVES = ("--directory", "-C")
_VALUED = (
    *_SELECTS, *_ADDS, *_MOVES, "--python", "-p", "--project", "-P", "--env-file", "--resolution", "--from", "--spec",
    "--index", "--exclude-newer", "--python-preference", "--prerelease",
)  # fmt: skip


def _open(call: Call) -> Opened | None:
    program = call.words[0]
    if inside := re.fullmatch(r"(?:\S*/)?(?:\.?v?env|\.tox|virtualenv)[^/]*(?:/[^/]+)?/bin/([^/]+)", program):
        return Opened([Script(call.after(1, inside[1]))])
    if re.fullmatch(r"(python[23]\.\d+|python2|pypy[\d.]*)", program):  # the environment has one Python, as `python`
        return Opened([Script(call.after(1, "python"))])
    if module := re.match(rf"{_PYTHON}{_OPTIONS} -I?m (?=(tox|nox|{'|'.join(_RUNS_IN_ENVIRONMENT)})\b)", _line(call)):
        return Opened([Script(call.after(len(module[0].split())))])
    if re.match(rf"(?:{_PYTHON} -m )?{_PIP} install ", _line(call)) and any(map(_BUILT.match, call.words)):
        return Opened([Script(shlex.join(_BUILT.sub(".", word) for word in call.words))])
    if program == "tox":
        return tox.opened(call)
    if program == "nox":
        return nox.opened(call)
    if program == "uvx" or _line(call).startswith("uv tool run "):
        return _in_environment(call, 1 if program == "uvx" else 3)
    if program in _RUNS_IN_ENVIRONMENT and "run" in call.words[1:5]:
        return _in_environment(call, 1)
    if _line(call).startswith("hatch test"):
        return Opened([Script("pip install pytest"), Script("python -m pytest")])
    return _task(call, 1) if program in ("poe", "task", "pdm") else None


def _line(call: Call) -> str:
    return " ".join(call.words)


def _in_environment(call: Call, at: int) -> Opened | None:
    """The command after `poetry run` and the like, and an install for the packages that the flags add."""
    selected, added, folder, module = [], [], None, False
    while at < len(call.words) and (call.words[at] == "run" or call.words[at].startswith(("-", "+"))):
        flag, joined, value = call.words[at].partition("=")
        if flag in _VALUED and not joined:
            at += 1
            value = "".join(call.words[at : at + 1])
        if flag in (*_SELECTS, "--all-extras", "--all-groups", "--all-packages"):
            selected.append(f"{flag} {shlex.quote(value)}" if value else flag)
        elif flag in _ADDS:
            added += [_ADDS[flag] + shlex.quote(each) for each in re.split(r",(?=[A-Za-z][^\]]*(?:\[|$))", value)]
        folder = call.path(value) if flag in _MOVES else folder
        module = module or flag in ("-m", "--module")
        at += 1
    if at >= len(call.words):
        return None
    installs = [
        f"{start} {' '.join(words)}" for start, words in (("uv sync", selected), ("pip install", added)) if words
    ]
    if task := _task(call, at):
        return task
    start = ["python -m"] if module else ["python"] if call.words[at].endswith(".py") else []
    return Opened([Script(text, folder=folder) for text in (*installs, call.after(at, *start))])


def _task(call: Call, at: int) -> Opened | None:
    """A named command of the manager's or a task runner's settings."""
    program, name = call.words[0], "".join(call.words[at : at + 1])
    file = call.read("Pipfile" if program == "pipenv" else "pyproject.toml")
    settings = tomltext.load(file) if file else {}
    installs: list[str] = []
    if program == "hatch":
        chosen, _, name = name.rpartition(":")
        own = call.read("hatch.toml")
        environments = nested.table(tomltext.load(own) if own else nested.at(settings, "tool", "hatch"), "envs")
        environment = nested.table(environments, "default") | nested.table(environments, chosen.partition(".")[0])
        tasks = nested.table(environments, "default", "scripts") | nested.table(environment, "scripts")
        needs = [*nested.texts(environment, "dependencies"), *nested.texts(environment, "extra-dependencies")]
        needs += [f".[{extra}]" for extra in nested.texts(environment, "features")]
        installs = [shlex.join(["pip", "install", *needs])] if needs else []
        tasks = {name: name} | tasks
    else:
        places = {"pdm": ("tool", "pdm", "scripts"), "rye": ("tool", "rye", "scripts"), "pipenv": ("scripts",)}
        places |= {"poe": ("tool", "poe", "tasks"), "task": ("tool", "taskipy", "tasks")}
        tasks = nested.table(settings, *places[program]) if program in places else {}
    if file is None or name not in tasks:
        return None
    lines = _task_lines(tasks, name, frozenset())
    lines[-1:] = [call.after(at + 1, line) for line in lines[-1:]]
    return Opened([Script(text, file.name) for text in (*installs, *lines)], name=name)


def _task_lines(tasks: dict[str, Any], name: str, seen: frozenset[str]) -> list[str]:
    task, lines = tasks[name], []
    if command := nested.array(task, "cmd"):
        return [shlex.join(map(str, command))]
    forms = (nested.texts(task, key) for key in ("cmd", "shell", "composite", "sequence", "chain"))
    for line in nested.texts(task) or next(filter(None, forms), []):
        first, _, rest = re.sub(r"\{args(?::([^}]*))?\}", r"\1", line).partition(" ")
        is_task = first in tasks and first not in seen | {name} and len(seen) < 3
        inner = _task_lines(tasks, first, seen | {name}) if is_task else [first]
        lines += [*inner[:-1], f"{''.join(inner[-1:])} {rest}".strip()]
    return lines[:50]


def _usual_steps(files: Files, folder: str) -> list[Script]:
    """With a manifest of static files, Django renders no page until they are collected."""
    start = posixpath.join(folder, "")
    settings = [path for path in files.paths if path.startswith(start) and _SETTINGS.fullmatch(path[len(start) :])]
    for path, data in sorted(files.read_many(settings, 1 << 20).items()) if f"{start}manage.py" in files.paths else ():
        if found := re.search(rb"(?m)^[^#\n]*ManifestStaticFilesStorage", data):
            return [Script("python manage.py collectstatic --noinput", path, data.count(b"\n", 0, found.end()) + 1)]
    return []


def _manifest_test(files: Files, folder: str, inventory: Inventory) -> str | None:
    return find_test_command(files, folder, any(package.name == "pytest" for package in inventory.packages.values()))


RULES = CommandRules(
    programs=rf"{_PYTHON}|pip[\d.]*|poetry|uv|uvx|pipenv|pdm|hatch|tox|nox|coverage|alembic|flask|django-admin|\S+\.py",
    launchers=_LAUNCHERS,
    purposes=_PURPOSES,
    open=_open,
    usual_tests=[(name, "tox") for name in tox.FILES] + [("noxfile.py", "nox")],
    usual_steps=_usual_steps,
    orb_commands={"circleci/python/test": "python -m pytest"},
    manifest_test=_manifest_test,
    partial_flags=r"--(?:splits|group|shard-id|num-shards|test-group|test-group-count)[= ]\d+",
    mode_variables=("DJANGO_SETTINGS_MODULE", "FLASK_ENV", "PYTHONPATH"),
    drivers={
        "postgresql": "psycopg psycopg2 psycopg2-binary psycopg-binary asyncpg pg8000 aiopg",
        "mysql": "mysqlclient pymysql aiomysql asyncmy mysql-connector-python mariadb",
        "redis": "redis aioredis valkey",
        "mongodb": "pymongo motor mongoengine",
    },
    suffixes=(".py",),
)
