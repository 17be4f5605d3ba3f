"""`codegenie fix` for vulnerable packages, from end to end. docs/fix.md describes the same steps."""

from typing import TYPE_CHECKING

from codegenie.errors import UserError
from codegenie.sandbox.box import open_sandbox
from codegenie.scan.render import count
from codegenie.tasks.contract import Say
from codegenie.tasks.delivery import hand_over
from codegenie.tasks.request import Request
from codegenie.tasks.vuln.outcome import ProjectDone, ProjectStopped
from codegenie.tasks.vuln.project import Examine, fix_project
from codegenie.tasks.vuln.report import Report, build_report
from codegenie.tasks.vuln.survey import Survey, survey_repository

if TYPE_CHECKING:
    from codegenie.models.chat import Chat


def fix(request: Request, say: Say, model: "Chat | None" = None, examine: Examine | None = None) -> Report:
    """`model` repairs what no recipe does. `examine` is shown each project's solution while its sandbox is open."""
    survey = survey_repository(request, say)
    outcomes = [] if survey.forbidden_by else _fix_projects(request, survey, say, model, examine)
    delivery = hand_over(request, [outcome.revisions for outcome in outcomes if isinstance(outcome, ProjectDone)])
    return build_report(request, survey, outcomes, delivery)


def _fix_projects(
    request: Request, survey: Survey, say: Say, model: "Chat | None", examine: Examine | None
) -> list[ProjectDone | ProjectStopped]:
    """Fixes and proves each project on its own, so that one that cannot be worked on stops no other."""
    outcomes: list[ProjectDone | ProjectStopped] = []
    with open_sandbox(request.options.sandbox, request.limits) as box:
        say(f"{count(len(survey.selected), 'finding')} to fix in {count(survey.scan.packages, 'package')}")
        for inventory in survey.projects:
            try:
                outcome = fix_project(request, survey, inventory, box, say, model, examine)
            except UserError as error:
                if len(survey.projects) == 1:
                    raise
                outcome = ProjectStopped(inventory, str(error), error.exit_code)
            outcomes.append(outcome)
            if isinstance(outcome, ProjectDone) and outcome.model_halted:
                model = None
    return outcomes
