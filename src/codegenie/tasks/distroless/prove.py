"""Builds an image before and after the change, runs both, and compares what they do."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from codegenie.change import access
from codegenie.change.excerpt import failing_lines
from codegenie.errors import Unavailable
from codegenie.sandbox import images
from codegenie.sandbox.box import Sandbox
from codegenie.sandbox.images import Builder, Built, Seen, Trial
from codegenie.sandbox.job import Job, Run, View
from codegenie.sandbox.scratch import put
from codegenie.tasks.contract import Order, Say
from codegenie.tasks.distroless.carry import within
from codegenie.tasks.distroless.dockerfile import Dockerfile, Edits
from codegenie.tasks.distroless.plan import Plan
from codegenie.tasks.distroless.report import Base, Image, Measured
from codegenie.tasks.distroless.rewrite import Rewritten

_START_SECONDS = 60
_WORKER_SECONDS = 10  # for an image that exposes no port


class Broken(Exception):
    """The new image does not do what the old one did."""


@dataclass
class Prover:
    order: Order
    box: Sandbox
    view: View
    builder: Builder
    say: Say

    def prove(self, plan: Plan, new: Rewritten, report: Image, root: Path, since: float) -> None:
        """Raises Broken, or Unavailable if there is no telling. `root` holds the repository's files."""
        files = plan.file, Dockerfile(plan.file.path, new.text)
        report.builder = self.builder.version
        names = dict.fromkeys([plan.target.image, *(name for file in files for name in _bases(file))])
        report.bases = [Base(name, self.builder.fetch(name)) for name in names]
        registries = access.registries(self.order.user.sandbox, self.box.folder("registries"))
        smoke = self.order.flags["test_command"] or self.order.config.smoke_command
        ports = [int(port) for text in plan.file.final.ports if (port := text.removesuffix("/tcp")).isdecimal()]
        paths = list(dict.fromkeys(["/", *filter(None, [plan.health and plan.health.path])]))
        seconds = min(_START_SECONDS if ports else _WORKER_SECONDS, self.order.limits.seconds / 4)
        trial = Trial(since, seconds, ports, paths, self.order.grants.env, smoke)

        self.say(f"{report.file}: building the image as it is")
        old = self._build(files[0], root, plan, registries)
        if not old.image:
            raise Unavailable(self._failed("the image as it was does not build here", old.log))
        self.say(f"{report.file}: building it on {plan.target.image}")
        built = self._build(files[1], root, plan, registries)
        if not built.image:
            cut_off = built.log.denied - old.log.denied or built.log.unreachable or built.log.stopped
            raise (Unavailable if cut_off else Broken)(self._failed("the new image does not build", built.log))
        report.checks.append("both images build")
        self.say(f"{report.file}: running both")
        before, old_log = self._observe(old.image, trial)
        answered = sorted({port for port, _, _ in before.answers})
        # A port that is not exposed may be drawn at random.
        wanted = [port for port in ports if port in answered] or [port for port in answered if port < 32768]
        after, log = self._observe(
            built.image, replace(trial, ports=wanted, compared=True, patient=bool(before.stopped))
        )
        report.before, report.after = (Measured(s.bytes, s.packages, s.user, s.stopped) for s in (before, after))
        if lost := [
            path for path in before.made if not any(within(path, each) for each in (*new.carried, *plan.start.through))
        ]:
            report.notes.append(
                f"The old build made files that the new image lacks: {', '.join(sorted(lost)[:5])}{', ...' * (len(lost) > 5)}."
            )
        if fault := next(_differences(before, after, wanted), None):
            raise Broken(self._failed(fault, log))
        report.checks += _agreements(before, after, wanted)
        if doubt := _doubt(before, wanted):
            raise Unavailable(self._failed(doubt, old_log))

    def _build(self, file: Dockerfile, root: Path, plan: Plan, registries: access.Access) -> Built:
        ignores, context = root / f"{file.path}.dockerignore", root / plan.service.folder
        text = self._for_buildah(file, list(registries.env)) if self.builder.sandboxed else file.text
        return self.builder.build(text, context, ignores if ignores.is_file() else None, registries.extend)

    def _for_buildah(self, file: Dockerfile, variables: list[str]) -> str:
        """The same build, with bases from the sandbox's store, our registries, and no syntax that Debian 12's lacks."""
        edits, local = Edits(file), {name: self.builder.local_name(name) for name in _bases(file)}
        for stage in file.needed():
            head, images_by_line = file.head(stage), {copy.line: copy.image for copy in stage.copies}
            if stage.parent is None and stage.base in local:
                edits.replace(head, " ".join(["FROM", *head.flags, local[stage.base], *head.arguments.split()[1:]]))
            edits.add(head, [f"ARG {name}" for name in variables])
            for step in file.steps([stage], "RUN", "COPY", "ADD"):
                image, arguments = images_by_line.get(step.line), step.arguments
                flags = [
                    f"--from={local[image]}" if image and f.startswith("--from=") else f
                    for f in step.flags
                    if not f.startswith("--link")
                ]
                if step.heredocs and step.keyword == "RUN":
                    bodies = "".join(f"\n{heredoc.text}{heredoc.name}" for heredoc in step.heredocs)
                    is_script = re.fullmatch(r"<<-?\s*\S+", arguments)
                    program = re.match(r"#!(.*)", step.heredocs[0].text) if is_script else None
                    script = (
                        f"{program[1]} /dev/stdin <<'{step.heredocs[0].name}'{bodies}"
                        if program
                        else step.heredocs[0].text
                        if is_script
                        else arguments + bodies
                    )
                    arguments = json.dumps(["/bin/sh", "-c", script])
                elif step.heredocs:
                    for heredoc in step.heredocs:
                        put(self.builder.extra, f"{step.line}/{heredoc.name}", heredoc.text.encode())
                    arguments = re.sub(r"<<-?\s*[\"']?([^\s\"']+)[\"']?", rf"/{step.line}/\1", arguments)
                    flags.append(f"--from={images.EXTRA}")
                if (flags, arguments) != (list(step.flags), step.arguments):
                    edits.replace(
                        step,
                        " ".join(
                            ["COPY" if step.heredocs and step.keyword == "ADD" else step.keyword, *flags, arguments]
                        ),
                    )
        for stage in file.stages:
            for step in file.steps([stage]) if stage not in file.needed() else ():
                edits.replace(step, "FROM scratch" if step.keyword == "FROM" else "")
        return edits.applied().removeprefix("\ufeff")

    def _observe(self, image: images.Image, trial: Trial) -> tuple[Seen, Run]:
        def extend(job: Job) -> Job:
            return access.toolchains().extend(self.order.grants.extend(replace(job, folder=self.order.repo.prefix)))

        seen, run = images.observe(self.box, self.view, image, trial, extend)
        if seen is None:
            raise Unavailable(self._failed("an image could not be run here", run))
        return seen, run

    def _failed(self, what: str, run: Run) -> str:
        return "\n".join(
            filter(None, [f"{what}.", *self.order.grants.hints(run, self.box.isolated), failing_lines(run.output)])
        )


