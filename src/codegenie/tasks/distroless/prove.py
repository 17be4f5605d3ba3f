"""Builds an image before and after the change, runs both, and compares what they do."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from codegenie.ecosystems.hints import failure_hints
from codegenie.environment import access
from codegenie.errors import Unavailable
from codegenie.gather.words import joined
from codegenie.proof.excerpt import failing_lines
from codegenie.sandbox import images
from codegenie.sandbox.access import Access
from codegenie.sandbox.box import Sandbox
from codegenie.sandbox.grants import Grants
from codegenie.sandbox.images import Builder, Built, Observation, Trial
from codegenie.sandbox.job import Job, Run, View
from codegenie.sandbox.network import Address
from codegenie.secrets.redact import redact
from codegenie.tasks.contract import Say
from codegenie.tasks.distroless import judging, lowering
from codegenie.tasks.distroless.dockerfile import Dockerfile
from codegenie.tasks.distroless.losses import Comparison
from codegenie.tasks.distroless.plan import Plan
from codegenie.tasks.distroless.report import Base, Image, Measured
from codegenie.tasks.distroless.rewrite import Rewritten
from codegenie.tasks.distroless.survey import Contents
from codegenie.tasks.distroless.targets import unpinned
from codegenie.tasks.request import Request

_START_SECONDS = 60
_WORKER_SECONDS = 10  # for an image that exposes no port

Rewriter = Callable[[Sequence[str], Mapping[str, str]], Rewritten]  # with the arguments of `Rewrite.done`


class Broken(Exception):
    """The new image does not do what the old one did."""


def explained(what: str, run: Run, grants: Grants, isolated: bool, building: bool) -> str:
    """An image is shown none of this machine's files, and a build is given only hosts to download from."""
    hints = failure_hints(grants, replace(run, output=redact("")) if building else run, isolated)
    output = re.sub(r"(?m)^.*STEP \d+/\d+: ARG .*", "", run.output)  # most are ours
    return "\n".join(filter(None, [f"{what}.", *(h for h in hints if "--mount" not in h), failing_lines(output)]))


@dataclass(frozen=True)
class Verdict:
    rewritten: Rewritten
    untested_because: str | None = None


@dataclass(frozen=True)
class _Old:
    """The image as it was, and how the new one is to be built and tried."""

    seen: Observation
    log: Run
    contents: Contents
    denied: frozenset[Address]  # to its build
    ports: list[int]
    trial: Trial
    registries: Access


@dataclass(frozen=True)
class _Tried:
    seen: Observation
    log: Run
    comparison: Comparison


