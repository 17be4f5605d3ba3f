"""Writes the new Dockerfile: the shipped stage becomes a build stage, and one on the target follows it."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from codegenie.gather.probes.runtime.dockerfile_syntax import Instruction, json_array, split
from codegenie.gather.probes.runtime.dockerfiles import absolute
from codegenie.gather.words import joined
from codegenie.tasks.distroless import carry, launch
from codegenie.tasks.distroless.dockerfile import Dockerfile, Edits
from codegenie.tasks.distroless.plan import Plan
from codegenie.tasks.distroless.rebase import ALL_SCRIPTS, Rebase, venv_of
from codegenie.tasks.distroless.survey import ZONEINFO
from codegenie.tasks.distroless.targets import unpinned

NEW_WORKDIR = "/app"

_LINKS = "/links"
_DESCRIBE = ("LABEL", "MAINTAINER", "EXPOSE", "VOLUME", "STOPSIGNAL")
_OFFICIAL_PYTHON = re.compile(r"(?:(?:.*/)?library/|docker\.io/)?python(?:[:@][^$]*)?|.*/astral-sh/uv:[^$]*python[^$]*")
# Variables that tell a library where to keep what it makes or downloads, often during the build.
_DATA_FOLDERS = (
    "HF_HOME", "HF_HUB_CACHE", "TRANSFORMERS_CACHE", "SENTENCE_TRANSFORMERS_HOME", "TORCH_HOME", "NLTK_DATA",
    "TIKTOKEN_CACHE_DIR", "STATIC_ROOT",
)  # fmt: skip


@dataclass(frozen=True)
class Rewritten:
    file: Dockerfile
    carried: list[str]
    notes: list[str]
    venv: str | None
    moved_to: str | None = None  # the folder that the service's files are now in, if they lay in /


def with_workdir(file: Dockerfile) -> Dockerfile | None:
    """Gives a service that lies in / a folder of its own, where nothing names its files by an absolute path."""
    final = file.final
    is_relative = [not re.search(r'[\s"]/\S*$', step.arguments) for step in file.steps([final], "COPY", "ADD")]
    named = " ".join(step.arguments for step in file.steps([final], "CMD", "ENTRYPOINT", "ENV"))
    if final.workdir or final.parent is not None or not (is_relative and all(is_relative)):
        return None
    if re.search(r"(?<![\w:/.])/(?!bin/|usr/|dev/|etc/|var/|tmp/)\w", named):
        return None
    (edits := Edits(file)).add(file.head(final), [file.line("WORKDIR", NEW_WORKDIR)])
    return Dockerfile(file.path, edits.applied(), final.name)


class Rewrite:
    def __init__(self, plan: Plan) -> None:
        """Raises Declined, as `write` does."""
        self._plan, self._file, self._edits = plan, plan.file, Edits(plan.file)
        self._venv = venv_of(plan) if plan.runtime == "python" else None
        self._launch = launch.of(plan, self._venv)

    def write(self, more: Sequence[str], links: Mapping[str, str]) -> Rewritten:
        """Writes the new file. `more` has other paths to carry, and `links` the target of each that is a link."""
        plan, file, edits, line = self._plan, self._file, self._edits, self._file.line
        (rebase := Rebase(plan, edits, self._venv)).apply()
        volumes = self._volumes()
        steps = [*(step for step, _ in self._launch.additions), *self._relink()]
        if volumes:
            steps.append(shlex.join(["mkdir", "-p", *volumes]))
        is_root = file.final in rebase.stages or (not file.final.user and file.final.image == "node")
        root_owned = [path for path in (self._venv, *(path for _, path in self._launch.additions)) if path]
        if any("update-ca-certificates" in run.programs for stage in file.shipped for run in stage.runs):
            root_owned.append(carry.CERTIFICATES)
        carried = carry.paths(plan, edits, [*root_owned, *volumes, *more], links)
        build, owner = self._rename_stage(), f"{plan.target.user}:{plan.target.user}"
        copies = []
        for path in carried.paths:
            if path in carried.links:  # COPY follows a link that it is given, and keeps one that is in a folder
                folder = f"{_LINKS}/{carried.links.index(path) + 1}/"
                steps.append(f"mkdir -p {folder} && cp -P {shlex.quote(path)} {folder}")
                copies.append(self._copy(f"--from={build}", folder, posixpath.dirname(path).rstrip("/") + "/"))
            else:
                target = posixpath.dirname(path).rstrip("/") + "/" if re.search(r"[*?\[]", path) else path
                flags = f"--from={build}" if path in root_owned else f"--from={build} --chown={owner}"
                copies.append(self._copy(flags, path, target))
        if _lacks_zone_data(plan):
            source = _image_with_zone_data(plan)
            if not source:
                steps.append(plan.target.install(["tzdata"]))
            copies[:0] = [
                "# Python needs time zone data, which this base lacks.",
                self._copy(f"--from={source or build}", ZONEINFO, ZONEINFO),
            ]
        platform = [flag for flag in file.head(file.shipped[0]).flags if flag.startswith("--platform")]
        name = [file.keyword("AS"), file.final.name] if file.final.name else []
        lines = [
            *([line("USER", "root")] if steps and not is_root else []),
            *(line("RUN", step) for step in steps),
            "",
            line("FROM", " ".join([*platform, plan.target.image, *name])),
            *self._variables(carried.paths),
            *copies,
            line("WORKDIR", plan.start.workdir),
            line("USER", owner),
            *map(self._moved, file.steps(file.shipped, *_DESCRIBE)),
            *self._comments("HEALTHCHECK"),
            *self._health(),
            *self._comments("ENTRYPOINT", "CMD"),
            line("ENTRYPOINT", self._launch.entrypoint),
            *([line("CMD", self._launch.command)] if self._launch.command else []),
        ]
        edits.add(file.steps([file.final])[-1], lines)
        notes = [*self._launch.notes, *self._notes(rebase)]
        return Rewritten(Dockerfile(file.path, edits.applied(), file.final.name), carried.paths, notes, self._venv)

    def _rename_stage(self) -> str:
        """Renames the old stage, since a `--target` may ask for its name. Later stages still refer to it."""
        file, final, edits = self._file, self._file.final, self._edits
        taken = {(stage.name or "").lower() for stage in file.stages}
        wanted = [f"{final.name}-build"] if final.name else ["build", "assemble"]
        name = next(n for n in (*wanted, *(f"{wanted[0]}-{i}" for i in range(2, 999))) if n.lower() not in taken)
        text = edits.current(head := file.head(final))
        named = text[: text.rindex(final.name)] if final.name else f"{text} {file.keyword('AS')} "
        edits.replace(head, named + name)
        for step in file.steps(file.stages[final.index + 1 :], "FROM", "COPY", "RUN"):
            before = r"\A\w+\s+(?:--\S+\s+)*" if step.keyword == "FROM" else r"[-,]from="
            reference = rf"(?i)({before}){re.escape(final.name or '')}(?![\w.:/-])"
            text = re.sub(reference, rf"\g<1>{name}", edits.current(step))
            text = re.sub(
                r"(?<=[-,]from=)\d+\b", lambda n: str(int(n[0]) + 1) if int(n[0]) > final.index else n[0], text
            )
            if text != edits.current(step):
                edits.replace(step, text)
        return name

    def _relink(self) -> Iterator[str]:
        """The command, if one is needed, that points the virtual environment at the target's Python."""
        target = self._plan.target
        if self._venv and target.build_program:
            home = f"sed -i 's|^home = .*|home = {posixpath.dirname(target.program)}|' {self._venv}/pyvenv.cfg"
            yield f'for link in {self._venv}/bin/python*; do ln -sf {target.program} "$link"; done && {home}'

    def _volumes(self) -> list[str]:
        """The volumes, with the home and data folders. They are made in the build, or root would own them."""
        steps = self._file.steps(self._file.shipped, "VOLUME")
        words = (w for step in steps for w in json_array(step.arguments) or split(step.arguments, self._file.escape))
        paths = (absolute("/", self._plan.service.expand(word)) for word in words)
        home = self._plan.service.expand("$HOME")
        homes = [home] if home.startswith("/home/") and home != self._plan.start.workdir else []
        values = (self._plan.service.expand(f"${name}") for name in _DATA_FOLDERS)
        data = (posixpath.normpath(value) for value in values if re.fullmatch(r"/[\w./-]+", value))
        rows = (row for each in self._plan.service.deployments if each.stage is self._file.final for row in each.rows)
        # A new volume of Compose's takes its owner from the image's folder.
        mounts = (m.target for row in rows if row.tool == "Compose" for m in row.mounts if not m.host)
        mounted = (posixpath.normpath(path) for path in mounts if path.startswith("/"))
        found = dict.fromkeys([*paths, *homes, *filter(carry.can_be_carried, (*data, *mounted))])
        return [path for path in found if path != "/tmp" and "$" not in path]

    def _copy(self, flags: str, source: str, target: str) -> str:
        written = json.dumps([source, target], ensure_ascii=False) if " " in source + target else f"{source} {target}"
        return self._file.line("COPY", f"{flags} {written}")

    def _variables(self, carried: list[str]) -> Iterator[str]:
        """The old image's ARG and ENV lines, in their order, and then the variables that its scripts set."""
        file = self._file
        used = " ".join([*carried, *(step.arguments for step in file.steps(file.shipped, "ARG", "ENV", *_DESCRIBE))])
        for step in file.steps(file.shipped, "ARG", "ENV"):
            names = re.findall(r"(?:^|\s)(\w+)", step.arguments)
            if step.keyword == "ENV" or any(re.search(rf"\$\{{?{name}\b", used) for name in names):
                yield self._edits.current(step)
        folder = posixpath.dirname(self._launch.runtime)
        if folder not in ("/usr/bin", *self._plan.service.expand("$PATH").split(":")):
            yield file.line("ENV", f"PATH={folder}:$PATH")
        if zone := _zone_of_the_build(self._plan):
            yield file.line("ENV", f"TZ={zone}")
        for name, value in self._plan.start.env.items():
            yield file.line("ENV", f"{name}={shlex.quote(value)}")

    def _moved(self, step: Instruction) -> str:
        """Moves an instruction to the new stage. It stays in the old one too if another stage inherits it."""
        file = self._file
        is_own = step.line > file.final.line and not any(stage.parent == file.final.index for stage in file.stages)
        return self._edits.take(step) if is_own else self._edits.current(step)

    def _comments(self, *keywords: str) -> list[str]:
        """Takes these instructions out of the old stage, and gives their comments."""
        taken = "\n".join(map(self._moved, self._file.steps([self._file.final], *keywords)))
        return [line for line in taken.split("\n") if line.lstrip().startswith("#")]

    def _health(self) -> Iterator[str]:
        if check := self._plan.health:
            command = self._file.line("CMD", [self._launch.runtime, *check.arguments])
            yield self._file.line("HEALTHCHECK", " ".join([*check.step.flags, command]))

    def _notes(self, rebase: Rebase) -> Iterator[str]:
        plan, rebased, build = self._plan, rebase.stages, unpinned(self._plan.target.build)
        if rebased and plan.native:
            yield f"Packages are now installed on {build}, for the sake of {', '.join(plan.native[:4])}."
        if rebase.allows_scripts:
            yield (
                f"{ALL_SCRIPTS} has npm 12 run dependencies' install scripts, as older ones do. "
                "To narrow that, list them in package.json's `allowScripts` and remove the variable."
            )
        if packages := [name for stage in plan.file.shipped for name in stage.packages]:
            yield f"These system packages are taken to be unused as it runs, and are left out: {joined(packages, 20)}."
        if others := [stage.name or str(stage.index) for stage in rebased if stage not in plan.file.needed()]:
            yield f"These stages share the new build image, now run as root, and were not built: {', '.join(others)}."
        if low := [port for port in plan.ports if port < 1024]:
            yield f"Port {low[0]} is below 1024. Docker lets any user listen there; an older Kubernetes may not."
        if plan.file.final is not plan.file.stages[-1]:
            yield f"The stage {plan.file.final.name} was moved. It is not the last, so build it with --target."


