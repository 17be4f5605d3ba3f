"""`codegenie fix` from end to end: scan the commit, fix each project, hand over."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from codegenie.advisories.source import Advisories
from codegenie.change import handoff
from codegenie.change.gates import Commands
from codegenie.change.handoff import Revision
from codegenie.change.repo import Repo
from codegenie.config import RepoConfig
from codegenie.ecosystems.files import Commit, Folder
from codegenie.ecosystems.model import Inventory
from codegenie.ecosystems.npm.client import Client
from codegenie.ecosystems.npm.project import open_project
from codegenie.errors import BadInput, UserError
from codegenie.sandbox.box import open_sandbox
from codegenie.sandbox.grants import Grants
from codegenie.sandbox.job import Limits
from codegenie.sandbox.scratch import remove
from codegenie.scan.findings import Remaining, scan
from codegenie.scan.render import count
from codegenie.tasks.vuln.moves import Reason
from codegenie.tasks.vuln.policy import Policy, Rules
from codegenie.tasks.vuln.project import ProjectFix
from codegenie.tasks.vuln.report import Blocker, Report

TASK = "vuln-remediation"


@dataclass(frozen=True)
class Request:
    repo: Repo
    config: RepoConfig
    policy: Policy
    commands: Commands
    sandbox: str
    limits: Limits
    grants: Grants
    today: date
    patch: Path | None = None
    dry_run: bool = False


def fix(request: Request, advisories: Advisories, say: Callable[[str], None]) -> Report:
    repo, policy = request.repo, request.policy
    with open_sandbox(request.sandbox, request.limits) as box:
        files = Commit(repo.folder, repo.commit)
        before, inventories = scan(files, advisories, request.config, request.today)
        report = Report(
            repo.commit, request.sandbox, before.advisories, before.unchecked, before.warnings, dry_run=request.dry_run
        )
        report.warnings += _uncommitted(repo, files, inventories)
        selected = [finding for finding in before.findings if policy.selects(finding)]
        report.remaining += before.ignored
        report.remaining += [
            Remaining.of(finding, Reason.NOT_SELECTED, "Left out by --package, --advisory, --severity or --skip.")
            for finding in before.findings
            if not policy.selects(finding)
        ]
        if before.findings and not selected:
            report.warnings.append("No finding matches the selection; `codegenie scan` lists the names and ids.")
        say(f"{count(len(selected), 'finding')} to fix in {count(before.packages, 'package')}")
        revisions: list[Revision] = []
        client = Client(box, request.grants) if selected else None
        for inventory in inventories:
            own = [finding for finding in selected if finding.file == inventory.file]
            if not (client and own):
                continue
            checkout, absent = repo.check_out(box.folder("checkout"))
            report.warnings += [
                f"The submodule {path} is not checked out, so the tests ran without it; "
                "run `git submodule update --init --recursive`."
                for path in absent
            ]
            try:
                with open_project(client, files, inventory.file, checkout, repo.prefix, policy.cutoff) as project:
                    rules = Rules(policy, advisories.index, inventory, project.runtime, own, project.registry.newer)
                    present = [
                        f
                        for f in (*before.findings, *map(Remaining.finding, before.ignored))
                        if f.file == inventory.file
                    ]
                    made = ProjectFix(project, rules, report, say).run(box, checkout, request.commands, present)
            except UserError as error:
                if len({finding.file for finding in selected}) == 1:
                    raise
                report.blockers.append(Blocker(inventory.file, None, str(error)))
                report.exit_code = max(report.exit_code, error.exit_code)
                report.remaining += [Remaining.of(finding, Reason.BASELINE_FAILS, str(error)) for finding in own]
                made = []
            earlier = revisions[-1].files if revisions else {}
            revisions += [Revision(revision.message, {**earlier, **revision.files}) for revision in made]
            if len(inventories) > 1:
                remove(checkout.parent)
        report.commits = [revision.message.partition("\n")[0] for revision in revisions]
        if revisions and not request.dry_run:
            if request.patch:
                handoff.to_patch(repo, revisions[-1].files, request.patch, box.folder("handoff"))
                report.patch = str(request.patch)
            else:
                report.branch = handoff.to_branch(repo, TASK, revisions, box.folder("handoff"))
    report.warnings = list(dict.fromkeys(report.warnings))
    report.conclude()
    return report


def _uncommitted(repo: Repo, committed: Commit, inventories: list[Inventory]) -> Iterator[str]:
    working = Folder(repo.folder)
    for path in (path for inventory in inventories for path in (inventory.file, *inventory.manifests)):
        try:
            one, other = ((side.read(path) or b"").replace(b"\r\n", b"\n") for side in (committed, working))
        except BadInput as error:
            yield f"{path} could not be compared with the commit: {error}"
            continue
        if one != other:
            yield f"{path} has uncommitted changes. They are left alone; the fix starts from {repo.commit[:10]}."
