"""The task from end to end: find the Dockerfiles, plan and rewrite each, prove it, hand over."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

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
from codegenie.tasks.distroless import facts, render, rewrite, targets
from codegenie.tasks.distroless import plan as planning
from codegenie.tasks.distroless.dockerfile import Declined, Dockerfile, is_for_development
from codegenie.tasks.distroless.facts import Service
from codegenie.tasks.distroless.plan import Plan
from codegenie.tasks.distroless.prove import Broken, Prover, Verdict
from codegenie.tasks.distroless.report import Image, Report
from codegenie.tasks.distroless.rewrite import Rewrite, Rewritten
from codegenie.tasks.distroless.survey import Survey, Surveyor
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
            blockers.append(
                Blocker(".", None, "The commit has no Dockerfile of a service; name one with --dockerfile.")
            )
        with scratch_folder() as scratch:
            context = Context(repo.check_out(scratch) / repo.prefix, cached=False)
            migration = _Migration(request, context, offered, bans, list(facts.traced(repo.folder)), say)
            results = [migration.of(name) for name in names]
    images = [result.image for result in results]
    if all(image.status == "skipped" for image in images):
        blockers += [Blocker(image.file, 1, image.notes.pop()) for image in images]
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
        image, warnings = Image(name, "declined"), []
        try:
            source = textfile.decode(name, self.request.files.read(name) or b"")
            if self.request.is_edited(name):
                warnings.append(f"{name} has uncommitted changes. They are left alone, and out of the migration.")
            plan = self._plan(Dockerfile(name, source.text, self.request.options.stage), image)
            new = self._moved(plan, image) if plan else None
        except Declined as declined:
            image.blockers.append(declined.blocker)
            return _Migrated(image, None, warnings)
        except BadInput as error:
            image.blockers.append(Blocker(name, None, f"It cannot be read: {error}."))
            return _Migrated(image, None, warnings, error.exit_code)
        return _Migrated(image, source.encode(new.file.text) if new else None, warnings)

    def _plan(self, file: Dockerfile, image: Image) -> Plan | None:
        """From the repository alone. None if that shows that there is nothing to try."""
        image.old = file.shipped[0].base
        if planning.is_distroless(file, self.targets):
            image.status = "already"
            return None
        if not (runtime := planning.runtime_of(file)):
            image.status = "skipped"
            image.notes.append(f"Its last stage, on {image.old}, is not a Node or Python service.")
            return None
        if is_for_development(file.final) and not self.request.options.stage:
            image.status = "skipped"
            image.notes.append(f"Its stage {file.final.name} is for development; --stage names one to migrate.")
            return None
        if ban := next((ban for ban in self.bans if ban.holds_file(file.path)), None):
            raise Declined(ban.file, ban.line, ban.forbids(f"changing {file.path}"))
        plan = planning.make(Service(self.context, file), runtime, self.targets, self.trace, Survey())
        _describe(plan, image)
        if plan.blockers or (plan.ruled_out and not plan.version_is_assumed):
            image.blockers += dict.fromkeys([*plan.ruled_out, *plan.blockers])
            return None
        if number := self.request.closed.get(key_of(file.path)):
            raise Declined(file.path, 1, f"A person closed pull request {number}, which moved it.")
        return plan

    def _moved(self, first: Plan, image: Image) -> Rewritten | None:
        """Plans again with what the base images say, and proves the result where there is a builder."""
        with ExitStack() as stack:
            prover, survey = self._surveyed(first, stack)
            plan = planning.make(first.service, first.runtime, self.targets, self.trace, survey)
            _describe(plan, image)
            if plan.ruled_out or plan.blockers:
                image.blockers += dict.fromkeys([*plan.ruled_out, *plan.blockers])
                return None
            rewriter = partial(self._rewrite, plan)
            if prover is None or survey.unavailable:
                verdict = Verdict(rewriter((), {}), survey.unavailable)
            else:
                try:
                    verdict = prover.prove(plan, rewriter, image, Path(prover.view.tree, self.request.repo.prefix))
                except Broken as error:
                    image.notes += dict.fromkeys(plan.notes)
                    raise Declined(
                        plan.file.path, plan.file.final.line, f"The migration was tried, and {error}"
                    ) from error
        image.status, image.untested_because = "migrated", verdict.untested_because
        image.proof = "untested" if verdict.untested_because else "tested"
        image.pinned = plan.target.image.partition("@")[2] or None
        image.static_checks = list(_STATIC_CHECKS)
        if self.trace:
            image.static_checks.append("the runtime trace shows no other program")
        image.notes += [*dict.fromkeys(plan.notes), *verdict.rewritten.notes, *_caveats(plan, image)]
        return verdict.rewritten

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
            return Rewrite(plan).done(more, links)
        shifted = planning.make(Service(self.context, moved), plan.runtime, self.targets, (), plan.survey)
        new = Rewrite(shifted).done(more, links)
        note = f"The service's files move from / to {rewrite.NEW_WORKDIR}."
        return replace(new, notes=[*new.notes, note], moved_to=rewrite.NEW_WORKDIR)


def _describe(plan: Plan, image: Image) -> None:
    image.runtime, image.new = plan.runtime, targets.unpinned(plan.target.image)
    image.runtime_from, image.runtime_to = plan.version, plan.target.version
    image.runtime_to_assumed = plan.version_is_assumed


def _caveats(plan: Plan, image: Image) -> Iterator[str]:
    """What is known of the base images, and what is not."""
    target = plan.target
    if plan.version_is_assumed:
        pin = "" if image.pinned else " and no digest is pinned"
        yield (
            f"{image.new} is a tag that moves. Its image was not read, so {target} is assumed{pin}; "
            "run again with a builder that can pull it."
        )
    elif target.floats and image.pinned:
        yield f"{image.new} is a tag that moves. It has {target} now, and is pinned by its digest; keep that current."
    elif target.floats:
        yield f"{image.new} is a tag that moves. It has {target} now, and is not pinned: no registry's digest is known."
    if not image.after and not planning.has_plain_base(plan.file):
        yield f"{plan.file.final.image} may have files and variables that the new image lacks; only a proof can tell."
