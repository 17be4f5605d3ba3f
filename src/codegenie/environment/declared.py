"""The services and example variables that a project's tests use."""

import posixpath
import re
import shlex
from collections.abc import Collection, Iterator, Sequence

from codegenie.ecosystems.commands import read_text
from codegenie.environment import compose, orm_settings
from codegenie.environment.candidates import Candidate
from codegenie.environment.ci.job import Container
from codegenie.environment.containers import KINDS, kind_of, service_of
from codegenie.environment.model import Environment, Service, Step, Variable
from codegenie.environment.scope import Scope
from codegenie.environment.variables import example_in, may_be_set, read_dotenv
from codegenie.repo.files import matcher
from codegenie.repo.paths import role_of

_MOST_FILES_READ = 400
_LARGEST_FILE = 200_000
_COMMITTED = (".env", ".env.test", ".env.testing")
_TO_BE_FILLED = re.compile(r"<.*>|\{\{.*\}\}|\[.*[a-z] [a-z].*\]|/path/to/.*")
_EXAMPLE_CONFIG = re.compile(r"((?:[^/]+/){0,3}\w*config(?:\.\w+)?)[.-](?:example|sample)(\.\w+)?")
_MAKES_DOTENV = re.compile(r"(?:\b(?:cp|mv|ln|sed|cat) |=).*(?<![\w.])\.env\b")
_SWITCH = re.compile(r"(?i)true|false|yes|no|on|off")


def example_of(scope: Scope) -> str | None:
    """The project's file of example variables: in its folder, or in one above that is no other project's."""
    folder = scope.folder
    while not (path := example_in(scope.files, folder)) and folder:
        folder = posixpath.dirname(folder)
    return None if folder in scope.other_projects else path


def example_variables(scope: Scope, path: str, job: Environment) -> list[Variable]:
    """Those that can do no harm: a variable outranks the project's own defaults, and the files that it loads."""
    folder, name = posixpath.split(path)
    if any(_MAKES_DOTENV.search(step.command) and name not in step.command for step in job.steps):
        return []  # the job makes a .env of its own
    taken = {variable.name for variable in job.variables}
    taken |= {key for each in _COMMITTED for key in read_dotenv(scope.files, posixpath.join(folder, each))}
    return [
        Variable(key, each.value, file=each.file, line=each.line)
        for key, each in read_dotenv(scope.files, path).items()
        if each.value and key not in taken and may_be_set(key, each.value) and not _TO_BE_FILLED.fullmatch(each.value)
        if "test" in each.value or not (key in scope.rules.mode_variables or key in ("ENV", "APP_ENV", "ENVIRONMENT"))
    ]


def beside_ci(variables: Sequence[Variable], services: Sequence[Service]) -> list[Variable]:
    """The example's variables for tests that pass in CI without them: no switch, and none for an absent service."""
    started = {KINDS[service.name].words for service in services}
    absent = [kind.words for kind in KINDS.values() if kind.words not in started]
    if not started:
        absent.append(r"^(db|database)_")
    return [
        variable
        for variable in variables
        if not _SWITCH.fullmatch(variable.value)
        and not any(re.search(words, f"{variable.name}={variable.value}".lower()) for words in absent)
    ]


def copy_step(scope: Scope, path: str, job: Environment) -> list[Step]:
    """Copies the example to the name that the project loads, unless that file is there or a step makes it."""
    target = posixpath.join(posixpath.dirname(path), ".env.test" if ".env.test." in path else ".env")
    if target in scope.files.paths or any(".env" in step.command for step in job.steps):
        return []
    return [Step(f"cp {scope.relative(path)} {scope.relative(target)}", file=path)]


def usual_steps(scope: Scope) -> list[Step]:
    """What people do by hand in a fresh clone: copy the examples of config files that git ignores, and the like."""
    ignore = read_text(scope.files, posixpath.join(scope.folder, ".gitignore")) or read_text(scope.files, ".gitignore")
    is_ignored = matcher(ignore.text.split("\n") if ignore else [], lenient=True)
    copies = {}
    for path in sorted(scope.files.paths):
        if (named := _EXAMPLE_CONFIG.fullmatch(path)) and scope.owner(path) == scope.folder:
            target = named[1] + (named[2] or "")
            is_code = target.endswith((".json", *scope.rules.suffixes))
            if is_code and target not in scope.files.paths and is_ignored(scope.relative(target)):
                copies[target] = Step(shlex.join(["cp", scope.relative(path), scope.relative(target)]), file=path)
    usual = scope.rules.usual_steps(scope.files, scope.folder)
    return [*copies.values(), *(Step(script.text, file=script.file, line=script.line) for script in usual)]


