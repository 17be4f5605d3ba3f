"""`codegenie fix` from end to end: scan the commit, fix each project, hand over."""

import posixpath
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass

from codegenie.advisories.source import Advisories
from codegenie.config import REPO_CONFIG
from codegenie.context.policy import Ban, bans_on
from codegenie.ecosystems.lookups import Lookups
from codegenie.ecosystems.model import Inventory
from codegenie.ecosystems.project import AgeLimit
from codegenie.ecosystems.supported import ECOSYSTEM_NAMES, ecosystem_named, manager_of
from codegenie.ecosystems.workarea import WorkArea
from codegenie.errors import BadInput, Exit, OverBudget, UserError
from codegenie.proof.gates import Commands
from codegenie.repo.files import Commit, Folder
from codegenie.repo.handoff import Revision
from codegenie.repo.repository import Repo
from codegenie.sandbox.box import Sandbox, open_sandbox
from codegenie.sandbox.scratch import remove, scratch_folder
from codegenie.scan.findings import Finding, Remaining, Scan, scan
from codegenie.scan.render import count
from codegenie.tasks.contract import Blocker, Order
from codegenie.tasks.vuln import facts
from codegenie.tasks.vuln.cooldown import Cooldown
from codegenie.tasks.vuln.moves import Reason
from codegenie.tasks.vuln.policy import Policy, Rules
from codegenie.tasks.vuln.project import ProjectFix
from codegenie.tasks.vuln.repair.account import Repairs
from codegenie.tasks.vuln.report import Report, finding_key


@dataclass(frozen=True)
class Request(Order):
    policy: Policy
    commands: Callable[[str], Commands]  # by lockfile


def fix(request: Request, advisories: Advisories, say: Callable[[str], None]) -> Report:
    repo = request.repo
    files = Commit(repo.folder, repo.commit)
    whole = Commit(repo.top, repo.commit) if repo.prefix else files
    bans, warnings = bans_on(request.task, repo.top, repo.prefix, whole, request.now.date())
    if total := [ban for ban in bans if ban.total]:
        report, _ = _survey(request, files, advisories, bans)
        report.blockers += [Blocker(ban.file, ban.line, ban.forbids(request.task)) for ban in total]
        with scratch_folder() as scratch:
            report.hand_over(request, [], scratch)
    else:
        with open_sandbox(request.sandbox, request.limits) as box:
            report, selected = _survey(request, files, advisories, bans)
            revisions = _fix_projects(request, box, files, advisories, bans, selected, report, say)
            report.hand_over(request, revisions, box.folder("handoff"))
    report.warnings += [*warnings, *facts.idle(bans, report.trees.before)]
    if halted := request.knowledge.halted:
        report.warnings.append(f"The model was asked no more: {halted}.")
        report.exit_code = max(report.exit_code, Exit.STOPPED if isinstance(halted, OverBudget) else Exit.DONE)
    report.add_owners(repo, whole)
    if not request.flags["no_imports"]:
        facts.add_imports(report, repo)
    report.conclude()
    return report


def _survey(request: Request, files: Commit, advisories: Advisories, bans: list[Ban]) -> tuple[Report, list[Finding]]:
    """The report before any work, and the findings to work on."""
    repo = request.repo
    lookups = Lookups(repo.folder, request.user.sandbox, fresh_since=request.now)
    before, inventories = scan(files, advisories, request.config, request.now, lookups, Folder(repo.folder))
    _check_selection(request.policy, advisories, inventories)
    report = Report(
        repo.commit, request.sandbox, before.warnings, advisories=before.advisories, unchecked=before.unchecked
    )
    report.fail_on, report.production_only = request.policy.fail_on, request.policy.production_only
    report.trees.scan, report.trees.before = before, inventories
    report.warnings += _uncommitted(repo, files, inventories)
    projects = {name for i in inventories for name in (i.file, posixpath.dirname(i.file) or ".")}
    for name in request.config.project:
        if posixpath.normpath(name) not in projects:
            report.warnings.append(f"{REPO_CONFIG}: {name} is not the folder or lockfile of a project.")
    return report, _select(before, request, bans, files, report)


def _check_selection(policy: Policy, advisories: Advisories, inventories: list[Inventory]) -> None:
    """A mistyped name selects nothing, which would read as all clear."""

    def unknown() -> list[str]:
        ids = [f"--advisory {name}" for name in policy.advisories if not advisories.index.knows(name)]
        packages = [f"--package {name}" for name in policy.packages if not is_package(name)]
        return sorted(ids + packages)

    def is_package(name: str) -> bool:
        is_locked = any(ecosystem_named(each.ecosystem).normalise(name) in each.versions for each in inventories)
        return is_locked or any(
            advisories.index.vulnerabilities(e, ecosystem_named(e).normalise(name)) for e in ECOSYSTEM_NAMES
        )

    if not unknown():
        return
    advisories.require(ECOSYSTEM_NAMES)  # it may belong to an ecosystem that this repository does not use
    if names := unknown():
        raise BadInput(
            f"{names[0]} is not known to {advisories.origin}; check its spelling, "
            "or bring the data up to date with `codegenie advisories sync` or `import`"
        )


