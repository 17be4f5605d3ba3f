"""The task from end to end: find the Dockerfiles, plan and rewrite each, prove it, hand over."""

import posixpath
import re
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from codegenie import textfile
from codegenie.change.handoff import Revision
from codegenie.context.facts import Context
from codegenie.context.policy import Ban, bans_on
from codegenie.ecosystems.files import Commit, Folder, matcher
from codegenie.errors import BadInput, Unavailable
from codegenie.gather.paths import language_of, role_of
from codegenie.gather.probes.runtime.trace import Traced
from codegenie.gather.words import joined
from codegenie.sandbox.box import open_sandbox
from codegenie.sandbox.images import BUILDERS
from codegenie.sandbox.scratch import scratch_folder
from codegenie.tasks.contract import Blocker, Order, Say, key_of
from codegenie.tasks.distroless import facts, render, rewrite, targets
from codegenie.tasks.distroless import plan as planning
from codegenie.tasks.distroless.dockerfile import Declined, Dockerfile, is_for_development
from codegenie.tasks.distroless.facts import Service
from codegenie.tasks.distroless.plan import Plan
from codegenie.tasks.distroless.prove import Broken, Prover
from codegenie.tasks.distroless.report import Image, Report
from codegenie.tasks.distroless.rewrite import Rewrite, Rewritten

_NOT_SHIPPED = re.compile(
    r"(?i)(?:^|/)\.(?:devcontainer|github|gitpod)|(?:^|[/._-])(?:dev(?:elopment)?|local|debug|tests?|ci)(?:\.dockerfile)?$"
)
_STATIC_CHECKS = [
    "the result parses",
    "its command and health check need no shell",
    "the code and its known dependencies start no other program",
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
            made = self._rewritten(Dockerfile(name, source.text, self.order.flags["stage"]), image)
            if made and (number := self.order.closed.get(key_of(name))):
                image.blockers.append(Blocker(name, 1, f"A person closed pull request {number}, which moved it."))
                return None
        except Declined as declined:
            image.blockers.append(declined.blocker)
            return None
        except BadInput as error:
            image.blockers.append(Blocker(name, None, f"It cannot be read: {error}."))
            self.report.exit_code = max(self.report.exit_code, error.exit_code)
            return None
        if not made:
            return None
        try:
            self._prove(*made, image)
            image.proof = "tested"
        except Unavailable as error:
            image.untested_because = str(error)
        except Broken as error:
            image.blockers.append(Blocker(name, made[0].file.final.line, f"The migration was tried, and {error}"))
            return None
        image.status = "migrated"
        return source.encode(made[1].file.text)

    def _warn_if_edited(self, name: str) -> None:
        sides = self.files, Folder(self.order.repo.folder)
        if len({(side.read(name) or b"").replace(b"\r\n", b"\n") for side in sides}) > 1:
            self.report.warnings.append(
                f"{name} has uncommitted changes. They are left alone, and out of the migration."
            )

    def _rewritten(self, file: Dockerfile, image: Image) -> tuple[Plan, Rewritten] | None:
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
        plan = planning.make(Service(self.context, file), runtime, self.targets, self.trace)
        image.runtime, image.new = runtime, plan.target.image
        image.runtime_from, image.runtime_to = plan.version, plan.target.version
        if plan.blockers:
            image.blockers += dict.fromkeys(plan.blockers)
            return None
        moved = rewrite.with_workdir(file)
        shifted = moved and planning.make(Service(self.context, moved), runtime, self.targets, ())
        new = Rewrite(shifted or plan).done()
        image.static_checks = _STATIC_CHECKS + ["the runtime trace shows no other program"] * bool(self.trace)
        image.notes += [
            *dict.fromkeys(plan.notes),
            *new.notes,
            *["The service's files move from / to /app."] * bool(moved),
        ]
        return plan, new

    def _prove(self, plan: Plan, new: Rewritten, image: Image) -> None:
        order = self.order
        if order.flags["builder"] == "none":
            raise Unavailable("--builder none was given.")
        with ExitStack() as stack:
            box = stack.enter_context(open_sandbox(order.sandbox, order.limits))
            since = time.time() - 1
            view = stack.enter_context(box.view(checkout := order.repo.check_out(box.folder("checkout"))))
            builder = BUILDERS[order.flags["builder"]](box, view, order.flags["offline"])
            Prover(order, box, view, builder, self.say).prove(
                plan, new, image, Path(checkout, order.repo.prefix), since
            )
