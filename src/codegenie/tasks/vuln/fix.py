"""`codegenie fix` for vulnerable packages, from end to end. docs/fix.md describes the same steps."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from codegenie.ecosystems.model import Inventory
from codegenie.errors import Exit, UserError
from codegenie.repair.contract import Assistant
from codegenie.repo.files import Changed, Commit
from codegenie.sandbox.box import open_sandbox
from codegenie.scan.render import count
from codegenie.tasks.contract import Say
from codegenie.tasks.delivery import hand_over
from codegenie.tasks.request import Request
from codegenie.tasks.vuln import sharing
from codegenie.tasks.vuln.baseline import BaselineFails
from codegenie.tasks.vuln.outcome import ProjectDone, ProjectStopped
from codegenie.tasks.vuln.project import Examine, fix_project
from codegenie.tasks.vuln.report import Report, build_report
from codegenie.tasks.vuln.split import split
from codegenie.tasks.vuln.survey import Survey, resurveyed, survey_repository
from codegenie.tasks.vuln.terms import CannotFollow, Terms, TryAgain, as_committed


def fix(request: Request, say: Say, assistant: Assistant | None = None, examine: Examine | None = None) -> Report:
    """`assistant` repairs what no rule does. `examine` is shown each project's solution while its sandbox is open."""
    survey = survey_repository(request, say)
    outcomes = [] if survey.forbidden_by else _fix_projects(request, survey, say, assistant, examine)
    done = [outcome for outcome in outcomes if isinstance(outcome, ProjectDone)]
    report = build_report(request, survey, outcomes, hand_over(request, [each.revisions for each in done]), assistant)
    if not request.splits:
        return report
    again = partial(_fix_projects, say=say, assistant=assistant, examine=None)
    return replace(report, split=split(request, survey, done, report, again, assistant))


def _fix_projects(
    request: Request, survey: Survey, say: Say, assistant: Assistant | None, examine: Examine | None
) -> list[ProjectDone | ProjectStopped]:
    """Each project has its own sandbox, so that one that fails stops no other, and the disk holds one install."""
    if not survey.projects:
        with open_sandbox(request.options.sandbox, request.limits):
            pass  # a sandbox that does not work is an error even when there is nothing to fix
    say(f"{count(len(survey.selected), 'finding')} to fix in {count(survey.scan.packages, 'package')}")
    outcomes: dict[str, ProjectDone | ProjectStopped] = {}
    held: set[str] = set()  # shared files whose change another project could not follow
    notes: list[str] = []
    while turn := _next_turn(survey, outcomes, request.files):
        inventory, earlier = turn
        shared = survey.untouchable | sharing.untouchable(inventory, survey.in_use, outcomes, held, request.files)
        try:
            done = fix_one(
                request, replace(survey, untouchable=shared), inventory, Terms(earlier), say, assistant, examine
            )
            outcomes[inventory.file], notes = replace(done, warnings=[*notes, *done.warnings]), []
        except CannotFollow as error:
            changed = sharing.covered(inventory, request.files) & earlier.keys()
            note = f"{inventory.file} fails with the changes to {', '.join(sorted(changed))}, so those are left out."
            say(note)
            notes.append(f"{note} {error}")
            if changed <= held:  # a lockfile that the two share, which no plan can leave alone
                outcomes[inventory.file] = ProjectStopped(inventory, notes.pop(), Exit.SOMETHING_LEFT)
                continue
            held |= changed
            outcomes = {
                file: o
                for file, o in outcomes.items()
                if changed.isdisjoint(sharing.covered(o.inventory, request.files))
            }
        except (BaselineFails, UserError) as error:
            if isinstance(error, UserError) and len(survey.projects) == 1 and not outcomes:
                raise
            outcomes[inventory.file] = ProjectStopped(inventory, str(error), error.exit_code)
    return list(outcomes.values())


def _next_turn(
    survey: Survey, outcomes: Mapping[str, ProjectDone | ProjectStopped], files: Commit
) -> tuple[Inventory, dict[str, bytes]] | None:
    """The next project with findings or with a shared file that has changed, and the changes that it must follow."""
    done = [outcome for outcome in outcomes.values() if isinstance(outcome, ProjectDone) and outcome.revisions]
    for inventory in (each for each in survey.in_use if each.file not in outcomes):
        covered = sharing.covered(inventory, files)
        earlier: dict[str, bytes] = {}
        for outcome in done:
            written = {files.real_path(name): data for name, data in outcome.revisions[-1].files.items()}
            foreign = set(map(files.real_path, outcome.inventory.lockfiles)) - covered
            if covered & written.keys():
                earlier |= {name: data for name, data in written.items() if data is not None and name not in foreign}
        if earlier or survey.selected_in(inventory):
            return inventory, earlier
    return None


def fix_one(
    request: Request,
    survey: Survey,
    inventory: Inventory,
    terms: Terms,
    say: Say,
    assistant: Assistant | None,
    examine: Examine | None,
) -> ProjectDone:
    while True:
        current = resurveyed(survey, request, Changed(request.files, terms.files)) if terms.files else survey
        opened = next(each for each in current.inventories if each.file == inventory.file)
        if terms.earlier:
            terms = replace(terms, followed=frozenset(opened.copies.keys() - inventory.copies.keys()))
        with open_sandbox(request.options.sandbox, request.limits, say) as box:
            try:
                done = fix_project(request, current, opened, box, say, assistant, examine, terms)
            except TryAgain as again:
                say(str(again))
                terms = again.terms
            else:
                return as_committed(done, terms, inventory, survey.findings_in(inventory))
