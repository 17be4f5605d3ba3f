"""Decides what an image's service is, where it moves to, and what stands in the way."""

import json
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from codegenie.gather.probes.repository import native
from codegenie.gather.probes.runtime import signals
from codegenie.gather.probes.runtime.dockerfiles import Stage
from codegenie.gather.probes.runtime.shell_syntax import SHELLS, operands, program
from codegenie.gather.probes.runtime.trace import Traced
from codegenie.tasks.distroless import deployments, health, needs, overrides, start, system
from codegenie.tasks.distroless.dockerfile import Declined, Dockerfile, Words
from codegenie.tasks.distroless.health import HealthCheck
from codegenie.tasks.distroless.overrides import Overrides
from codegenie.tasks.distroless.service import Service
from codegenie.tasks.distroless.start import Start
from codegenie.tasks.distroless.survey import Survey
from codegenie.tasks.distroless.targets import Runtime, Target, Targets, order, unpinned
from codegenie.tasks.report import Blocker
from codegenie.text import nested

_Limit = tuple[str, int, str]  # a manifest, a line in it, and the versions of the runtime that it allows

_RUNTIMES: dict[Runtime, str] = {
    "node": r"node(?:js)?|npm|npx|yarn|pnpm",
    "python": r"python[\d.]*|pip3?|uv|poetry|pipenv|gunicorn|uvicorn|flask",
}
_INSTALLS_A_VERSION: dict[Runtime, str] = {
    "node": r"(?:/setup_|/node_)(\d+)\.x|nvm install v?(\d+)|/node-v(\d+)\.",
    "python": r"(?:install|add) (?:[^&;|]* )?python-?(3\.\d+)|/Python-(3\.\d+)\.|(?:pyenv|python) install (3\.\d+)",
}
_BARE = r"ubuntu|debian|alpine|wolfi-base|fedora|ubi.*|\$.*"
# These choose a binary for the C library as they are installed, and a lockfile may not show it.
_FETCHES_A_BINARY = re.compile(r"prisma$|@prisma/client$|@(?:node|napi)-rs/")


@dataclass(frozen=True)
class Plan:
    service: Service
    runtime: Runtime
    version: str | None  # of the runtime now, if it is known
    target: Target
    version_is_assumed: bool  # the target's tag moves, and its image was not read
    start: Start
    survey: Survey
    overrides: Overrides
    code: list[str]  # the repository's files that may run
    health: HealthCheck | None
    native: list[str]  # the signs of compiled Node modules
    handles_sigterm: bool
    blockers: list[Blocker]
    ruled_out: list[Blocker]  # the limits that the target's version does not meet
    notes: list[str]

    @property
    def file(self) -> Dockerfile:
        return self.service.file

    @property
    def ports(self) -> list[int]:
        return [int(port) for text in self.file.final.ports if (port := text.removesuffix("/tcp")).isdecimal()]


def is_distroless(file: Dockerfile, targets: Targets) -> bool:
    final, root = file.final, file.shipped[0]
    if re.search(r"dev\b|debug", final.tag or "") or re.search("wolfi-base|chainguard-base", final.image):
        return False
    known = any(unpinned(root.base) == unpinned(target.image) for target in targets.images)
    return known or bool(re.search(r"(?:^|/)(?:distroless|chainguard)/|^(?:cgr\.dev|dhi\.io)/|^scratch$", final.image))


def runtime_of(file: Dockerfile) -> Runtime | None:
    """The service's runtime: by the shipped stage's base or, if that names none or both, by what the stage runs."""
    base = f"{posixpath.basename(file.final.image)}:{file.final.tag}"
    named = [runtime for runtime in _RUNTIMES if runtime in base or (runtime == "python" and base.startswith("uv:"))]
    if len(named) == 1:
        return named[0]
    said = [word for each in (file.final.entrypoint, file.final.command) if each for word in each.text.split()]
    ran = [name for stage in file.shipped for run in stage.runs for name in run.programs]
    is_bare = re.fullmatch(f"(?:{_BARE}):.*", base)
    for word in (*said, *(ran if is_bare and not set(said) & system.SYSTEM_PROGRAMS else ())):
        for runtime, pattern in _RUNTIMES.items():
            if re.fullmatch(pattern, program([word])):
                return runtime
    return None


