"""Each stage of each Dockerfile, as it stands after its last instruction."""

import posixpath
import re
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import Any

from msgspec.structs import replace

from codegenie.errors import BadInput
from codegenie.gather.contract import Inputs, Probe, Select, View
from codegenie.gather.probes.runtime import shell_syntax
from codegenie.gather.probes.runtime.dockerfile_syntax import Instruction, expand, first_word, json_array, parse, split
from codegenie.gather.probes.runtime.images import reference
from codegenie.gather.probes.runtime.launch import ContainerVariable, Invocation, invocation, variable
from codegenie.gather.records import Facts, Record
from codegenie.gather.source import SourceText
from codegenie.gather.words import counted, listed, place, plural, quoted, tally

FILES = Select(languages=("Dockerfile",))

_INSTALLS = {"apk": "add"} | dict.fromkeys(("apt-get", "apt", "yum", "dnf", "microdnf", "tdnf", "zypper"), "install")
_TAKES_A_VALUE = {"-t", "--virtual", "-o", "-X", "--repository", "--target-release", "--installroot", "--releasever"}
_INHERITED = (
    "image", "tag", "digest", "platform", "user", "user_line", "workdir", "ports", "entrypoint", "command",
    "healthcheck", "stop_signal", "environment",
)  # fmt: skip


class StageCopy(Record, frozen=True):
    line: int
    sources: tuple[str, ...]
    target: str  # absolute; it ends in a slash if it was written as a folder
    stage: int | None = None  # the stage that it copies from
    image: str | None = None  # the image that it copies from, if --from names no stage


class StageRun(Record, frozen=True):
    line: int
    shell: bool
    programs: tuple[str, ...]


class Stage(Record, frozen=True):
    """`image`, `tag` and `digest` are those of the first base that is not a stage of this file."""

    file: str
    line: int
    index: int
    base: str
    name: str | None = None
    final: bool = False
    shipped: bool = False  # it is the final stage, or one that the final stage is built on
    parent: int | None = None
    image: str = ""
    tag: str | None = None
    digest: str | None = None
    platform: str | None = None
    user: str | None = None
    user_line: int | None = None
    workdir: str | None = None
    ports: tuple[str, ...] = ()
    entrypoint: Invocation | None = None
    command: Invocation | None = None
    healthcheck: Invocation | None = None
    stop_signal: str | None = None
    packages: tuple[str, ...] = ()
    environment: tuple[ContainerVariable, ...] = ()
    arguments: tuple[ContainerVariable, ...] = ()  # the first stage also has the global ones
    copies: tuple[StageCopy, ...] = ()
    runs: tuple[StageRun, ...] = ()


class _Scope:
    """The variables that expansion sees. One that may be a secret is never expanded."""

    def __init__(self, escape: str, values: dict[str, str]) -> None:
        self.escape, self.values = escape, values

    def expand(self, word: str) -> str:
        return expand(word, self.values, self.escape)

    def words(self, arguments: str) -> list[str]:
        return [self.expand(word) for word in split(arguments, self.escape)]

    def declared(self, instruction: Instruction, defaults: dict[str, str]) -> list[ContainerVariable]:
        pairs = [word.partition("=") for word in split(instruction.arguments, self.escape)]
        if instruction.keyword == "ENV" and pairs and not pairs[0][1]:  # the older `ENV name some value`
            pairs = [(pairs[0][0], "=", first_word(instruction.arguments)[1])]
        return [
            variable(name.strip("\"'"), self.expand(value) if sign else defaults.get(name), instruction.line)
            for name, sign, value in pairs
        ]

    def set(self, variables: list[ContainerVariable]) -> None:
        self.values |= {each.name: each.value for each in variables if each.value is not None}


def _invocation(arguments: str, line: int) -> Invocation:
    array = json_array(arguments)
    return invocation("shell", [arguments], line) if array is None else invocation("exec", array, line)


def installed_by(words: tuple[str, ...]) -> Iterator[str]:
    """The system packages that a command installs."""
    if (verb := _INSTALLS.get(shell_syntax.program(words))) in words:
        rest = words[words.index(verb) :]
        for before, word in pairwise(rest):
            if not word.startswith(("-", "$(", "`")) and before not in _TAKES_A_VALUE:
                yield word


def _copy(step: Instruction, scope: _Scope, workdir: str, names: dict[str, int]) -> Iterator[StageCopy]:
    array = json_array(step.arguments)
    if words := scope.words(step.arguments) if array is None else list(map(scope.expand, array)):
        *sources, target = words
        origin = scope.expand(step.flag("from") or "")
        stage, is_folder = names.get(origin.lower()), target.rpartition("/")[2] in ("", ".")
        target = absolute(workdir, target).rstrip("/") + ("/" if is_folder else "")
        yield StageCopy(step.line, tuple(sources), target, stage, origin if origin and stage is None else None)


def absolute(workdir: str | None, path: str) -> str:
    if path.startswith("$") or path[1:2] == ":":  # unknown, or on Windows
        return path
    return posixpath.normpath(posixpath.join(workdir or "/", path))


