"""Builds an image before and after the change, runs both, and compares what they do."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from codegenie.ecosystems.hints import failure_hints
from codegenie.environment import access
from codegenie.errors import Unavailable
from codegenie.gather.probes.runtime.dockerfile_syntax import Instruction
from codegenie.gather.words import joined
from codegenie.proof.excerpt import failing_lines
from codegenie.sandbox import images
from codegenie.sandbox.box import Sandbox
from codegenie.sandbox.grants import Grants
from codegenie.sandbox.images import EXTRA, Builder, BuildResult, Observation, ObservationPlan
from codegenie.sandbox.job import Access, Job, Run, View
from codegenie.sandbox.network import Address
from codegenie.sandbox.scratch import put
from codegenie.secrets.redact import redact
from codegenie.tasks.contract import Say
from codegenie.tasks.distroless import judging
from codegenie.tasks.distroless.dockerfile import Dockerfile, Edits
from codegenie.tasks.distroless.losses import Comparison
from codegenie.tasks.distroless.plan import Plan
from codegenie.tasks.distroless.report import Base, Measured
from codegenie.tasks.distroless.rewrite import Rewritten
from codegenie.tasks.distroless.survey import Contents
from codegenie.tasks.distroless.targets import unpinned
from codegenie.tasks.request import Request

_START_SECONDS = 60
_WORKER_SECONDS = 10  # for an image that exposes no port

Rewriter = Callable[[Sequence[str], Mapping[str, str]], Rewritten]  # with the arguments of `Rewrite.write`


class _Broken(Exception):
    """The new image does not do what the old one did."""


def explained(what: str, run: Run, grants: Grants, isolated: bool, building: bool) -> str:
    """A failure's message, with the hints that apply and the log's failing lines.

    An image is shown none of this machine's files, and a build is given only hosts to download from.
    """
    hints = failure_hints(grants, replace(run, output=redact("")) if building else run, isolated)
    output = re.sub(r"(?m)^.*STEP \d+/\d+: ARG .*", "", run.output)  # most are ours
    return "\n".join(filter(None, [f"{what}.", *(h for h in hints if "--mount" not in h), failing_lines(output)]))


@dataclass(frozen=True)
class Verdict:
    rewritten: Rewritten
    untested_because: str | None = None
    broken: str | None = None  # what the new image does not do, or does not have
    builder: str | None = None
    bases: Sequence[Base] = ()
    checks: Sequence[str] = ()  # what was seen to hold
    before: Measured | None = None
    after: Measured | None = None


@dataclass(frozen=True)
class _OldImage:
    """The image as it was, and how the new one is to be built and tried."""

    seen: Observation
    log: Run
    contents: Contents
    denied: frozenset[Address]  # the hosts that its build was refused
    ports: list[int]
    trial: ObservationPlan
    registries: Access


@dataclass(frozen=True)
class _NewImage:
    seen: Observation
    log: Run
    comparison: Comparison


@dataclass(frozen=True)
class Prover:
    request: Request
    box: Sandbox
    view: View
    builder: Builder
    say: Say

    def prove(self, plan: Plan, rewrite: Rewriter) -> Verdict:
        """Builds and runs both images. Files that only they show to be lost are carried too, in a second try."""
        new, builder, bases = rewrite((), {}), None, list[Base]()
        try:
            own = plan.file.bases()
            names = dict.fromkeys([plan.target.image, *own, *new.file.bases()])
            fetched = [Base(name if name in own else unpinned(name), self.builder.fetch(name)) for name in names]
            registries = access.registries(self.request.user.sandbox, self.box.folder("registries"))
            self.say(f"{plan.file.path}: building and running the image as it is")
            built = self._build(plan.file, plan, registries)
            builder, bases = self.builder.version, fetched
            old = self._run_old(plan, built, registries)
            tried = self._try(plan, new, old)
            if more := tried.comparison.to_carry():
                files = tried.comparison.old.files
                fuller = rewrite(more, {path: files[path].target for path in more if files[path].kind == "link"})
                self.say(f"{plan.file.path}: carrying {joined(more, 3)} too")
                try:
                    tried, new = self._try(plan, fuller, old), fuller
                except (_Broken, Unavailable) as error:
                    raise _Broken(f"{next(tried.comparison.losses())}. With those copied, {error}") from error
        except Unavailable as error:
            return Verdict(new, str(error), None, builder, bases)
        except _Broken as error:
            return Verdict(new, None, str(error), builder, bases)
        before, after, checks, doubt, broken = old.seen, tried.seen, ["both images build"], None, None
        loss = next(tried.comparison.losses(), None)
        if fault := next(judging.differences(before, after, old.ports), None):
            broken = self._failed(f"{fault}. Besides, {loss}" if loss else fault, tried.log)
        elif loss:
            broken = f"{loss}."
        else:
            checks += ["the new one has the old one's own files", *judging.agreements(before, after, old.ports)]
            doubt = judging.doubt(before, after, old.ports, bool(plan.ports))
        sizes = (Measured(seen.bytes, seen.packages, seen.user, seen.stopped) for seen in (before, after))
        return Verdict(new, doubt and self._failed(doubt, old.log), broken, builder, bases, checks, *sizes)

    def _run_old(self, plan: Plan, built: BuildResult, registries: Access) -> _OldImage:
        if not built.image:
            raise Unavailable(self._failed("the image as it was does not build here", built.log, building=True))
        smoke = self.request.options.test_command or self.request.config.smoke_command
        paths = list(dict.fromkeys(["/", *filter(None, [plan.health.path if plan.health else None])]))
        longest = min(_START_SECONDS, self.request.limits.seconds / 4)
        seconds = longest if plan.ports else min(longest, _WORKER_SECONDS)
        trial = ObservationPlan(seconds, plan.ports, paths, self.request.grants.env, smoke)
        seen, log = self._observe(built.image, trial)
        answered = sorted({port for port, _, _ in seen.answers})
        # A port that is not exposed may be drawn at random.
        ports = [port for port in plan.ports if port in answered] or [port for port in answered if port < 32768]
        if ports or seen.ended == 0:  # there is something to wait for
            trial = replace(trial, seconds=longest)
        trial = replace(trial, ports=ports, compared=True, patient=bool(seen.stopped))
        return _OldImage(seen, log, Contents.of(built.image, seen), built.log.denied, ports, trial, registries)

    def _try(self, plan: Plan, new: Rewritten, old: _OldImage) -> _NewImage:
        self.say(f"{plan.file.path}: building and running it on {unpinned(plan.target.image)}")
        built = self._build(new.file, plan, old.registries)
        if not built.image:
            cut_off = built.log.denied - old.denied or built.log.unreachable or built.log.stopped
            why = self._failed("the new image does not build", built.log, building=True)
            raise Unavailable(why) if cut_off else _Broken(why)
        seen, log = self._observe(built.image, old.trial)
        assert plan.survey.base, "a plan is proved only after a whole survey"
        mounted = list(map(str, (*old.registries.placed, *old.registries.readable)))
        contents = plan.survey.base, old.contents, Contents.of(built.image, seen)
        return _NewImage(seen, log, Comparison(plan, new, *contents, mounted))

    def _build(self, file: Dockerfile, plan: Plan, registries: Access) -> BuildResult:
        root = Path(self.view.tree, self.request.repo.prefix)
        ignores, context = root / f"{file.path}.dockerignore", root / plan.service.folder
        own_ignores = ignores if ignores.is_file() else None
        text = _for_buildah(file, self.builder, list(registries.env)) if self.builder.sandboxed else file.text
        return self.builder.build(text, file.final.name, context, own_ignores, registries.extend)

    def _observe(self, image: images.Image, trial: ObservationPlan) -> tuple[Observation, Run]:
        def extend(job: Job) -> Job:
            return access.toolchains().extend(self.request.grants.extend(replace(job, folder=self.request.repo.prefix)))

        seen, run = images.observe(self.box, self.view, image, trial, extend)
        if seen is None:
            raise Unavailable(self._failed("an image could not be run here", run))
        return seen, run

    def _failed(self, what: str, run: Run, building: bool = False) -> str:
        return explained(what, run, self.request.grants, self.box.isolated, building)


def _for_buildah(file: Dockerfile, builder: Builder, variables: list[str]) -> str:
    """Writes a Dockerfile again for the sandbox's buildah, which may be as old as Debian 12's.

    Its bases come from the sandbox's store, each stage gets our registries, and heredocs and `--link` are spelt out.
    """
    edits, needed, local = Edits(file), file.needed(), {name: builder.local_name(name) for name in file.bases()}
    for stage in file.stages:
        head, copied = file.head(stage), {copy.line: copy.image for copy in stage.copies}
        if stage not in needed:
            for step in file.steps([stage]):
                edits.replace(step, "FROM scratch" if step is head else "")
            continue
        if stage.parent is None and stage.base in local:
            edits.replace(head, " ".join(["FROM", *head.flags, local[stage.base], *head.arguments.split()[1:]]))
        edits.add(head, [f"ARG {name}" for name in variables])
        for step in file.steps([stage], "RUN", "COPY", "ADD"):
            flags = [flag for flag in step.flags if not flag.startswith("--link")]
            if image := copied.get(step.line):
                flags = [f"--from={local[image]}" if flag.startswith("--from=") else flag for flag in flags]
            if step.heredocs and step.keyword == "RUN":
                edits.replace(step, " ".join(["RUN", *flags, json.dumps(["/bin/sh", "-c", _heredoc_script(step)])]))
            elif step.heredocs:
                for heredoc in step.heredocs:
                    put(builder.extra, f"{step.line}/{heredoc.name}", heredoc.text.encode(errors="surrogateescape"))
                arguments = re.sub(r"<<-?\s*[\"']?([^\s\"']+)[\"']?", rf"/{step.line}/\1", step.arguments)
                edits.replace(step, " ".join(["COPY", f"--from={EXTRA}", *flags, arguments]))
            elif flags != list(step.flags):
                edits.replace(step, " ".join([step.keyword, *flags, step.arguments]))
    return edits.applied()


def _heredoc_script(step: Instruction) -> str:
    first, bodies = step.heredocs[0], "".join(f"\n{heredoc.text}{heredoc.name}" for heredoc in step.heredocs)
    if not re.fullmatch(r"<<-?\s*\S+", step.arguments):
        return step.arguments + bodies
    program = re.match(r"#!(.*)", first.text)
    return f"{program[1]} /dev/stdin <<'{first.name}'{bodies}" if program else first.text