def _lacks_zone_data(plan: Plan) -> bool:
    """Whether the target lacks time zone data that the old base, or a package, may have had. Node has its own."""
    if plan.runtime != "python" or plan.target.zoneinfo:
        return False
    base = plan.survey.base
    return base is None or ZONEINFO in base.files or any(stage.packages for stage in plan.file.shipped)


def _image_with_zone_data(plan: Plan) -> str | None:
    """The old base, if it is known to have the data. To copy it from there, a build needs no package mirror."""
    name, base = plan.file.shipped[0].base, plan.survey.base
    has_them = ZONEINFO in base.files if base else _OFFICIAL_PYTHON.fullmatch(name)
    return name if has_them else None


def _zone_of_the_build(plan: Plan) -> str | None:
    """The zone that the build makes the system's, unless TZ names one."""
    file, expand = plan.file, plan.service.expand
    if any(each.name == "TZ" for each in file.final.environment):
        return None
    commands = " ".join(expand(word) for _, words in file.commands(file.shipped) for word in words)
    if linked := re.search(r"/zoneinfo/([\w/+-]+) /etc/localtime", commands):
        return linked[1]
    written = re.search(r"(?s)echo (\S+)\s*(?:>|\|\s*tee)\s*/etc/timezone.*dpkg-reconfigure", file.script(file.shipped))
    return expand(written[1]) if written and "$" not in expand(written[1]) else None