def services(
    scope: Scope, chosen: Candidate | None, own: Sequence[Variable], examples: Sequence[Variable]
) -> list[Service]:
    """Those that the job starts. Where it is no CI job, or names one that it does not start, those of Compose.

    With no CI job, an ORM's settings or a test file's name can ask for one too.
    """
    loaded = (read_dotenv(scope.files, posixpath.join(folder, ".env")) for folder in {scope.folder, ""})
    wanted = _text(own) or "\n".join([_text(examples), *(f"{n}={s.value}" for e in loaded for n, s in e.items())])
    containers = list(chosen.containers) if chosen else []
    if not containers:
        is_ci = chosen is not None and chosen.is_ci
        evidence = _text(own) if is_ci else _text([*own, *examples])
        for container in _composed(scope):
            kind = kind_of(container.image)
            is_named = kind and _names(evidence, kind, container) and (own or _is_beside(scope, container))
            if is_named or (kind and not is_ci and _talks_to(scope, kind, container)):
                containers.append(container)
        if not is_ci:
            composed = {kind_of(container.image) for container in containers}
            configured = (each for each in orm_settings.databases(scope) if each.image not in composed)
            containers += [each for each in configured if _has_driver(scope, each.image)]
            containers += _named_by_tests(scope, {kind_of(container.image) for container in containers})
    return _one_for_each_port(containers, wanted)


def started_by_job(chosen: Candidate, own: Sequence[Variable]) -> list[Service]:
    """The job's own services, which take no other file to tell."""
    return _one_for_each_port(chosen.containers, _text(own))


def _one_for_each_port(containers: Sequence[Container], wanted: str) -> list[Service]:
    found: dict[int, Service] = {}
    for service in filter(None, (service_of(container, wanted) for container in containers)):
        if service.port not in found or (service.version and not found[service.port].version):
            found[service.port] = service
    return list(found.values())


def _text(variables: Sequence[Variable]) -> str:
    return "\n".join(f"{variable.name}={variable.value}" for variable in variables)


def _composed(scope: Scope) -> Iterator[Container]:
    """The containers of the Compose file that is nearest to the project. One for the tests comes first."""
    folders = [scope.folder]
    while folders[-1]:
        folders.append(posixpath.dirname(folders[-1]))
    for folder in (posixpath.join(each, inner).rstrip("/") for each in folders for inner in ("", "test", "tests")):
        main = compose.files_in(scope.files, folder)
        variants = (compose.files_in(scope.files, folder, name) for name in ("test", "ci", "dev", "local"))
        testing, ci, *others = variants
        for paths in filter(None, [testing, ci, main, *others]):
            services = compose.read(scope.files, paths, {})
            if servers := [each.container for each in compose.started(services, []) if kind_of(each.container.image)]:
                yield from servers
                return


def _is_beside(scope: Scope, container: Container) -> bool:
    return scope.owner(container.file) == scope.folder


def _names(text: str, kind: str, container: Container) -> bool:
    hosts = "".join(rf"|(?:[@=]|//){re.escape(host)}(?::\d|/|$)" for host in container.hosts)
    return bool(re.search(rf"(?im){KINDS[kind].words}|\b{KINDS[kind].port}\b{hosts}", text))


def _named_by_tests(scope: Scope, started: Collection[str | None]) -> Iterator[Container]:
    """A server for each driver that has a test file of its own, such as `redis_store.test.js`."""
    kinds = [kind for kind in scope.rules.drivers if kind not in started and _has_driver(scope, kind)]
    code = (path for path in scope.files.paths if kinds and path.endswith(scope.rules.suffixes))
    tests = sorted(path for path in code if role_of(path) == "test" and scope.owner(path) == scope.folder)
    for kind in kinds:
        named = (path for path in tests if re.search(KINDS[kind].words, posixpath.basename(path).lower()))
        if path := next(named, None):
            yield Container(kind, path, None)


def _has_driver(scope: Scope, kind: str) -> bool:
    drivers = scope.rules.drivers["mysql" if kind == "mariadb" else kind].split()
    return any(package.name in drivers for package in scope.inventory.packages.values())


def _talks_to(scope: Scope, kind: str, container: Container) -> bool:
    """Whether the project has a driver for a service, or its code names the service's port."""
    if _has_driver(scope, kind):
        return True
    ports = {str(KINDS[kind].port), *(number for port in container.ports for number in re.findall(r"\d{4,5}", port))}
    start = posixpath.join(scope.folder, "")
    own = [path for path in scope.files.paths if path.startswith(start) and path.endswith(scope.rules.suffixes)]
    own.sort(key=lambda path: ("test" not in path, path))
    texts = scope.files.read_many(own[:_MOST_FILES_READ], _LARGEST_FILE).values()
    return any(re.search(rf"\b(?:{'|'.join(ports)})\b".encode(), text) for text in texts)
