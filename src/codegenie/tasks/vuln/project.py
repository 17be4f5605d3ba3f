"""Fixes one project of a repository: baseline, plan, prove, repair, rebuild, and rescan."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import datetime
from typing import TYPE_CHECKING

from codegenie.ecosystems.model import Inventory, Refused
from codegenie.ecosystems.project import AgeLimit, Project, Tree
from codegenie.ecosystems.supported import manager_of
from codegenie.ecosystems.workarea import WorkArea
from codegenie.proof.gates import Commands, Gates
from codegenie.repair.contract import Repairer
from codegenie.sandbox.box import Sandbox
from codegenie.sandbox.scratch import remove
from codegenie.tasks.contract import Say
from codegenie.tasks.request import Request
from codegenie.tasks.vuln import commits, lessons
from codegenie.tasks.vuln.baseline import BaselineFails, run_baseline
from codegenie.tasks.vuln.cooldown import Cooldown
from codegenie.tasks.vuln.outcome import ProjectDone, ProjectStopped, changes_of, evidence_of, warnings_of
from codegenie.tasks.vuln.planner import Planner
from codegenie.tasks.vuln.policy import ReleaseRules
from codegenie.tasks.vuln.prover import Prover
from codegenie.tasks.vuln.rebuild import rebuild
from codegenie.tasks.vuln.rescan import rescan
from codegenie.tasks.vuln.solver import Solution, Solver
from codegenie.tasks.vuln.survey import Survey

if TYPE_CHECKING:
    from codegenie.models.chat import Chat

Examine = Callable[[Solution, Prover], None]


def fix_project(
    request: Request,
    survey: Survey,
    inventory: Inventory,
    box: Sandbox,
    say: Say,
    model: "Chat | None",
    examine: Examine | None,
) -> ProjectDone | ProjectStopped:
    with _work_area(request, survey, box, say) as area:
        open_project = manager_of(inventory).open_project
        assert open_project, "a finding is selected only if its manager can edit"
        project = open_project(area, inventory)
        rules = _rules(survey, inventory, project, request.now)
        untouched = Tree(project.resolver.original_files, inventory)
        gates = Gates(project.runner, box, area.checkout, area.prefix, untouched, _commands(request, inventory.file))
        try:
            prover, solution = _solve(request, project, rules, gates, box, say, model)
        except BaselineFails as failure:
            return ProjectStopped(inventory, str(failure), failure.exit_code)
        if examine:
            examine(solution, prover)
        rebuilt = rebuild(solution, gates, area, rules.bans)
        findings = rescan(survey, solution, prover.planner, rebuilt, request.files)
        evidence = evidence_of(solution, gates)
        return ProjectDone(
            inventory=inventory,
            findings=findings,
            changes=changes_of(solution),
            repairs=commits.repairs_in(solution.plan.tree, solution),
            rebuilt=sorted(rebuilt.files),
            evidence=evidence,
            revisions=commits.revisions(solution, prover.planner, rebuilt),
            lessons=lessons.from_solution(solution, request.repo),
            warnings=list(warnings_of(solution, evidence, rules, gates)),
            model_halted=solution.halted,
        )


def _solve(
    request: Request, project: Project, rules: ReleaseRules, gates: Gates, box: Sandbox, say: Say, model: "Chat | None"
) -> tuple[Prover, Solution]:
    """Tests the untouched commit in one thread while this one plans. Raises BaselineFails."""
    say(f"Installing and testing {rules.original.file} as committed, and planning meanwhile")
    tester, relocker = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
    baseline = tester.submit(run_baseline, gates, request.options.allow_untested, say)
    try:
        try:
            start = project.resolver.untouched()
        except Refused as refusal:
            baseline.result()  # the manager's own error from a frozen install says more
            raise BaselineFails.to_resolve(refusal) from refusal
        planner = Planner(start, project.resolver, rules, baseline, relocker)
        prover = Prover(planner, gates, baseline, request.files, say)
        solver = Solver(prover, request.learned, say)
        solution = solver.search()
        if solution.plan.broken:
            solution = solver.repair(solution, _repairers(request, model, say))
        return prover, solution
    except BaselineFails:
        raise
    except BaseException:
        box.stop()  # or the threads would keep us waiting until the tests end
        raise
    finally:
        relocker.shutdown(cancel_futures=True)
        tester.shutdown()


def _repairers(request: Request, model: "Chat | None", say: Say) -> list[Repairer]:
    """The repairers, in the order in which they are asked. Each is imported only if it has something to work with."""
    repairers: list[Repairer] = []
    if request.learned.has_entries():
        from codegenie.repair.by_recipe import RecipeRepairer

        repairers.append(RecipeRepairer(request.learned, say))
    if model:
        from codegenie.repair.by_model import ModelRepairer

        repairers.append(ModelRepairer(model, request.learned, request.repo, say))
    return repairers


@contextmanager
def _work_area(request: Request, survey: Survey, box: Sandbox, say: Say) -> Iterator[WorkArea]:
    """A scratch clone for one project."""
    repo = request.repo
    checkout = repo.check_out(box.folder("checkout"))
    with ExitStack() as closing:
        if len(survey.projects) > 1:  # or the disk would hold every project's install at once
            closing.callback(remove, checkout.parent)
        yield WorkArea(
            box=box,
            grants=request.grants,
            files=request.files,
            checkout=checkout,
            prefix=repo.prefix,
            origin=repo.top,
            now=request.now,
            cutoff=survey.policy.cutoff,
            shared=survey.untouchable,
            closing=closing,
            say=say,
        )


def _rules(survey: Survey, inventory: Inventory, project: Project, now: datetime) -> ReleaseRules:
    limits = [AgeLimit(survey.policy.cutoff, "--cooldown-days and --as-of"), *project.age_limits]
    return ReleaseRules(
        policy=survey.policy,
        index=survey.advisories.index,
        original=inventory,
        runtime=project.runtime,
        selected=survey.selected_in(inventory),
        registry=project.registry,
        cooldown=Cooldown(limits, survey.advisories.index, inventory.ecosystem, now),
        bans=survey.bans,
        published=project.published,
    )


def _commands(request: Request, lockfile: str) -> Commands:
    """A flag wins over the repository's config, and that over the user's."""
    options, configured = request.options, request.config.commands_for(lockfile)

    def first(*commands: str | None) -> str | None:
        return next((command for command in commands if command is not None), None)

    return Commands(
        test=first(options.test_command, *(c.test_command for c in configured)),
        build=first(options.build_command, *(c.build_command for c in configured)),
        setup=first(options.setup_command, *(c.setup_command for c in configured), request.user.sandbox.setup_command),
        install_scripts=not options.no_install_scripts,
    )