def version_of(stage: Stage, runtime: Runtime) -> str | None:
    prefix = "" if posixpath.basename(stage.image) == runtime else rf".*{runtime}(?:js)?-?"
    text = (stage.tag or "") if not prefix else f"{stage.image}:{stage.tag}"
    found = re.match(prefix + (r"(\d+)" if runtime == "node" else r"(\d\.\d+)"), text)
    return found[1] if found else None


def _version_now(service: Service, runtime: Runtime, survey: Survey) -> str | None:
    """The runtime's version: by the base's name, or else by what the build installs, or else as the base says."""
    file = service.file
    scripts = "\n".join(" ".join(map(service.expand, words)) for _, words in file.commands(file.shipped))
    installed = re.search(_INSTALLS_A_VERSION[runtime], scripts)
    return version_of(file.final, runtime) or (next(filter(None, installed.groups())) if installed else survey.version)


def make(
    service: Service, runtime: Runtime, targets: Targets, trace: Sequence[tuple[int, Traced]], survey: Survey
) -> Plan:
    """Plans the migration of one image. Raises Declined if the target has no image for the runtime."""
    file, blockers, check = service.file, list[Blocker](), None
    if not (offered := targets.of(runtime, targets.chosen)):
        raise file.declined(f"The target {targets.chosen} has no {runtime} image; choose another with --target.")
    try:
        started = start.of_image(service, runtime)
    except Declined as declined:
        blockers.append(declined.blocker)
        started = Start(file.final.workdir or "/", file.path, file.final.line)
    try:
        check = health.of_image(file, runtime)
    except Declined as declined:
        blockers.append(declined.blocker)
    version, limits = _version_now(service, runtime, survey), list(_limits(service, runtime, started.workdir))
    target = _nearest([survey.targets.get(each, each) for each in offered], version, limits)
    is_assumed = target.floats and target not in survey.targets.values()
    ruled_out, version_notes = _version_change(file, version, target, is_assumed, limits, targets)
    overridden = overrides.of_service(service, started, target)
    entries = _entries(service, started.workdir, started.words)
    others_run = [*overridden.commands, (runtime, *check.arguments)] if check else overridden.commands
    more = [_entries(service, started.workdir, words) for words in others_run if not _is_inline(words)]
    code, notes = needs.may_run(service, runtime, [entries, *more]), [*version_notes, *started.notes]
    blockers += _of_program(started, runtime)
    blockers += [*needs.of_dockerfile(service), *needs.of_packages(service, runtime, started)]
    if started.words:  # or which files run is not known
        calls, call_notes = needs.of_code(service, runtime, code)
        blockers += [*calls, *needs.of_trace(service, trace), *needs.of_libraries(service, code)]
        notes += call_notes
        if runtime == "python":
            blockers += needs.of_locales(service, code)
        elif started.runner:
            blockers += needs.of_script_variables(service, started, code)
    blockers += [*overridden.blockers, *deployments.unread(service.context)]
    reached, handlers = service.reached(entries), service.context.rows(signals.PROBE)
    return Plan(
        service=service,
        runtime=runtime,
        version=version,
        target=target,
        version_is_assumed=is_assumed,
        start=started,
        survey=survey,
        overrides=overridden,
        code=code,
        health=check,
        native=list(dict.fromkeys(_native(service))) if runtime == "node" else [],
        handles_sigterm=any(row.signal == "SIGTERM" and row.file in reached for row in handlers),
        blockers=blockers,
        ruled_out=ruled_out,
        notes=list(dict.fromkeys(notes)),
    )


def _nearest(offered: list[Target], version: str | None, limits: list[_Limit]) -> Target:
    """The target that meets the limits, is no older than the runtime is now, and is nearest to it, in that order."""

    def rank(target: Target) -> tuple[bool, bool, int]:
        distance = abs(sum(order(target.version)) - sum(order(version or "99")))
        return not all(target.meets(spec) for _, _, spec in limits), order(target.version) < order(version), distance

    return min(offered, key=rank)


