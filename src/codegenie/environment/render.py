"""Shows an environment, with the values masked that look like secrets."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from codegenie.environment.model import Environment, Part, Runtime, Service, Step, Variable
from codegenie.environment.variables import is_secret
from codegenie.gather.probes.runtime.launch import may_be_secret, scrubbed
from codegenie.secrets.redact import MASK, redact, short

_MOST_NAMES = 6
# A password that is joined to its option or its user, as in `mysql -pPASSWORD` and `curl -u USER:PASSWORD`.
_JOINED_PASSWORD = re.compile(
    r"""(\b(?:mysql\w*|mariadb)\b[^;&|\n]{0,300}? -p|\bcurl\b[^;&|\n]{0,300}? (?:-u|--user) ?["']?[^\s:]*:)"""
    r"""(?!["']?\$)(?:"[^"]+"|'[^']+'|[^\s"';&|]+)"""
)

_MOST_SERIES = 8


def masked(environment: Environment) -> Environment:
    """The form that may be stored or shown."""

    def step(each: Step) -> Step:
        return replace(each, command=redact(_scrubbed(each.command)))

    def service(each: Service) -> Service:
        return replace(each, password=each.password and MASK, root_password=each.root_password and MASK)

    def variable(each: Variable) -> Variable:
        may_be = may_be_secret(each.name) and not re.fullmatch(r"(?i)true|false|\d{1,3}|https?://.*", each.value)
        return replace(each, value=MASK if each.value and (may_be or is_secret(each.name)) else redact(each.value))

    return replace(
        environment,
        services=tuple(map(service, environment.services)),
        variables=tuple(map(variable, environment.variables)),
        installs=tuple(map(step, environment.installs)),
        steps=tuple(map(step, environment.steps)),
        test=environment.test and step(environment.test),
        passed_over=tuple(replace(each, command=short(_scrubbed(each.command))) for each in environment.passed_over),
    )


def _scrubbed(command: str) -> str:
    return _JOINED_PASSWORD.sub(lambda found: found[1] + MASK, scrubbed(command))


def rows(environment: Environment, whole: bool) -> Iterator[tuple[str, str, str]]:
    """A label, a text and an origin for each part of a masked environment. Unless `whole`, the rows are few."""

    def row(label: str, text: str, part: Part) -> tuple[str, str, str]:
        return label, text if whole else short(text, 100), part.origin

    if job := environment.job:
        yield row("job", job.name, job)
    if runtime := environment.runtime:
        yield row("runtime", _runtime(runtime), runtime)
        if manager := runtime.manager:
            yield row("manager", f"{manager.name} {manager.version}", manager)
        for oldest in environment.runs_on[:1]:
            if oldest.version != runtime.version and not f"{runtime.used}.".startswith(f"{oldest.version}."):
                yield row("oldest", f"{runtime.name} {oldest.version}", oldest)
    yield from (row("service", _service(each), each) for each in environment.services)
    if whole:
        yield from (row("variable", f"{each.name}={each.value}", each) for each in environment.variables)
        yield from (row("packages", each.command, each) for each in environment.installs)
    else:
        for file in dict.fromkeys(each.file for each in environment.variables):
            names = [each.name for each in environment.variables if each.file == file]
            more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
            yield "variables", ", ".join(names[:_MOST_NAMES]) + more, file or ""
    yield from (row("step", each.command, each) for each in environment.steps)
    if whole:
        yield row("test", environment.test.command if environment.test else "none found", environment.test or Part())
        yield from (
            row("not run", f"{short(each.command, 70)}: {each.reason}", each) for each in environment.passed_over
        )
    yield from (("warning", text, "") for text in environment.warnings)


def lines(environment: Environment, whole: bool = False) -> list[str]:
    found = []
    for label, text, origin in rows(environment, whole):
        found += f"  {label:9} {text}{f'  ({origin})' if origin else ''}".replace("\n", f"\n{'':12}").split("\n")
    return found


def _runtime(runtime: Runtime) -> str:
    text = f"{runtime.name} {runtime.version}"
    if runtime.used:
        is_wanted = any(f"{runtime.used}.".startswith(f"{each}.") for each in (runtime.version, *runtime.others))
        text = f"{runtime.name} {runtime.used}" + ("" if is_wanted else f", in place of {runtime.version}")
    elif len(runtime.others) > _MOST_SERIES:
        text += f", or any back to {runtime.others[-1]} if this machine has one"
    elif runtime.others:
        text += f", or {', '.join(runtime.others)} if this machine has one"
    return f"{text}, for a lockfile of {runtime.locked_on}" if runtime.locked_on else text


def _service(service: Service) -> str:
    details = {"user": service.user, "database": service.database, "also named": " and ".join(service.hosts)}
    title = " ".join(filter(None, [service.name, service.version, f"on port {service.port}"]))
    return ", ".join([title, *(f"{label} {value}" for label, value in details.items() if value)])
