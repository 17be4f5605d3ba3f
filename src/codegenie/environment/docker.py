"""Reads a job's `docker` and `docker compose` commands: which servers they start, and what they run inside."""

import posixpath
from typing import NamedTuple

from codegenie.ecosystems.commands import Call, Script, Setting
from codegenie.environment import compose
from codegenie.environment.ci.job import Container, values
from codegenie.environment.containers import Invocation, kind_of
from codegenie.environment.scope import Scope
from codegenie.environment.variables import read_dotenv


class Effect(NamedTuple):
    containers: list[Container]
    scripts: list[Script]
    only_tests: bool = False  # a script that runs no tests may be a server, or need its image, so it is not taken


def effect_of(call: Call, scope: Scope, file: str, line: int | None) -> Effect:
    if call.words[0].endswith("-compose"):
        return _compose(call, 1, scope, file, line)
    if call.words[1:2] == ["compose"]:
        return _compose(call, 2, scope, file, line)
    at = 2 if call.words[1:2] == ["container"] else 1
    if call.words[at : at + 1] not in (["run"], ["create"], ["exec"]):
        return Effect([], [])
    run = Invocation.of(call.words, at + 1)
    variables = {name: each for path in run.given("--env-file") for name, each in _dotenv(call, path).items()}
    variables |= {name: Setting(value, file, line) for name, value in run.variables(call.variables).items()}
    if call.words[at] != "exec" and kind_of(run.subject):
        hosts, ports = run.given("--name", "--hostname", "--network-alias"), run.given("-p", "--publish")
        command = " ".join(call.words[run.command_at :])
        return Effect([Container(run.subject, file, line, hosts, values(variables), ports, command)], [])
    return Effect([], [Script(call.after(run.command_at), variables=variables)], only_tests=True)


def _dotenv(call: Call, name: str) -> dict[str, Setting]:
    return read_dotenv(call.files, call.path(name))


def _compose(call: Call, at: int, scope: Scope, file: str, line: int | None) -> Effect:
    whole = Invocation.of(call.words, at)
    named = whole.given("-f", "--file") or list(filter(None, call.variables.get("COMPOSE_FILE", "").split(":")))
    paths, folder = [call.path(name) for name in named], call.folder
    while not (paths := paths or compose.files_in(call.files, folder)) and folder:
        folder = posixpath.dirname(folder)
    known = {name: each.value for path in whole.given("--env-file") for name, each in _dotenv(call, path).items()}
    services = compose.read(call.files, paths, known | dict(call.variables))
    rest = call.words[whole.command_at :]

    def script(service: compose.ComposeService, text: str, given: dict[str, str]) -> Script:
        variables = service.variables | {name: Setting(value, file, line) for name, value in given.items()}
        folder = call.folder if service.context is None else service.context
        is_shared = scope.folder.startswith(folder) and scope.owner(folder) is None
        return Script(text, folder=scope.folder if is_shared else folder, variables=variables)

    if whole.subject in ("up", "start"):
        names = [*rest, *(services if whole.given("--profile") and not set(rest) & set(services) else ())]
        running = list(compose.started(services, names))
        awaited = [] if {"-d", "--detach", "--wait"} & set(rest) else running
        scripts = [script(each, each.container.command, {}) for each in awaited if not kind_of(each.container.image)]
        return Effect([each.container for each in running], scripts, only_tests=True)
    run = Invocation.of(call.words, whole.command_at)
    if whole.subject not in ("run", "exec") or run.subject not in services:
        return Effect([], [])
    service = services[run.subject]
    text = call.after(run.command_at) if call.words[run.command_at :] else service.container.command
    running = [] if "--no-deps" in run.options else list(compose.started(services, [run.subject]))
    is_server = kind_of(service.container.image) is not None
    may_serve = not call.words[run.command_at :] or bool(run.given("-d", "--detach"))
    inside = Script(text) if is_server else script(service, text, run.variables(call.variables))
    return Effect([each.container for each in running], [inside], only_tests=is_server or may_serve)
