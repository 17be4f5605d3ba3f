"""Names the likeliest cause of a failure in the environment, and the line of config that mends it."""

import json
import posixpath
import re
from typing import NamedTuple

from codegenie.config import REPO_CONFIG
from codegenie.ecosystems.commands import Purpose
from codegenie.ecosystems.conda import numbers
from codegenie.ecosystems.hints import FAILED_LOOKUP
from codegenie.ecosystems.supported import ECOSYSTEMS
from codegenie.environment.containers import KINDS, kind_of
from codegenie.environment.model import Environment
from codegenie.environment.render import masked
from codegenie.environment.variables import may_be_set

_LOCAL = r"(?:localhost|127\.0\.0\.1|::1|0\.0\.0\.0)"
# As Node, libpq, asyncio, redis-py and pymongo word it.
_REFUSED = re.compile(
    rf"ECONNREFUSED {_LOCAL}:(\d+)|port (\d+) failed: Connection refused|connections on port (\d+)\?|\.s\.PGSQL\.(\d+)"
    rf"|Connect call failed \('{_LOCAL}', (\d+)|{_LOCAL}:(\d+)[.:] (?:\[Errno 111\] )?Connection refused"
)
_REFUSED_MYSQL = re.compile(rf"Can't connect to (?:local (?:MySQL )?server|(?:MySQL )?server on '{_LOCAL}')")
_NAME = r"([A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+)"
_UNSET = re.compile(
    rf"(?m)KeyError: '{_NAME}'|(?i:env(?:ironment)? var(?:iable)?s?)(?: not found| is missing| missing)?:? \W?{_NAME}"
    rf"|(?:Set the|[Mm]issing(?: required)?) \W?{_NAME}\W? env|Config '{_NAME}' is missing"
    rf"|^(?:E +)?{_NAME}\n.*[Ff]ield required"
    rf"|(?<![\w.])(?<!ReferenceError: ){_NAME}\W{{0,2}} (?:env(?:ironment)? var(?:iable)? )?"
    r"(?:is not set|not set|is required|must be set|is missing|not found\. Declare|unbound variable|parameter not set)"
)
_NO_PROGRAM = re.compile(
    r"(?m)sh: (?:(?:line )?\d+: )?([\w.+-]+): (?:command )?not found|spawn(?:Sync)? ([\w.+-]+) ENOENT"
)
_NO_FILE = re.compile(r"(?:No such file or directory:|ENOENT[^'\n]{0,80}|Cannot find module) '([^'\n]{1,200})'")
_NO_OBJECT = re.compile(r"""(database|role) \\?"(\w+)\\?" does not exist|Unknown (database) '(\w+)'""")
_RESERVED_HOST = re.compile(r"(^|\.)(example(\.\w+)?|invalid|test|local|localhost)$")
_CAN_RUN = [f"it {each}" for each in (Purpose.LINT, Purpose.DOCS, Purpose.PUBLISH, Purpose.LATE, Purpose.REPORT)]
_LONGEST = 200_000


class Cause(NamedTuple):
    problem: str
    line: str | None = None  # for the repository's config. None if only the user can mend it, as `problem` then says

    def sentence(self, folder: str = "") -> str:
        """`folder` is the project's."""
        table = f", under [project.{json.dumps(folder)}]" if folder else ""
        return f"{self.problem} Add to {REPO_CONFIG}{table}: {self.line}" if self.line else self.problem


def cause_of(environment: Environment, failure: str) -> Cause | None:
    """None if the text does not show the cause plainly."""
    finders = (_runtime, _variable, _service, _database, _program, _passed_over, _host)
    shown, text = masked(environment), failure[:_LONGEST]
    return next(filter(None, (find(shown, text) for find in finders)), None)


def _first(found: re.Match[str]) -> str:
    return next(filter(None, found.groups()))


def _runtime(environment: Environment, text: str) -> Cause | None:
    runtime = environment.runtime
    ecosystem = next((each for each in ECOSYSTEMS if runtime and each.runtime.lower() == runtime.name.lower()), None)
    if not runtime or not ecosystem:
        return None
    is_another = runtime.used and not f"{runtime.used}.".startswith(f"{runtime.version}.")
    running = runtime.used if runtime.used and is_another else runtime.version
    for signs, is_new in ((ecosystem.logs.needs_older, True), (ecosystem.logs.needs_newer, False)):
        for pattern, version in signs:
            if found := re.search(pattern, text):
                wanted = version or found[1]
                used = numbers(running)[: len(numbers(wanted))]
                if used != numbers(wanted) and (used > numbers(wanted)) == is_new:
                    problem = f"{ecosystem.runtime} {running} is too {'new' if is_new else 'old'} ({found[0]})."
                    return Cause(problem, f'runtime.{runtime.name.lower()} = "{wanted}"')
    return None


