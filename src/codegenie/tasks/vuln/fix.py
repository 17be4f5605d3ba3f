"""`codegenie fix` for vulnerable packages, from end to end. docs/fix.md describes the same steps."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from codegenie.errors import UserError
from codegenie.sandbox.box import open_sandbox
from codegenie.scan.render import count
from codegenie.tasks.contract import Say
from codegenie.tasks.delivery import hand_over
from codegenie.tasks.request import Request
from codegenie.tasks.vuln.baseline import BaselineFails
from codegenie.tasks.vuln.outcome import ProjectDone, ProjectStopped
from codegenie.tasks.vuln.project import Examine, fix_project
from codegenie.tasks.vuln.report import Report, build_report
from codegenie.tasks.vuln.survey import Survey, survey_repository

if TYPE_CHECKING:
    from codegenie.repair.by_model import ModelRepairer


def fix(request: Request, say: Say, model: "ModelRepairer | None" = None, examine: Examine | None = None) -> Report:
    """`model` repairs what no recipe does. `examine` is shown each project's solution while its sandbox is open."""
    survey = survey_repository(request, say)
    outcomes = [] if survey.forbidden_by else list(_fix_projects(request, survey, say, model, examine))
    delivery = hand_over(request, [outcome.revisions for outcome in outcomes if isinstance(outcome, ProjectDone)])
    return build_report(request, survey, outcomes, delivery, model)


def _fix_projects(
    request: Request, survey: Survey, say: Say, model: "ModelRepairer | None", examine: Examine | None
) -> Iterator[ProjectDone | ProjectStopped]:
    """Each project has its own sandbox, so that one that fails stops no other, and the disk holds one install."""
    if not survey.projects:
        with open_sandbox(request.options.sandbox, request.limits):
            pass  # a sandbox that does not work is an error even when there is nothing to fix
    say(f"{count(len(survey.selected), 'finding')} to fix in {count(survey.scan.packages, 'package')}")
    for inventory in survey.projects:
        with open_sandbox(request.options.sandbox, request.limits) as box:
            try:
                yield fix_project(request, survey, inventory, box, say, model, examine)
            except (BaselineFails, UserError) as error:
                if isinstance(error, UserError) and len(survey.projects) == 1:
                    raise
                yield ProjectStopped(inventory, str(error), error.exit_code)