def _bases(file: Dockerfile) -> list[str]:
    stages = file.needed()
    names = [stage.base for stage in stages if stage.parent is None and stage.base != "scratch"]
    return list(dict.fromkeys([*names, *(copy.image for stage in stages for copy in stage.copies if copy.image)]))


def _shown(status: int | None) -> str:
    return f"HTTP {status}" if status else "no HTTP"


def _differences(before: Seen, after: Seen, ports: list[int]) -> Iterator[str]:
    if not after.user:
        yield "the new image runs as root"
    if after.ended is not None and before.ended in (None, 0) and after.ended != before.ended:
        yield f"the new image exits with {after.ended}, and the old one {'keeps running' if before.ended is None else 'with 0'}"
    answers = {(port, path): status for port, path, status in after.answers}
    for port, path, status in (answer for answer in before.answers if answer[0] in ports):
        if (port, path) not in answers:
            yield f"the new image does not listen on port {port}"
        elif answers[port, path] != status:
            yield f"GET {path} on port {port} gives {_shown(answers[port, path])}, and gave {_shown(status)}"
    for name, old, new in (("smoke command", before.smoke, after.smoke), ("health check", before.health, after.health)):
        if new != 0 and (old == 0 or (name == "health check" and old == 127 and new is not None)):
            yield f"the {name} fails with the new image"
    if before.stopped and after.stopped is False:
        yield "the new image does not stop on its signal within 10 s, and the old one does"


def _agreements(before: Seen, after: Seen, ports: list[int]) -> Iterator[str]:
    yield f"it runs as user {after.user}"
    yield from (
        f"GET {path} on port {port} gives {_shown(status)} in both"
        for port, path, status in before.answers
        if port in ports
    )
    yield from (
        f"the {name} passes"
        for name, code in (("smoke command", after.smoke), ("health check", after.health))
        if code == 0
    )
    if after.ended == 0:
        yield "both exit with 0"
    if after.stopped is not None:
        yield "it stops on its signal" if after.stopped else "neither stops on its signal"


def _doubt(before: Seen, ports: list[int]) -> str | None:
    """Why the agreement of the two shows too little."""
    statuses = [status for port, _, status in before.answers if port in ports]
    if before.ended:
        return f"the image as it was exits with {before.ended} here, so there is nothing to compare with"
    if before.smoke is not None:
        return f"the smoke command fails with the image as it was (exit code {before.smoke})" if before.smoke else None
    if before.ended == 0 or any(status and status < 500 for status in statuses) or before.health == 0:
        return None
    seen = "gives only server errors" if any(statuses) else "speaks no HTTP" if statuses else "listens on no port"
    return f"the image as it was {seen}; give a smoke command with --test-command"