def _built(stage: Stage, steps: list[Instruction], scope: _Scope, outer: _Scope, names: dict[str, int]) -> Stage:
    environment, arguments = {each.name: each for each in stage.environment}, list(stage.arguments)
    ports, packages, copies, runs = list(stage.ports), list[str](), list[StageCopy](), []
    for step in steps:
        match step.keyword:
            case "ARG":
                arguments += (declared := scope.declared(step, outer.values))
                scope.set([each for each in declared if each.name not in environment])
            case "ENV":
                scope.set(declared := scope.declared(step, {}))
                environment |= {each.name: each for each in declared}
            case "USER":
                stage = replace(stage, user=scope.expand(step.arguments), user_line=step.line)
            case "WORKDIR":
                stage = replace(stage, workdir=absolute(stage.workdir, scope.expand(step.arguments)))
            case "STOPSIGNAL":
                stage = replace(stage, stop_signal=scope.expand(step.arguments))
            case "EXPOSE":
                ports += " ".join(scope.words(step.arguments)).split()
            case "CMD":
                stage = replace(stage, command=_invocation(step.arguments, step.line))
            case "ENTRYPOINT":  # it drops a CMD that came from the base
                own = stage.command if stage.command and stage.command.line > stage.line else None
                stage = replace(stage, entrypoint=_invocation(step.arguments, step.line), command=own)
            case "HEALTHCHECK":
                check = first_word(step.arguments)[1]
                stage = replace(stage, healthcheck=_invocation(check, step.line) if check else None)
            case "COPY" | "ADD":
                copies += _copy(step, scope, stage.workdir or "/", names)
            case "RUN":
                started = [command.words for command in shell_syntax.started(step.script)]
                packages += " ".join(scope.expand(word) for words in started for word in installed_by(words)).split()
                programs = tuple(dict.fromkeys(map(shell_syntax.program, started)))
                runs.append(StageRun(step.line, json_array(step.arguments) is None, programs))
    return replace(
        stage,
        ports=tuple(dict.fromkeys(ports)),
        packages=tuple(dict.fromkeys(packages)),
        environment=tuple(environment.values()),
        arguments=tuple(arguments),
        copies=tuple(copies),
        runs=tuple(runs),
    )


def stages(path: str, source: SourceText) -> list[Stage]:
    steps, escape = parse(source.text)
    starts = [number for number, step in enumerate(steps) if step.keyword == "FROM"]
    if not starts:
        raise BadInput("it has no FROM instruction; add one, unless the file is a fragment")
    outer, arguments = _Scope(escape, {}), []
    for step in steps[: starts[0]]:
        if step.keyword == "ARG":
            arguments += (declared := outer.declared(step, {}))
            outer.set(declared)
    found: list[Stage] = []
    scopes: list[_Scope] = []
    names: dict[str, int] = {}
    for index, (start, end) in enumerate(zip(starts, [*starts[1:], None], strict=True)):
        step = steps[start]
        if len(words := outer.words(step.arguments)) not in (1, 3):
            raise BadInput(f"its FROM at line {step.line} is not `FROM image [AS name]`; correct it")
        base, name, parent = words[0], words[2] if len(words) == 3 else None, names.get(words[0].lower())
        fields: dict[str, Any] = reference(base)._asdict()
        if parent is not None:
            fields = {field: getattr(found[parent], field) for field in _INHERITED}
        if platform := step.flag("platform"):
            fields["platform"] = outer.expand(platform)
        stage = Stage(path, step.line, index, base, name, parent=parent, **fields)
        stage = stage if index else replace(stage, arguments=tuple(arguments))
        scopes.append(_Scope(escape, {} if parent is None else dict(scopes[parent].values)))
        found.append(_built(stage, list(steps[start + 1 : end]), scopes[-1], outer, names))
        names |= {str(index): index, (name or str(index)).lower(): index}
    shipped = {stage.index for stage in lineage(found, found[-1])}
    return [replace(stage, final=stage is found[-1], shipped=stage.index in shipped) for stage in found]


def lineage(all_stages: list[Stage], stage: Stage) -> list[Stage]:
    """A stage, and then each stage that it is built on."""
    found = [stage]
    while (parent := found[-1].parent) is not None:
        found.append(all_stages[parent])
    return found


def by_file(rows: list[Stage]) -> list[list[Stage]]:
    """The stages of each file, in their own order."""
    return [sorted(group, key=lambda stage: stage.index) for _, group in groupby(rows, lambda stage: stage.file)]


def _describe(own: list[Stage]) -> str:
    final = own[-1]
    packages = [name for stage in own if stage.shipped for name in stage.packages]
    return (
        f"{place(final.file, final.line)}: {plural(len(own), 'stage')}, ending on {quoted(_base(own))} "
        + (f"as user {quoted(final.user)}" if final.user else "with no USER")
        + (f"; exposes {listed(final.ports)}" if final.ports else "")
        + (f"; installs {listed(packages, 4)}." if packages else ".")
    )


def _base(own: list[Stage]) -> str:
    return re.sub(r"@.*", "", lineage(own, own[-1])[-1].base)


def _run(view: View) -> Facts[Stage]:
    files = list(view.parsed(stages))
    if not files:
        return Facts([], ["No Dockerfile could be read." if view.gaps else "No Dockerfile."])
    headline = f"{plural(len(files), 'Dockerfile')}, ending on {counted(tally(map(_base, files)), 4)}."
    return Facts([stage for own in files for stage in reversed(own)], [headline, *map(_describe, files[:5])])


PROBE = Probe("dockerfiles", "runtime", _run, Stage, inputs=Inputs(FILES))
