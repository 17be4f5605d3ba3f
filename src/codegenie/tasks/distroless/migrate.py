"""The task from end to end: find the Dockerfiles, plan and rewrite each, prove it, hand over."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import msgspec

from codegenie.context.facts import Context
from codegenie.context.policy import Ban
from codegenie.environment import access
from codegenie.errors import BadInput, Exit, Unavailable
from codegenie.gather.probes.runtime.trace import Traced
from codegenie.gather.words import joined
from codegenie.repo.files import matcher
from codegenie.repo.handoff import Revision
from codegenie.repo.paths import language_of, role_of
from codegenie.sandbox.box import open_sandbox
from codegenie.sandbox.images import BUILDERS
from codegenie.sandbox.scratch import scratch_folder
from codegenie.tasks.contract import Say
from codegenie.tasks.delivery import hand_over
from codegenie.tasks.distroless import plan as planning
from codegenie.tasks.distroless import render, rewrite, service, targets
from codegenie.tasks.distroless.dockerfile import Declined, Dockerfile, is_for_development
from codegenie.tasks.distroless.plan import Plan
from codegenie.tasks.distroless.prove import Prover, Verdict
from codegenie.tasks.distroless.report import Image, Report
from codegenie.tasks.distroless.rewrite import Rewrite, Rewritten
from codegenie.tasks.distroless.service import Service
from codegenie.tasks.distroless.survey import Survey, Surveyor
from codegenie.tasks.proposals import turned_down
from codegenie.tasks.report import Blocker, key_of
from codegenie.tasks.request import Request
from codegenie.text import textfile

_NOT_SHIPPED = re.compile(
    r"(?i)(?:^|/)\.(?:devcontainer|github|gitpod)|(?:^|[/._-])(?:dev(?:elopment)?|local|debug|tests?|ci)(?:\.dockerfile)?$"
)
_STATIC_CHECKS = [
    "the result parses",
    "its command and health check need no shell",
    "the code and its known dependencies start no other program",
    "the commands that its deployment files give it need only what the new image has",
    "its system packages are only compilers, headers and tools",
    "the runtime's version is allowed",
]


class _Migrated(NamedTuple):
    """What came of one Dockerfile."""

    image: Image
    content: bytes | None = None  # the file's new content
    warnings: Sequence[str] = ()
    exit_code: Exit = Exit.DONE


def migrate(request: Request, say: Say) -> Report:
    repo, offered = request.repo, targets.load(request.options.target)
    bans, warnings = request.read_bans()
    blockers = [Blocker(ban.file, ban.line, ban.forbids(request.options.task)) for ban in bans if ban.total]
    results: list[_Migrated] = []
    if not blockers:
        names, passed_over = _dockerfiles(request)
        if passed_over:
            warnings.append(f"Passed over, as not shipped: {joined(passed_over, 8)}. --dockerfile names one.")
        if not names:
            reason = "The commit has no Dockerfile of a service; name one with --dockerfile."
            blockers.append(Blocker(".", None, reason))
        with scratch_folder() as scratch:
            context = Context(repo.check_out(scratch) / repo.prefix, cached=False)
            migration = _Migration(request, context, offered, bans, list(service.traced(repo.folder)), say)
            results = [migration.of(name) for name in names]
    images = [result.image for result in results]
    if all(image.status == "skipped" for image in images):
        blockers += [Blocker(image.file, 1, image.notes[0]) for image in images]
        images = [msgspec.structs.replace(image, notes=[]) for image in images]
    series = [[Revision(render.message(r.image), {r.image.file: r.content})] for r in results if r.content]
    delivery = hand_over(request, series)

    blockers = [*dict.fromkeys(each for image in images for each in image.blockers), *blockers, *delivery.blockers]
    proofs = {image.proof for image in images if image.status == "migrated"}
    left = Exit.SOMETHING_LEFT if blockers or "untested" in proofs else Exit.DONE
    return Report(
        commit=repo.commit,
        sandbox=request.options.sandbox,
        dry_run=request.options.dry_run,
        target=offered.chosen,
        images=images,
        paths=frozenset(request.files.paths),
        proof="tested" if proofs == {"tested"} else "untested",
        blockers=blockers,
        warnings=[*warnings, *(warning for result in results for warning in result.warnings), *delivery.warnings],
        exit_code=max(left, delivery.exit_code, *(result.exit_code for result in results)),
        branch=delivery.branch,
        patch=delivery.patch,
        commits=delivery.commits,
        revisions=delivery.revisions,
        written=delivery.written,
        owners=delivery.owners,
    )


def _dockerfiles(request: Request) -> tuple[list[str], list[str]]:
    """The Dockerfiles to migrate, and those that are passed over because they are not shipped."""
    files = request.files
    if named := [posixpath.normpath(name) for name in request.options.dockerfiles]:
        for name in named:
            if name not in files.paths:
                raise BadInput(f"{name} is not in the commit; give its path from {request.repo.folder}, and commit it")
        return list(dict.fromkeys(named)), []
    excluded = matcher(request.config.exclude)
    found = sorted(path for path in files.paths if language_of(path) == "Dockerfile" and not excluded(path))
    shipped = [
        path
        for path in found
        if role_of(path) == "source" and not (_NOT_SHIPPED.search(path) or files.submodule_of(path))
    ]
    return shipped, [path for path in found if path not in shipped]


@dataclass(frozen=True)
class _Migration:
    request: Request
    context: Context
    targets: targets.Targets
    bans: Sequence[Ban]
    trace: Sequence[tuple[int, Traced]]
    say: Say

    def of(self, name: str) -> _Migrated:
        """Plans from the repository alone, then again with what the base images say, and then proves the result."""
        old, plan, verdict, warnings, exit_code = None, None, None, [], Exit.DONE
        try:
            source = textfile.decode(name, self.request.files.read(name) or b"")
            if self.request.is_edited(name):
                warnings.append(f"{name} has uncommitted changes. They are left alone, and out of the migration.")
            file = Dockerfile(name, source.text, self.request.options.stage)
            old, runtime = file.shipped[0].base, planning.runtime_of(file)
            if planning.is_distroless(file, self.targets):
                return _Migrated(Image(name, "already", old), None, warnings)
            if not runtime or (is_for_development(file.final) and not self.request.options.stage):
                note = f"Its last stage, on {old}, is not a Node or Python service."
                if runtime:
                    note = f"Its stage {file.final.name} is for development; --stage names one to migrate."
                return _Migrated(Image(name, "skipped", old, notes=[note]), None, warnings)
            if ban := next((ban for ban in self.bans if ban.holds_file(name)), None):
                raise Declined(ban.file, ban.line, ban.forbids(f"changing {name}"))
            plan = planning.make(Service(self.context, file), runtime, self.targets, self.trace, Survey())
            if not plan.blockers and (plan.version_is_assumed or not plan.ruled_out):
                if number := turned_down(self.request.pulls).get(key_of(name)):
                    raise Declined(name, 1, f"A person closed pull request {number}, which moved it.")
                with ExitStack() as stack:
                    prover, survey = self._surveyed(plan, stack)
                    plan = planning.make(plan.service, runtime, self.targets, self.trace, survey)
                    verdict = None if plan.ruled_out or plan.blockers else self._prove(plan, prover)
            blockers = list(dict.fromkeys([*plan.ruled_out, *plan.blockers]))
        except Declined as declined:
            blockers = [declined.blocker]
        except BadInput as error:
            blockers, exit_code = [Blocker(name, None, f"It cannot be read: {error}.")], error.exit_code
        if not plan:
            return _Migrated(Image(name, "declined", old, blockers=blockers), None, warnings, exit_code)
        image = self._image(plan, verdict, blockers)
        content = source.encode(verdict.rewritten.file.text) if verdict and not verdict.broken else None
        return _Migrated(image, content, warnings, exit_code)

    def _prove(self, plan: Plan, prover: Prover | None) -> Verdict:
        if prover is None or plan.survey.unavailable:
            return Verdict(self._rewrite(plan, (), {}), plan.survey.unavailable)
        return prover.prove(plan, partial(self._rewrite, plan))

    def _image(self, plan: Plan, verdict: Verdict | None, blockers: list[Blocker]) -> Image:
        """The report on an image that was planned. It has a verdict if nothing stood in the way."""
        file, (new, _, digest) = plan.file, plan.target.image.partition("@")
        image = partial(Image, file.path, old=file.shipped[0].base, new=new, runtime=plan.runtime)
        versions = {"runtime_from": plan.version, "runtime_to": plan.target.version}
        image = partial(image, **versions, runtime_to_assumed=plan.version_is_assumed)
        if not verdict:
            return image("declined", blockers=blockers)
        image = partial(image, builder=verdict.builder, bases=list(verdict.bases), checks=list(verdict.checks))
        image = partial(image, before=verdict.before, after=verdict.after)
        if verdict.broken:
            blocker = Blocker(file.path, file.final.line, f"The migration was tried, and {verdict.broken}")
            return image("declined", blockers=[blocker], notes=plan.notes)
        traced = ["the runtime trace shows no other program"] if self.trace else []
        return image(
            "migrated",
            pinned=digest or None,
            proof="untested" if verdict.untested_because else "tested",
            untested_because=verdict.untested_because,
            static_checks=_STATIC_CHECKS + traced,
            notes=[*plan.notes, *verdict.rewritten.notes, *_caveats(plan, verdict)],
        )

    def _surveyed(self, plan: Plan, stack: ExitStack) -> tuple[Prover | None, Survey]:
        request = self.request
        if request.options.builder == "none":
            return None, Survey(unavailable="--builder none was given.")
        try:
            box = stack.enter_context(open_sandbox(request.options.sandbox, request.limits))
            view = stack.enter_context(box.view(request.repo.check_out(box.folder("checkout"))))
            builder = BUILDERS[request.options.builder](box, view, request.options.offline)
        except Unavailable as error:
            return None, Survey(unavailable=str(error))
        self.say(f"{plan.file.path}: reading the base images")
        surveyor = Surveyor(box, view, builder, access.toolchains().extend)
        offered = self.targets.of(plan.runtime, self.targets.chosen)
        survey = surveyor.survey(plan.file, plan.runtime, offered, plan.runtime == "python" or bool(plan.native))
        return Prover(request, box, view, builder, self.say), survey

    def _rewrite(self, plan: Plan, more: Sequence[str], links: Mapping[str, str]) -> Rewritten:
        if not (moved := rewrite.with_workdir(plan.file)):
            return Rewrite(plan).write(more, links)
        shifted = planning.make(Service(self.context, moved), plan.runtime, self.targets, (), plan.survey)
        new = Rewrite(shifted).write(more, links)
        note = f"The service's files move from / to {rewrite.NEW_WORKDIR}."
        return replace(new, notes=[*new.notes, note], moved_to=rewrite.NEW_WORKDIR)


def _caveats(plan: Plan, verdict: Verdict) -> Iterator[str]:
    """What is known of the base images, and what is not."""
    target, (name, _, digest) = plan.target, plan.target.image.partition("@")
    if plan.version_is_assumed:
        pin = "" if digest else " and no digest is pinned"
        yield (
            f"{name} is a tag that moves. Its image was not read, so {target} is assumed{pin}; "
            "run again with a builder that can pull it."
        )
    elif target.floats and digest:
        yield f"{name} is a tag that moves. It has {target} now, and is pinned by its digest; keep that current."
    elif target.floats:
        yield f"{name} is a tag that moves. It has {target} now, and is not pinned: no registry's digest is known."
    if not verdict.after and not planning.has_plain_base(plan.file):
        yield f"{plan.file.final.image} may have files and variables that the new image lacks; only a proof can tell."