@dataclass
class Prover:
    request: Request
    box: Sandbox
    view: View
    builder: Builder
    say: Say

    def prove(self, plan: Plan, rewrite: Rewriter, report: Image, root: Path) -> Verdict:
        """Raises Broken if the new image does not do, or does not have, what the old one did.

        Files that only the built images show to be lost are carried too, in a second try. `root` has the repository.
        """
        new = rewrite((), {})
        try:
            old = self._old(plan, new, report, root)
            tried = self._try(plan, new, old, root)
            if more := tried.comparison.to_carry():
                files = tried.comparison.old.files
                fuller = rewrite(more, {path: files[path].target for path in more if files[path].kind == "link"})
                self.say(f"{report.file}: carrying {joined(more, 3)} too")
                try:
                    tried, new = self._try(plan, fuller, old, root), fuller
                except (Broken, Unavailable) as error:
                    raise Broken(f"{next(tried.comparison.losses())}. With those copied, {error}") from error
        except Unavailable as error:
            return Verdict(new, str(error))
        before, after = old.seen, tried.seen
        report.checks.append("both images build")
        report.before, report.after = (Measured(s.bytes, s.packages, s.user, s.stopped) for s in (before, after))
        loss = next(tried.comparison.losses(), None)
        if fault := next(judging.differences(before, after, old.ports), None):
            raise Broken(self._failed(f"{fault}. Besides, {loss}" if loss else fault, tried.log))
        if loss:
            raise Broken(f"{loss}.")
        report.checks += ["the new one has the old one's own files", *judging.agreements(before, after, old.ports)]
        doubt = judging.doubt(before, after, old.ports, bool(plan.ports))
        return Verdict(new, self._failed(doubt, old.log) if doubt else None)

    def _old(self, plan: Plan, new: Rewritten, report: Image, root: Path) -> _Old:
        """Builds and runs the image as it was."""
        names = dict.fromkeys([plan.target.image, *plan.file.bases(), *new.file.bases()])
        bases = [
            Base(name if name in plan.file.bases() else unpinned(name), self.builder.fetch(name)) for name in names
        ]
        registries = access.registries(self.request.user.sandbox, self.box.folder("registries"))
        self.say(f"{report.file}: building and running the image as it is")
        built = self._build(plan.file, root, plan, registries)
        report.builder, report.bases = self.builder.version, bases
        if not built.image:
            raise Unavailable(self._failed("the image as it was does not build here", built.log, building=True))
        smoke = self.request.options.test_command or self.request.config.smoke_command
        paths = list(dict.fromkeys(["/", *filter(None, [plan.health.path if plan.health else None])]))
        longest = min(_START_SECONDS, self.request.limits.seconds / 4)
        seconds = longest if plan.ports else min(longest, _WORKER_SECONDS)
        trial = Trial(seconds, plan.ports, paths, self.request.grants.env, smoke)
        seen, log = self._observe(built.image, trial)
        answered = sorted({port for port, _, _ in seen.answers})
        # A port that is not exposed may be drawn at random.
        ports = [port for port in plan.ports if port in answered] or [port for port in answered if port < 32768]
        if ports or seen.ended == 0:  # there is something to wait for
            trial = replace(trial, seconds=longest)
        trial = replace(trial, ports=ports, compared=True, patient=bool(seen.stopped))
        return _Old(seen, log, Contents.of(built.image, seen), built.log.denied, ports, trial, registries)

    def _try(self, plan: Plan, new: Rewritten, old: _Old, root: Path) -> _Tried:
        self.say(f"{plan.file.path}: building and running it on {unpinned(plan.target.image)}")
        built = self._build(new.file, root, plan, old.registries)
        if not built.image:
            cut_off = built.log.denied - old.denied or built.log.unreachable or built.log.stopped
            why = self._failed("the new image does not build", built.log, building=True)
            raise Unavailable(why) if cut_off else Broken(why)
        seen, log = self._observe(built.image, old.trial)
        assert plan.survey.base, "a plan is proved only after a whole survey"
        mounted = list(map(str, (*old.registries.placed, *old.registries.readable)))
        contents = plan.survey.base, old.contents, Contents.of(built.image, seen)
        return _Tried(seen, log, Comparison(plan, new, *contents, mounted))

    def _build(self, file: Dockerfile, root: Path, plan: Plan, registries: Access) -> Built:
        ignores, context = root / f"{file.path}.dockerignore", root / plan.service.folder
        text = lowering.for_buildah(file, self.builder, list(registries.env)) if self.builder.sandboxed else file.text
        return self.builder.build(
            text, file.final.name, context, ignores if ignores.is_file() else None, registries.extend
        )

    def _observe(self, image: images.Image, trial: Trial) -> tuple[Observation, Run]:
        def extend(job: Job) -> Job:
            return access.toolchains().extend(self.request.grants.extend(replace(job, folder=self.request.repo.prefix)))

        seen, run = images.observe(self.box, self.view, image, trial, extend)
        if seen is None:
            raise Unavailable(self._failed("an image could not be run here", run))
        return seen, run

    def _failed(self, what: str, run: Run, building: bool = False) -> str:
        return explained(what, run, self.request.grants, self.box.isolated, building)
