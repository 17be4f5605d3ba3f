"""Builds an image before and after the change, runs both, and compares what they do."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from codegenie.change import access
from codegenie.change.excerpt import failing_lines
from codegenie.errors import Unavailable
from codegenie.gather.words import joined
from codegenie.redact import redact
from codegenie.sandbox import images
from codegenie.sandbox.box import Sandbox
from codegenie.sandbox.grants import Grants
from codegenie.sandbox.images import Builder, Built, Seen, Trial
from codegenie.sandbox.job import Job, Run, View
from codegenie.tasks.contract import Order, Say
from codegenie.tasks.distroless import judging, lowering
from codegenie.tasks.distroless.carry import within
from codegenie.tasks.distroless.dockerfile import Dockerfile
from codegenie.tasks.distroless.plan import Plan
from codegenie.tasks.distroless.report import Base, Image, Measured
from codegenie.tasks.distroless.rewrite import Rewritten

_START_SECONDS = 60
_WORKER_SECONDS = 10  # for an image that exposes no port


class Broken(Exception):
    """The new image does not do what the old one did."""


def explained(what: str, run: Run, grants: Grants, isolated: bool, building: bool) -> str:
    """An image is shown none of this machine's files, and a build is given only hosts to download from."""
    hints = grants.hints(replace(run, output=redact("")) if building else run, isolated)
    output = re.sub(r"(?m)^.*STEP \d+/\d+: ARG .*", "", run.output)  # most are ours
    return "\n".join(filter(None, [f"{what}.", *(h for h in hints if "--mount" not in h), failing_lines(output)]))


@dataclass
class Prover:
    order: Order
    box: Sandbox
    view: View
    builder: Builder
    say: Say

    def prove(self, plan: Plan, new: Rewritten, report: Image, root: Path, since: float) -> None:
        """Raises Broken, or Unavailable if there is no telling. `root` holds the repository's files."""
        files = plan.file, new.file
        names = dict.fromkeys([plan.target.image, *(name for file in files for name in file.bases())])
        bases = [Base(name, self.builder.fetch(name)) for name in names]
        registries = access.registries(self.order.user.sandbox, self.box.folder("registries"))
        smoke = self.order.flags["test_command"] or self.order.config.smoke_command
        ports = plan.ports
        paths = list(dict.fromkeys(["/", *filter(None, [plan.health.path if plan.health else None])]))
        longest = min(_START_SECONDS, self.order.limits.seconds / 4)
        seconds = longest if ports else min(longest, _WORKER_SECONDS)
        trial = Trial(since, seconds, ports, paths, self.order.grants.env, smoke)

        self.say(f"{report.file}: building the image as it is")
        old = self._build(files[0], root, plan, registries)
        report.builder, report.bases = self.builder.version, bases
        if not old.image:
            raise Unavailable(self._failed("the image as it was does not build here", old.log, building=True))
        self.say(f"{report.file}: building it on {plan.target.image}")
        built = self._build(files[1], root, plan, registries)
        if not built.image:
            cut_off = built.log.denied - old.log.denied or built.log.unreachable or built.log.stopped
            why = self._failed("the new image does not build", built.log, building=True)
            raise Unavailable(why) if cut_off else Broken(why)
        report.checks.append("both images build")
        self.say(f"{report.file}: running both")
        before, old_log = self._observe(old.image, trial)
        answered = sorted({port for port, _, _ in before.answers})
        # A port that is not exposed may be drawn at random.
        wanted = [port for port in ports if port in answered] or [port for port in answered if port < 32768]
        if wanted or before.ended == 0:  # there is something to wait for
            trial = replace(trial, seconds=longest)
        trial = replace(trial, ports=wanted, compared=True, patient=bool(before.stopped))
        after, log = self._observe(built.image, trial)
        report.before, report.after = (Measured(s.bytes, s.packages, s.user, s.stopped) for s in (before, after))
        known = [*new.carried, *plan.start.through, *map(str, registries.placed)]
        if lost := [path for path in before.made if not any(within(path, each) for each in known)]:
            report.notes.append(f"The old build made files that the new image lacks: {joined(sorted(lost), 5)}.")
        if fault := next(judging.differences(before, after, wanted), None):
            raise Broken(self._failed(fault, log))
        report.checks += judging.agreements(before, after, wanted)
        if doubt := judging.doubt(before, after, wanted, bool(ports)):
            raise Unavailable(self._failed(doubt, old_log))

    def _build(self, file: Dockerfile, root: Path, plan: Plan, registries: access.Access) -> Built:
        ignores, context = root / f"{file.path}.dockerignore", root / plan.service.folder
        text = lowering.for_buildah(file, self.builder, list(registries.env)) if self.builder.sandboxed else file.text
        return self.builder.build(
            text, file.final.name, context, ignores if ignores.is_file() else None, registries.extend
        )

    def _observe(self, image: images.Image, trial: Trial) -> tuple[Seen, Run]:
        def extend(job: Job) -> Job:
            return access.toolchains().extend(self.order.grants.extend(replace(job, folder=self.order.repo.prefix)))

        seen, run = images.observe(self.box, self.view, image, trial, extend)
        if seen is None:
            raise Unavailable(self._failed("an image could not be run here", run))
        return seen, run

    def _failed(self, what: str, run: Run, building: bool = False) -> str:
        return explained(what, run, self.order.grants, self.box.isolated, building)
