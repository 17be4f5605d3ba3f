"""Finds where a repository's Compose files, Kubernetes objects, charts and ECS tasks use a Dockerfile's image."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from codegenie.context.facts import Context
from codegenie.errors import BadInput
from codegenie.gather.probes.repository import deployment, manifests, orchestration
from codegenie.gather.probes.repository.deployed import NULL, Deployed, compose_service, workload
from codegenie.gather.probes.runtime.dockerfile_syntax import expand
from codegenie.gather.probes.runtime.dockerfiles import Stage
from codegenie.gather.probes.runtime.images import reference
from codegenie.gather.probes.runtime.launch import Invocation
from codegenie.gather.records import Gap
from codegenie.gather.source import SourceText
from codegenie.repo.paths import folder_of, inside, join, language_of, role_of, upwards
from codegenie.tasks.distroless import system
from codegenie.tasks.distroless.dockerfile import Dockerfile, Words
from codegenie.tasks.report import Blocker
from codegenie.text import jsontext, nested

_DEFAULT_COMPOSE_FILE = re.compile(r"(?:.*/)?(?:docker-)?compose\.ya?ml")
_ECS_FILE = re.compile(r"(?i)(?:task[_-]?def|(?<![a-z])(?:ecs|aws)(?![a-z])).*\.json$")
_HELM_ACTION = r"\{\{(?:(?!\}\})(?s:.))*+\}\}"


@dataclass(frozen=True)
class DeployedCommand:
    """A command that a deployment runs in the image."""

    file: str
    line: int
    field: str  # as the file has it, such as "healthcheck"
    words: Words
    follows_entrypoint: bool = False  # the words take the place of CMD, so the image's ENTRYPOINT is given them


@dataclass(frozen=True)
class Deployment:
    stage: Stage
    uses: list[DeployedCommand]
    rows: tuple[Deployed, ...] = ()  # each file's part of it
    build_context: str | None = None
    needs_entrypoint_at: str | None = None  # the file of a platform that gives CMD to a shell if there is no ENTRYPOINT

    @property
    def file(self) -> str:
        return self.rows[-1].file if self.rows else self.uses[0].file


@dataclass(frozen=True)
class _ComposePart:
    """What one Compose file says of one service."""

    row: Deployed
    body: dict[str, Any]


def of_image(context: Context, file: Dockerfile) -> list[Deployment]:
    """The deployments of a Dockerfile's image. Compose says what it builds; all else is matched by image name."""
    found, by_image = list[Deployment](), list[tuple[str, str, Deployment]]()
    built_as, others = set[str](), set[str]()  # what Compose calls this image, and the others that it builds
    parts = _compose_parts(context)
    for chain in (_chain(part, parts) for part in parts):
        rows = tuple(part.row for part in chain)
        values = _env_file(context, folder_of(rows[-1].file))
        image = _last([row.image for row in rows], values)
        folder = _build_context(chain, values)
        dockerfile = _last([row.dockerfile for row in rows], values) or "Dockerfile"
        if folder is None:
            if image:
                by_image.append(("Compose", image, Deployment(file.final, _compose_uses(chain), rows)))
        elif "$" in folder + dockerfile:  # only its name can tell what it builds
            by_image.append(("Compose", rows[-1].name or "", Deployment(file.final, _compose_uses(chain), rows)))
        elif join(folder, dockerfile) == file.path:
            stage = stage_named(file, _last([row.target for row in rows], values))
            found.append(Deployment(stage, _compose_uses(chain), rows, folder))
            built_as.add(_name_of(image or rows[-1].name or ""))
        else:
            others.add(_name_of(image or rows[-1].name or ""))
    (workloads, _), (tasks, _) = context.derived(_read_charts), context.derived(_read_ecs)
    for row in (*context.rows(deployment.PROBE), *workloads):
        if row.tool in ("Kubernetes", "Helm") and (row.image or row.commands):
            of_image = f" of {reference(row.image).image}" if row.image else ""
            uses = [_use(row.file, field + of_image, call, field == "args") for field, call in row.commands.items()]
            by_image.append(("Kubernetes", row.image or "", Deployment(file.final, uses, (row,))))
    by_image += [("ECS", image, Deployment(file.final, [use])) for image, use in tasks]
    by_image = [(tool, image, each) for tool, image, each in by_image if role_of(each.file) == "source"]
    names = _ImageNames(context, file.path, built_as, others)
    for tool in ("Compose", "Kubernetes", "ECS"):
        own = [(image, each) for used_by, image, each in by_image if used_by == tool]
        certain = [each for image, each in own if names.is_ours(image)]
        if certain or (tool == "Compose" and (built_as or others)):
            found += certain
        else:  # the image may be deployed under a name that the repository does not show
            found += [each for image, each in own if names.may_be_ours(image, each.file)]
    return found