def _fix_projects(
    request: Request,
    box: Sandbox,
    files: Commit,
    advisories: Advisories,
    bans: list[Ban],
    selected: list[Finding],
    report: Report,
    say: Callable[[str], None],
) -> list[Revision]:
    repo, before, inventories = request.repo, report.trees.scan, report.trees.before
    assert before
    say(f"{count(len(selected), 'finding')} to fix in {count(before.packages, 'package')}")
    claims = Counter(path for inventory in inventories for path in {*inventory.manifests, *inventory.lockfiles})
    shared = {path for path in claims if claims[path] > 1 or files.submodule_of(path)}
    work = [(i, own) for i in inventories if (own := [f for f in selected if f.file in i.lockfiles])]
    everything = [*before.findings, *map(Remaining.finding, before.ignored)]
    revisions: list[Revision] = []
    for inventory, own in work:
        checkout, cutoff = repo.check_out(box.folder("checkout")), request.policy.cutoff
        present = [finding for finding in everything if finding.file in inventory.lockfiles]
        open_project = manager_of(inventory).open_project
        assert open_project
        try:
            with ExitStack() as closing:
                area = WorkArea(
                    box,
                    request.grants,
                    files,
                    checkout,
                    repo.prefix,
                    repo.top,
                    request.now,
                    cutoff,
                    shared,
                    closing,
                    say,
                )
                project = open_project(area, inventory)
                limits = [AgeLimit(cutoff, "--cooldown-days and --as-of"), *project.age_limits]
                rules = Rules(
                    policy=request.policy,
                    index=advisories.index,
                    original=inventory,
                    runtime=project.runtime,
                    selected=own,
                    registry=project.registry,
                    cooldown=Cooldown(limits, advisories.index, inventory.ecosystem, request.now),
                    bans=bans,
                    published=project.published,
                )
                repairs = Repairs(request.knowledge, repo, files, say)
                made = ProjectFix(project, rules, report, say, repairs, area, files).run(
                    request.commands(inventory.file), present
                )
        except UserError as error:
            if len(work) == 1:
                raise
            report.stop(inventory.file, str(error), error.exit_code, own)
            made = []
        earlier = revisions[-1].files if revisions else {}
        revisions += [Revision(revision.message, {**earlier, **revision.files}) for revision in made]
        if len(work) > 1:
            remove(checkout.parent)
    return revisions


def _select(before: Scan, request: Request, bans: list[Ban], files: Commit, report: Report) -> list[Finding]:
    """The findings to work on. The others go straight into the report."""
    selected, inventories, policy = [], report.trees.before, request.policy
    banned = {
        (file, pin): ban for ban in bans[::-1] for i in inventories for pin in ban.held(i) for file in i.lockfiles
    }
    read_only = {file for i in inventories if not manager_of(i).methods for file in i.lockfiles}
    report.remaining += before.ignored
    for finding in before.findings:
        if not policy.selects(finding):
            detail = "Left out by --package, --advisory, --severity, --production-only or --skip."
            report.remaining.append(Remaining.of(finding, Reason.NOT_SELECTED, detail))
        elif ban := banned.get((finding.file, finding.pin)):
            report.remaining.append(Remaining.of(finding, Reason.EXCEPTION, ban.cited("changing it")))
        elif number := request.closed.get(finding_key(finding)):
            detail = f"A person closed pull request {number}, which fixed it. Reopen that to have it proposed again."
            report.remaining.append(Remaining.of(finding, Reason.CLOSED, detail))
        elif submodule := files.submodule_of(finding.file):
            detail = f"It is in another repository; run `codegenie fix` in {submodule}."
            report.remaining.append(Remaining.of(finding, Reason.IN_SUBMODULE, detail))
        elif finding.file in read_only:
            detail = f"`fix` does not edit {posixpath.basename(finding.file)} yet; upgrade it with its own manager."
            report.remaining.append(Remaining.of(finding, Reason.NOT_SUPPORTED, detail))
        else:
            selected.append(finding)
    if before.findings and not any(map(policy.selects, before.findings)):
        report.warnings.append("No finding matches the selection; `codegenie scan` lists the names and ids.")
    return selected


def _uncommitted(repo: Repo, committed: Commit, inventories: list[Inventory]) -> Iterator[str]:
    working = Folder(repo.folder)
    for path in (
        path for inventory in inventories for path in dict.fromkeys([*inventory.lockfiles, *inventory.manifests])
    ):
        if path.startswith("../") or committed.submodule_of(path):
            continue
        try:
            one, other = ((side.read(path) or b"").replace(b"\r\n", b"\n") for side in (committed, working))
        except BadInput as error:
            yield f"{path} could not be compared with the commit: {error}"
            continue
        if one != other:
            yield f"{path} has uncommitted changes. They are left alone; the fix starts from {repo.commit[:10]}."
