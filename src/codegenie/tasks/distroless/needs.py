"""Finds what a service needs as it runs that a distroless image lacks."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from codegenie.gather.probes.code import dynamic
from codegenie.gather.probes.runtime import subprocesses
from codegenie.gather.probes.runtime.dockerfiles import installed_by
from codegenie.gather.probes.runtime.shell_syntax import SHELLS, program
from codegenie.gather.probes.runtime.trace import Traced
from codegenie.tasks.contract import Blocker
from codegenie.tasks.distroless import system
from codegenie.tasks.distroless.facts import TRACE, Service
from codegenie.tasks.distroless.start import Start
from codegenie.tasks.distroless.targets import Runtime

_TOOLING = re.compile(
    r"(?:^|/)(?:\.|scripts?/|tools?/|ci/|setup\.py|noxfile|fabfile|tasks\.py|gulpfile|Gruntfile|[^/]*\.config\.)"
)
_OWN_RUNTIME = re.compile(r"process\.(?:execPath|argv\[0\])|sys\.executable")
_STARTERS = re.compile(r"node|python[\d.]*|npm|npx|yarn|pnpm|uv|poetry|env|sleep|curl|wget|kill|.*-cli\.js")


def of_dockerfile(service: Service) -> Iterator[Blocker]:
    file = service.file
    for pattern, what in system.BASES.items():
        if re.search(pattern, file.final.image):
            yield Blocker(file.path, file.shipped[0].line, f"{file.final.image} has {what}, which the target lacks.")
    commands = [(step, words) for step, words in file.commands(file.shipped) if program(words) in system.INSTALLERS]
    removed = {word for _, words in commands if {"del", "remove", "purge"} & set(words) for word in words[2:]}
    for step, words in commands:
        virtual = re.search(r" (?:--virtual|-t)[ =](\S+)", " ".join(words))
        for name in map(system.name_of, " ".join(map(service.expand, installed_by(words))).split()):
            if not (system.is_spare(name) or name in removed or (virtual and virtual[1] in removed)):
                cure = "if only the build needs it, install it in an earlier stage"
                yield Blocker(file.path, step.line, f"The target lacks the system package {name}; {cure}.")
    for copy in (copy for stage in file.shipped for copy in stage.copies if copy.target == "/" and "/" in copy.sources):
        yield Blocker(file.path, copy.line, "It copies a whole other image in; copy only the files that are needed.")
    for step in file.steps(file.shipped, "ONBUILD"):
        yield Blocker(file.path, step.line, "This is a base for other images, whose builds need its shell.")


def of_packages(service: Service, runtime: Runtime, start: Start) -> Iterator[Blocker]:
    linked = system.LINKED if runtime == "python" else system.LINKED_BY_NODE
    asked = [
        (m.file, each.line, each.name)
        for m in service.manifests(runtime, start.workdir)
        for each in m.requires
        if each.kind == "prod"
    ]
    if runtime == "python":
        commands = service.file.commands(service.file.needed())
        pip = ((step, words) for step, words in commands if "install" in words and "pip" in " ".join(words[:3]))
        asked += [(service.file.path, step.line, system.name_of(word).lower()) for step, words in pip for word in words]
    texts = (service.text(file) for file in {file for file, _, name in asked if name.startswith("psycopg")})
    has_libpq = any(re.search(r"psycopg\b.*binary", text) for text in texts)  # a manifest's row has no extras
    for file, line, name in asked:
        if name in linked and not (name == "psycopg" and has_libpq):
            what, *cure = linked[name].split("; ")
            yield Blocker(
                file, line, "; ".join([f"{name} needs {what} as it runs, which the target lacks", *cure]) + "."
            )


def of_code(service: Service, runtime: Runtime, entries: list[str], notes: list[str]) -> Iterator[Blocker]:
    """With no `entries`, or where they load modules by a computed name, any file but the project's tooling may run."""
    context, reached = service.context, service.reached(entries)
    is_open = not entries or any(
        row.file in reached and row.kind == "computed-import" for row in context.rows(dynamic.PROBE)
    )
    is_open |= runtime == "python" and any(posixpath.basename(path) == "manage.py" for path in service.copied)
    for call in context.rows(subprocesses.PROBE):
        if call.file.endswith(".py") != (runtime == "python") or not (
            call.file in reached or call.file in service.copied
        ):
            continue
        written = " ".join(context.source(call.file).text.split("\n")[call.line - 1 : call.line + 1])
        is_own = re.fullmatch(r"python3?" if runtime == "python" else "node", call.program or "") or (
            not call.program and _OWN_RUNTIME.search(written)
        )
        if is_own and not call.shell:
            continue
        what = "a shell" if call.shell else call.program or "a program whose name is computed"
        if call.file in reached or (is_open and not _TOOLING.search(service.local(call.file))):
            yield Blocker(
                call.file,
                call.line,
                f"{call.through} starts {what}, and the target has only {runtime}; do that work in {runtime}.",
            )
        elif not _TOOLING.search(service.local(call.file)):
            notes.append(f"{call.file}:{call.line} starts {what}. The service was not seen to load that file.")
    heads = (context.head(probe) for probe in (subprocesses.PROBE, dynamic.PROBE))
    for head in heads:
        if head.status == "failed":
            yield Blocker(
                service.file.path,
                service.file.final.line,
                f"The code could not be searched for uses of a shell: {head.reason}.",
            )
        unread = [gap.file for gap in head.gaps if gap.file in reached or gap.file in service.copied]
        notes += [f"{file} could not be searched for uses of a shell." for file in unread]


def of_trace(service: Service, trace: Sequence[tuple[int, Traced]]) -> Iterator[Blocker]:
    """A scenario is itself run by a shell, and may call the service from outside, so those programs do not count."""
    scenarios = {each.name: each.command for each in service.context.gathering.tokens.repo_config.gather.scenarios}
    own = {row.scenario for _, row in trace if row.did == "read" and row.target in service.copied}
    for line, row in trace:
        name, command = program([row.target]), scenarios.get(row.scenario)
        if row.did != "executed" or row.scenario not in own or command is None:
            continue
        if not (
            name in SHELLS
            or _STARTERS.fullmatch(name)
            or name in command
            or "node_modules/" in row.target
            or "venv/" in row.target
        ):
            yield Blocker(
                TRACE, line, f"In the scenario {row.scenario}, the service ran {row.target}, which the target lacks."
            )