def unread(context: Context) -> Iterator[Blocker]:
    """The deployment files that might run a command in the image, and could not be read."""
    head = context.overview(deployment.PROBE)
    if head.status == "failed":
        yield Blocker(".", 1, f"The deployment files could not be searched for commands: {head.reason}.")
    (_, of_charts), (_, of_ecs) = context.derived(_read_charts), context.derived(_read_ecs)
    for gap in (*head.gaps, *of_charts, *of_ecs):
        if role_of(gap.file) == "source" and gap.file in context.files:
            data = context.source(gap.file).unmasked
            if re.search(rb"\b(?:command|entryPoint|entrypoint|args|healthcheck)\W?:", data):
                cure = "repair it, or exclude it under [gather]"
                yield Blocker(gap.file, 1, f"What it runs in the image is not known, as {gap.reason}; {cure}.")


def stage_named(file: Dockerfile, name: str | None) -> Stage:
    """The stage that a build with this target ends on. One that is not known is taken for the shipped one."""
    if not name:
        return file.stages[-1]
    return next((stage for stage in file.stages if (stage.name or "").lower() == name.lower()), file.final)


def _env_file(context: Context, folder: str) -> dict[str, str]:
    """The variables that Compose reads from the `.env` beside its file."""
    path, values = inside(folder, ".env"), dict[str, str]()
    text = context.source(path).text if path in context.files else ""
    for name, value in re.findall(r"(?m)^[ \t]*(?:export )?(\w+)=(\S*)", text):
        values[name] = expand(value, values, "\\")
    return values


def _last(settings: list[str | None], values: dict[str, str]) -> str | None:
    """The setting that wins a merge, with its variables filled in."""
    given = [each for each in settings if each]
    return expand(given[-1], values, "\\") if given else None


def _use(file: str, field: str, call: Invocation, follows_entrypoint: bool = False) -> DeployedCommand:
    return DeployedCommand(file, call.line, field, call.argv, follows_entrypoint)


def _compose_parts(context: Context) -> list[_ComposePart]:
    paths = dict.fromkeys(row.file for row in context.rows(deployment.PROBE) if row.tool == "Compose")
    return [
        _ComposePart(replace(compose_service(name, body), file=path), body)
        for path in paths
        for name, body in orchestration.compose_services(context.source(path))
    ]


def _extended(part: _ComposePart, parts: list[_ComposePart]) -> list[_ComposePart]:
    """The services that a part `extends`, the furthest first, and then the part itself."""
    chain = [part]
    while True:
        row, extends = chain[0].row, chain[0].body.get("extends")
        name, other = nested.text(extends) or nested.text(extends, "service"), nested.text(extends, "file")
        path = join(folder_of(row.file), other) if other else row.file
        parent = next((each for each in parts if (each.row.file, each.row.name) == (path, name)), None)
        if parent is None or parent in chain:
            return chain
        chain.insert(0, parent)