def _variable(environment: Environment, text: str) -> Cause | None:
    known = {variable.name for variable in environment.variables if variable.value}
    for found in _UNSET.finditer(text):
        name, around = _first(found), text[max(0, found.start() - 400) : found.end() + 80]
        if found[1] and not re.search(r"environ|<frozen os>|/os\.py", around):
            continue
        is_complaint = not found[2] or re.search(r"(?i)missing|not (set|found|defined)|required|must|set the", around)
        if is_complaint and name not in known and may_be_set(name):
            return Cause(
                f"The variable {name} is not set. If its value is a secret, pass --env {name}.",
                f'variables.{name} = "VALUE"',
            )
    return None


def _service(environment: Environment, text: str) -> Cause | None:
    ports = [int(_first(found)) for found in _REFUSED.finditer(text)]
    ports += [KINDS["mysql"].port] if _REFUSED_MYSQL.search(text) else []
    for port in ports:
        usual = [name for name, kind in KINDS.items() if kind.port == port]
        named = [service.name for service in environment.services if re.search(KINDS[service.name].words, text.lower())]
        if (usual or len(named) == 1) and all(service.port != port for service in environment.services):
            name = (usual or named)[0]
            is_moved = any(service.name == name for service in environment.services)
            line = f"services.{name}.port = {port}" if is_moved else f"services.{name} = true"
            return Cause(f"The tests connect to port {port}, where no {name} was started.", line)
    return None


def _database(environment: Environment, text: str) -> Cause | None:
    if not (found := _NO_OBJECT.search(text)):
        return None
    kinds = ("mysql", "mariadb") if found[3] else ("postgresql",)
    key, name = "user" if found[1] == "role" else "database", found[2] or found[4]
    service = next((service for service in environment.services if service.name in kinds), None)
    if service is None or name == (service.user if key == "user" else service.database):
        return None
    return Cause(f"The tests' {service.name} has no {key} {name}.", f'services.{service.name}.{key} = "{name}"')


def _program(environment: Environment, text: str) -> Cause | None:
    if not (found := _NO_PROGRAM.search(text)):
        return None
    program = _first(found)
    if (kind := kind_of(program)) and all(service.name != kind for service in environment.services):
        return Cause(f"The tests start {program}, which is not in the sandbox.", f"services.{kind} = true")
    named = re.compile(rf"\b(?:install|add|i)\b.* {re.escape(program)}(?![\w.-])")
    step = next((step for step in environment.passed_over if named.search(step.command)), None)
    source = f" CI installs it at {step.origin}, which is not run because {step.reason}." if step else ""
    return Cause(
        f"The program {program} is not in the sandbox.{source} Make it one of the project's development packages, "
        "install it under /usr, or name a command that does without it.",
        'test_command = "COMMAND"',
    )


def _passed_over(environment: Environment, text: str) -> Cause | None:
    for path in (posixpath.normpath(name).lstrip("./") for name in _NO_FILE.findall(text) if re.search(r"[./]", name)):
        mention = re.compile(rf"(?<![\w.-]){re.escape(path)}(?![\w.-])")
        for step in (step for step in environment.passed_over if path and mention.search(step.command)):
            problem = f"{path} is missing. The step at {step.origin} names it, and is not run because {step.reason}."
            if step.reason not in _CAN_RUN:
                return Cause(f"{problem} Commit the file, or show it to the sandbox with --mount.")
            commands = [*(each.command for each in environment.steps), step.command]
            return Cause(problem, f"steps = {json.dumps(commands, ensure_ascii=False)}")
    return None


def _host(environment: Environment, text: str) -> Cause | None:
    for host in FAILED_LOOKUP.findall(text):
        if "." in host and not _RESERVED_HOST.search(host):
            return Cause(
                f"The tests reach for {host}, and the sandbox has no network. A repository's config cannot allow a "
                f'host: pass --allow-host {host}, or add allow_hosts = ["{host}"] under [sandbox] in your own config.'
            )
        meant = [name for name, kind in KINDS.items() if re.search(kind.words, host) and name != "mariadb"]
        if host in ("db", "database"):
            meant = [service.name for service in environment.services if service.name != "redis"]
        known = [name for service in environment.services for name in service.hosts]
        if len(meant) == 1 and "." not in host and host not in known:
            names = [*(name for each in environment.services if each.name == meant[0] for name in each.hosts), host]
            line = f"services.{meant[0]}.hosts = {json.dumps(names)}"
            return Cause(f"The tests look for {meant[0]} on the host {host}.", line)
    return None
