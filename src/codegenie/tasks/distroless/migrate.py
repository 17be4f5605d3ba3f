"""The task from end to end: find the Dockerfiles, plan and rewrite each, prove it, hand over."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from codegenie.context.facts import Context
from codegenie.context.policy import Ban, bans_on
from codegenie.environment import access
from codegenie.errors import BadInput, Unavailable
from codegenie.gather.probes.runtime.trace import Traced
from codegenie.gather.words import joined
from codegenie.repo.files import Commit, Folder, matcher
from codegenie.repo.handoff import Revision
from codegenie.repo.paths import language_of, role_of
from codegenie.sandbox.box import open_sandbox
from codegenie.sandbox.images import BUILDERS
from codegenie.sandbox.scratch import scratch_folder
from codegenie.tasks.contract import Blocker, Order, Say, key_of
from codegenie.tasks.distroless import facts, render, rewrite, targets
from codegenie.tasks.distroless import plan as planning
from codegenie.tasks.distroless.dockerfile import Declined, Dockerfile, is_for_development
from codegenie.tasks.distroless.facts import Service
from codegenie.tasks.distroless.plan import Plan
from codegenie.tasks.distroless.prove import Broken, Prover, Verdict
from codegenie.tasks.distroless.report import Image, Report
from codegenie.tasks.distroless.rewrite import Rewrite, Rewritten
from codegenie.tasks.distroless.survey import Survey, Surveyor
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


def migrate(order: Order, say: Say) -> Report:
    repo, offered = order.repo, targets.load(order.flags["target"])
    files = Commit(repo.folder, repo.commit)
    whole = Commit(repo.top, repo.commit) if repo.prefix else files
    bans, warnings = bans_on(order.task, repo.top, repo.prefix, whole, order.now.date())
    report = Report(repo.commit, order.sandbox, warnings, target=offered.chosen)
    report.paths.update(files.paths)
    revisions: list[Revision] = []
    with scratch_folder() as scratch:
        if total := [ban for ban in bans if ban.total]:
            report.blockers += [Blocker(ban.file, ban.line, ban.forbids(order.task)) for ban in total]
        else:
            names = _dockerfiles(order, files, report)
            context = Context(repo.check_out(scratch) / repo.prefix, cached=False)
            migration = _Migration(order, files, context, offered, bans, list(facts.traced(repo.folder)), report, say)
            for name in names:
                if data := migration.of(name):
                    earlier = revisions[-1].files if revisions else {}
                    revisions.append(Revision(render.message(report.images[-1]), {**earlier, name: data}))
            if all(image.status == "skipped" for image in report.images):
                report.blockers += [Blocker(image.file, 1, image.notes.pop()) for image in report.images]
        (scratch / ".handoff").mkdir()
        report.hand_over(order, revisions, scratch / ".handoff")
    report.add_owners(repo, whole)
    report.conclude()
    return report


def _dockerfiles(order: Order, files: Commit, report: Report) -> list[str]:
    if named := [posixpath.normpath(name) for name in order.flags["dockerfiles"]]:
        for name in named:
            if name not in files.paths:
                raise BadInput(f"{name} is not in the commit; give its path from {order.repo.folder}, and commit it")
        return list(dict.fromkeys(named))
    excluded = matcher(order.config.exclude)
    found = sorted(path for path in files.paths if language_of(path) == "Dockerfile" and not excluded(path))
    shipped = [
        path
        for path in found
        if role_of(path) == "source" and not (_NOT_SHIPPED.search(path) or files.submodule_of(path))
    ]
    if others := [path for path in found if path not in shipped]:
        report.warnings.append(f"Passed over, as not shipped: {joined(others, 8)}. --dockerfile names one.")
    if not shipped:
        report.blockers.append(
            Blocker(".", None, "The commit has no Dockerfile of a service; name one with --dockerfile.")
        )
    return shipped


@dataclass
class _Migration:
    order: Order
    files: Commit
    context: Context
    targets: targets.Targets
    bans: Sequence[Ban]
    trace: Sequence[tuple[int, Traced]]
    report: Report
    say: Say

    def of(self, name: str) -> bytes | None:
        """Adds to the report, and gives the file's new content."""
        self.report.images.append(image := Image(name, "declined"))
        try:
            source = textfile.decode(name, self.files.read(name) or b"")
            self._warn_if_edited(name)
            plan = self._plan(Dockerfile(name, source.text, self.order.flags["stage"]), image)
            new = self._moved(plan, image) if plan else None
        except Declined as declined:
            image.blockers.append(declined.blocker)
            return None
        except BadInput as error:
            image.blockers.append(Blocker(name, None, f"It cannot be read: {error}."))
            self.report.exit_code = max(self.report.exit_code, error.exit_code)
            return None
        return source.encode(new.file.text) if new else None

    def _warn_if_edited(self, name: str) -> None:
        sides = self.files, Folder(self.order.repo.folder)
        if len({(side.read(name) or b"").replace(b"\r\n", b"\n") for side in sides}) > 1:
            self.report.warnings.append(
                f"{name} has uncommitted changes. They are left alone, and out of the migration."
            )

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
        if is_for_development(file.final) and not self.order.flags["stage"]:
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
        if number := self.order.closed.get(key_of(file.path)):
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
                    verdict = prover.prove(plan, rewriter, image, Path(prover.view.tree, self.order.repo.prefix))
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
        order = self.order
        if order.flags["builder"] == "none":
            return None, Survey(unavailable="--builder none was given.")
        try:
            box = stack.enter_context(open_sandbox(order.sandbox, order.limits))
            view = stack.enter_context(box.view(order.repo.check_out(box.folder("checkout"))))
            builder = BUILDERS[order.flags["builder"]](box, view, order.flags["offline"])
        except Unavailable as error:
            return None, Survey(unavailable=str(error))
        self.say(f"{plan.file.path}: reading the base images")
        surveyor = Surveyor(box, view, builder, access.toolchains().extend)
        offered = self.targets.of(plan.runtime, self.targets.chosen)
        survey = surveyor.survey(plan.file, plan.runtime, offered, plan.runtime == "python" or bool(plan.native))
        return Prover(order, box, view, builder, self.say), survey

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