def _chain(part: _ComposePart, parts: list[_ComposePart]) -> list[_ComposePart]:
    """The parts that Compose merges into this service. Later ones win."""
    own, path = _extended(part, parts), part.row.file
    if _DEFAULT_COMPOSE_FILE.fullmatch(path):
        return own
    is_whole = ".override." not in path and any(map(_says_what_runs, own))
    folders = [folder_of(path)] if is_whole else upwards(folder_of(path))
    bases = [
        each
        for folder in folders
        for each in parts
        if each.row.name == part.row.name and each.row.file != path and folder_of(each.row.file) == folder
        if _DEFAULT_COMPOSE_FILE.fullmatch(each.row.file) or (not is_whole and _says_what_runs(each))
    ]
    if not bases:
        return own
    inherited = _extended(min(bases, key=lambda each: not _DEFAULT_COMPOSE_FILE.fullmatch(each.row.file)), parts)
    if is_whole:  # it may be used alone, with a command of its own, or on top of the other for its health check
        inherited = [_health_check_of(each) for each in inherited]
    return inherited + own


def _says_what_runs(part: _ComposePart) -> bool:
    return bool(part.row.image or _named_context(part))


def _health_check_of(part: _ComposePart) -> _ComposePart:
    body = {key: value for key, value in part.body.items() if key == "healthcheck"}
    return _ComposePart(replace(compose_service(part.row.name or "", body), file=part.row.file), body)


def _named_context(part: _ComposePart) -> str:
    return nested.text(part.body, "build") or nested.text(part.body, "build", "context")


def _build_context(chain: list[_ComposePart], values: dict[str, str]) -> str | None:
    building = [part for part in chain if part.row.build]
    if not building:
        return None
    part = ([each for each in building if _named_context(each)] or building)[-1]
    return join(folder_of(part.row.file), _last([part.row.build], values) or ".")


def _compose_uses(chain: list[_ComposePart]) -> list[DeployedCommand]:
    uses, keeps_entrypoint = dict[str, DeployedCommand](), True
    for part in chain:
        check = nested.table(part.body, "healthcheck")
        if nested.text(check, "disable").lower() == "true" or nested.texts(check, "test") == ["NONE"]:
            uses.pop("healthcheck", None)
        for field in ("entrypoint", "command"):
            if field in part.body:
                uses.pop(field, None)
        if "entrypoint" in part.body:
            keeps_entrypoint = part.body["entrypoint"] in NULL
        uses |= {field: _use(part.row.file, field, call) for field, call in part.row.commands.items()}
    entrypoint, command = uses.pop("entrypoint", None), uses.pop("command", None)
    starts = []
    if entrypoint:
        words = entrypoint.words + (command.words if command else ())
        starts.append(DeployedCommand(entrypoint.file, entrypoint.line, "entrypoint", words))
    elif command:
        starts.append(DeployedCommand(command.file, command.line, "command", command.words, keeps_entrypoint))
    return [*starts, *uses.values()]


def _read_charts(context: Context) -> tuple[list[Deployed], list[Gap]]:
    """The workloads in Helm templates. Plain values are filled in; nothing else of a template is evaluated."""
    rows, gaps = list[Deployed](), list[Gap]()
    for chart in (folder_of(row.file) for row in context.rows(deployment.PROBE) if row.kind == "chart"):
        templates, values_file = inside(chart, "templates/"), inside(chart, "values.yaml")
        for path in (path for path in context.paths if path.startswith(templates) and path.endswith((".yaml", ".yml"))):
            if "containers:" not in (text := context.source(path).text):
                continue
            try:
                values = next(iter(context.source(values_file).yaml), None) if values_file in context.files else None
                source = SourceText(_filled(text, values).encode(), "YAML")
                rows += [replace(row, file=path) for each in orchestration.objects(source) for row in workload(each)]
            except BadInput as error:
                gaps.append(Gap(path, str(error).partition(";")[0]))
    return rows, gaps


def _filled(template: str, values: Any) -> str:
    """The template as YAML with the same line numbers. Every branch of a condition stays."""

    def value(action: re.Match[str]) -> str:
        name = re.match(r"\{\{-?\s*\$?\.Values\.([\w.]+)", action[0])
        text = nested.text(values, *name[1].split(".")) if name else ""
        return (text if re.fullmatch(r"[\w./:@-]+", text) else "unknown") + "\n" * action[0].count("\n")

    whole_lines = rf"(?m)^[ \t]*(?:{_HELM_ACTION}[ \t]*)+$"
    return re.sub(_HELM_ACTION, value, re.sub(whole_lines, lambda lines: "\n" * lines[0].count("\n"), template))