def _version_change(
    file: Dockerfile, version: str | None, target: Target, is_assumed: bool, limits: list[_Limit], targets: Targets
) -> tuple[list[Blocker], list[str]]:
    """A blocker for each limit that the target does not meet, and a note if the runtime's version changes."""
    runtime, has = target.runtime, "is assumed to have" if is_assumed else "has"
    others = [t for t in targets.of(runtime) if t.target != target.target and all(t.meets(s) for _, _, s in limits)]
    keeps = next((f" --target {t.target} keeps {t}." for t in others if t.version == version), "")
    allows = next((f" --target {t.target} has {t}, which it allows." for t in others), " Widen it, or add a target.")
    problem = f"{unpinned(target.image)} {has} {target}.{keeps or allows}"
    unmet = (limit for limit in limits if not target.meets(limit[2]))
    ruled_out = [Blocker(path, line, f"It asks for {runtime} {spec}, and {problem}") for path, line, spec in unmet]
    if version == target.version:
        return ruled_out, []
    was = f"{runtime.title()} {version}" if version else f"the {runtime} of {file.shipped[0].base}"
    allowed = "".join(f" {path} allows that ({spec})." for path, _, spec in limits if target.meets(spec))
    return ruled_out, [f"The runtime changes from {was} to {target}.{allowed}{keeps}"]


def has_plain_base(file: Dockerfile) -> bool:
    """Whether the base is a bare system or an official image of the runtime, and so has nothing of the service's."""
    return bool(re.fullmatch(f"{_BARE}|node|python|uv", posixpath.basename(file.final.image)))


def _limits(service: Service, runtime: Runtime, workdir: str) -> Iterator[_Limit]:
    for manifest in service.manifests(runtime, workdir):
        for engine in (engine for engine in manifest.engines if engine.name == runtime):
            spec = engine.command
            if runtime == "python":
                yield manifest.file, engine.line, f"{spec}.*" if re.fullmatch(r"\d\.\d+", spec) else spec
            elif nested.at(json.loads(service.text(manifest.file)), "engines", "node") == spec:
                yield manifest.file, engine.line, spec  # and not Volta's pin, which is for developers' machines


def _is_inline(command: Words) -> bool:
    """Whether the runtime is given its code on the command line."""
    opening = " ".join([program(command), *command[1:2]])
    return bool(re.fullmatch(r"node -[ep]|node --(?:eval|print)|python[\d.]* -c", opening))


def _entries(service: Service, workdir: str, command: Words) -> list[str]:
    """The repository's files that the command names."""
    words = [word.rpartition("=")[2] for word in command[1:]]
    if re.fullmatch(_RUNTIMES["node"], program(command)) and operands(command)[:1] == (".",):
        package = service.package(workdir)
        words = [str(json.loads(service.text(package.file)).get("main", "index.js"))] if package else []
    modules = [word.partition(":")[0].replace(".", "/") for word in words if re.fullmatch(r"[\w.]+(?::.+)?", word)]
    found = (service.source_of(workdir, word) for word in (*words, *modules) if not word.startswith("-"))
    return [path for path in dict.fromkeys(found) if path and path.endswith((".py", "js", ".ts"))]


def _of_program(started: Start, runtime: Runtime) -> Iterator[Blocker]:
    name = program(started.words)
    other = next(pattern for each, pattern in _RUNTIMES.items() if each != runtime)
    if name in system.THROUGH_A_SHELL:
        yield started.declined(f"{name} starts the service through a shell; start the service directly.").blocker
    elif name in system.SYSTEM_PROGRAMS or name in SHELLS or re.fullmatch(other, name) or name.startswith("$"):
        yield started.declined(f"The image starts {name}, and the target has only {runtime}.").blocker


def _native(service: Service) -> Iterator[str]:
    for row in service.context.rows(native.PROBE):
        if row.file in service.copied and not row.file.endswith((".txt", ".toml", "y.lock", "uv.lock")):
            yield row.package or row.file
    file, copied = service.file, service.copied_manifests
    yield from (each.name for row in copied for each in row.requires if _FETCHES_A_BINARY.match(each.name))
    is_locked = any(re.search(r"(?:-lock\.(?:json|yaml)|yarn\.lock|shrinkwrap\.json)$", p) for p in service.copied)
    on_alpine = [stage for stage in file.needed() if "alpine" in file.lineage(stage)[0].base]
    if not is_locked and any(program(words) in ("npm", "pnpm", "yarn") for _, words in file.commands(on_alpine)):
        asked = (row for row in copied if row.requires and row.ecosystem == "npm")
        yield from (f"whatever {row.file} brings in, which no lockfile shows" for row in asked)
    yield from (name for stage in file.needed() for name in stage.packages if system.COMPILERS.fullmatch(name))