def _read_ecs(context: Context) -> tuple[list[tuple[str, DeployedCommand]], list[Gap]]:
    """The commands that ECS task definitions run, each with its container's image."""
    commands, gaps = list[tuple[str, DeployedCommand]](), list[Gap]()
    for path in filter(_ECS_FILE.search, context.paths):
        try:
            source = context.source(path)
            if b'"containerDefinitions"' not in source.data:
                continue
        except BadInput:
            continue  # nothing but its name says that it is a task definition
        try:
            for container in nested.array(jsontext.load(source.file), "containerDefinitions"):
                commands += [(nested.text(container, "image"), use) for use in _ecs_uses(path, source, container)]
        except BadInput as error:
            gaps.append(Gap(path, str(error)))
    return commands, gaps


def _ecs_uses(path: str, source: SourceText, container: Any) -> Iterator[DeployedCommand]:
    entrypoint, command = (tuple(nested.texts(container, key)) for key in ("entryPoint", "command"))
    check = tuple(nested.texts(container, "healthCheck", "command"))
    fields = {
        "entryPoint" if entrypoint else "command": entrypoint + command,
        "healthCheck": ("/bin/sh", "-c", " ".join(check[1:])) if check[:1] == ("CMD-SHELL",) else check[1:],
    }
    for field, words in fields.items():
        if words:
            line = source.line_at(max(0, source.text.find(f'"{field}"')))
            yield DeployedCommand(path, line, field, words, follows_entrypoint=field == "command")


def _name_of(image: str) -> str:
    """An image's own name, without its registry, its tag or what separates its words."""
    return re.sub(r"[^a-z0-9]", "", posixpath.basename(reference(image).image).lower())


def _names(context: Context, dockerfile: str) -> set[str]:
    """What the image of a Dockerfile is likely to be called."""
    folder, name = posixpath.split(dockerfile)
    variant = re.sub(r"(?i)(?:docker|container)file", "", name)
    packages = [row.name for row in context.rows(manifests.PROBE) if row.name and folder_of(row.file) == folder]
    return {_name_of(each) for each in (folder, variant, *packages)} - {""}


class _ImageNames:
    """Tells by an image's name whether it is built from one Dockerfile."""

    def __init__(self, context: Context, dockerfile: str, built_as: set[str], others: set[str]) -> None:
        self._folder = folder_of(dockerfile)
        self._own = (built_as | _names(context, dockerfile)) - {""}
        for row in context.rows(deployment.PROBE):
            if row.kind == "image" and _name_of(row.image or "") in self._own:  # Kustomize gives it another name
                self._own.add(_name_of(row.name or ""))
        paths = [path for path in context.paths if language_of(path) == "Dockerfile" and role_of(path) == "source"]
        self._folders = set(map(folder_of, paths))
        elsewhere = (path for path in paths if folder_of(path) != self._folder)
        self._others = others.union(*(_names(context, path) for path in elsewhere)) - {""}

    def is_ours(self, image: str) -> bool:
        """Whether the image has one of our names, perhaps after a prefix. The longest name that fits decides."""
        own = _longest_ending(_name_of(image), self._own)
        return own >= max(1, _longest_ending(_name_of(image), self._others)) and not system.is_public_image(image)

    def may_be_ours(self, image: str, named_in: str) -> bool:
        """Whether the image is neither well known nor, by its name or its file's place, another Dockerfile's."""
        nearest = next((folder for folder in upwards(folder_of(named_in)) if folder in self._folders), "")
        is_anothers = nearest not in ("", self._folder) or _longest_ending(_name_of(image), self._others)
        return not (is_anothers or system.is_public_image(image))


def _longest_ending(name: str, endings: set[str]) -> int:
    return max((len(each) for each in endings if name.endswith(each)), default=0)
