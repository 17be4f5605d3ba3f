"""Fixes one project of a repository: baseline, plan, prove, repair, rebuild, and rescan."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from msgspec import structs

from codegenie.ecosystems.conda import Channel
from codegenie.ecosystems.model import Inventory, Refused
from codegenie.ecosystems.project import AgeLimit, Project, Tree, WorkArea
from codegenie.ecosystems.supported import ecosystem_named, manager_of
from codegenie.environment.in_use import RuntimesInUse
from codegenie.environment.model import Environment
from codegenie.environment.runtime import running_on, wanted
from codegenie.proof.excerpt import failing_lines
from codegenie.proof.gates import Gates
from codegenie.proof.trial import INSTALL, Failure, Trial
from codegenie.repair.contract import Assistant, Repairer
from codegenie.repo.files import Changed
from codegenie.sandbox.box import Sandbox
from codegenie.tasks.contract import Say
from codegenie.tasks.request import Request
from codegenie.tasks.vuln import commits, floors, lessons, sharing
from codegenie.tasks.vuln.alone import prove_groups
from codegenie.tasks.vuln.baseline import BaselineFails, announce, refuse_untested
from codegenie.tasks.vuln.checks import open_gates
from codegenie.tasks.vuln.cooldown import Cooldown
from codegenie.tasks.vuln.coverage import applied_by_uses, repairs_of, uses_of
from codegenie.tasks.vuln.exercise import Offers
from codegenie.tasks.vuln.groups import ELSEWHERE, cleared_by, groups_of, redone_groups
from codegenie.tasks.vuln.history import closure_of, finding_key
from codegenie.tasks.vuln.moves import Move, Rejection
from codegenie.tasks.vuln.outcome import ProjectDone, changes_of, evidence_of, warnings_of
from codegenie.tasks.vuln.planner import Planner
from codegenie.tasks.vuln.policy import ReleaseRules
from codegenie.tasks.vuln.prover import Prover
from codegenie.tasks.vuln.rebuild import rebuild
from codegenie.tasks.vuln.rescan import explained, rescan
from codegenie.tasks.vuln.solver import Solution, Solver
from codegenie.tasks.vuln.survey import Survey
from codegenie.tasks.vuln.terms import Terms, TryAgain, catch_up, settled_baseline
from codegenie.tasks.vuln.widening import widen_all

Examine = Callable[[Solution, Prover], None]


def fix_project(
    request: Request,
    survey: Survey,
    inventory: Inventory,
    box: Sandbox,
    say: Say,
    assistant: Assistant | None,
    examine: Examine | None,
    terms: Terms,
) -> ProjectDone:
    """Raises BaselineFails, TryAgain or CannotFollow."""
    with ExitStack() as closing:
        environment = request.environment_of(inventory)
        area = _work_area(request, survey, environment, box, closing, say, terms)
        open_project = manager_of(inventory).open_project
        assert open_project, "a finding is selected only if its manager can edit"
        project = open_project(area, inventory)
        environment = running_on(project.runtime, environment)
        rules = _rules(request, survey, inventory, project, environment)
        if not terms.runtime and (series := floors.needed_for_fixes(rules)):
            raise TryAgain(
                replace(terms, runtime=series), f"The fixes need {rules.in_use.title(series)}; testing on it"
            )
        untouched = Tree(project.resolver.original_files, inventory)
        if terms.must_catch_up:
            untouched = Tree({name: request.files.read(name) or b"" for name in untouched.files}, inventory)
        else:
            area.check_out(terms.files)
        gates = open_gates(request, project, area, environment, untouched)
        if terms.must_catch_up:
            say(f"Bringing {inventory.file} in step with those changes")
            raise TryAgain(catch_up(terms, project, rules, gates), f"{inventory.file} passes with them")
        baseline = partial(settled_baseline, terms, project, rules, request.repo, gates)
        prover, solution = _solve(request, project, rules, gates, area, assistant, baseline)
        if solution.baseline.failures and not solution.plan.moves:
            raise BaselineFails.of(solution.baseline.failures[0])
        if _requires_tests(request) and solution.plan.moves and (why := gates.verdict(solution.proof).untested_because):
            raise refuse_untested(gates, solution.baseline, why)
        if examine:
            examine(solution, prover)

        def conclude(solution: Solution, prover: Prover) -> ProjectDone:
            return _concluded(request, survey, solution, prover, gates, area, environment)

        done = conclude(solution, prover)
        done = replace(done, findings=explained(done.findings, request, survey, solution, prover.planner))
        if not request.splits:
            return done
        history, offers = survey.history, done.findings.offers
        redone = list(redone_groups(offers, rules, history))
        if terms.earlier or sharing.is_linked(inventory, survey.in_use, survey.untouchable, request.files):
            return replace(done, groups=[*redone, *groups_of(solution, offers, rules, history)])
        parts = prove_groups(redone, solution, prover, history, conclude, say)
        history = history.without_limited([name.redoes for name, part in parts.items() if part is None])
        others = groups_of(solution, offers, rules, history)
        parts |= prove_groups(others, solution, prover, history, conclude, say)
        evidence = structs.replace(done.evidence, test_runs=gates.steps.test_runs)
        return replace(done, groups=[*redone, *others], parts=parts, evidence=evidence)


def _concluded(
    request: Request,
    survey: Survey,
    solution: Solution,
    prover: Prover,
    gates: Gates,
    area: WorkArea,
    environment: Environment,
) -> ProjectDone:
    rules, final = prover.planner.rules, solution.plan.tree.inventory
    rebuilt = rebuild(solution, gates, area, rules.bans)
    evidence = evidence_of(solution, gates, environment)
    notes = [f"{evidence.file}: {note}" for note in (*floors.notes(rules, final), *prover.oldest.notes(final))]
    by_uses = applied_by_uses(solution, prover)
    return ProjectDone(
        inventory=rules.original,
        findings=rescan(request, survey, solution, prover.planner, rebuilt),
        changes=changes_of(solution, by_uses, gates.runner.release_notes),
        out_of_range=[change for move in solution.plan.moves for change in move.out_of_range],
        uses=list(uses_of(solution, prover)),
        repairs=repairs_of(solution, prover),
        rebuilt=sorted(rebuilt.files),
        evidence=evidence,
        revisions=commits.revisions(solution, prover.planner, rebuilt, by_uses),
        lessons=lessons.from_solution(solution, request.repo),
        warnings=[*warnings_of(solution, evidence, rules, gates), *notes],
        runtime_notes=notes,
        has_tests=gates.test_command is not None if evidence.installed else bool(gates.runner.test_commands()),
    )


def _solve(
    request: Request,
    project: Project,
    rules: ReleaseRules,
    gates: Gates,
    area: WorkArea,
    assistant: Assistant | None,
    test_untouched: Callable[[], Trial],
) -> tuple[Prover, Solution]:
    """Tests the untouched commit in one thread while this one plans, and a third relocks ahead."""

    def test_or_refuse() -> Trial:
        verdict = gates.verdict(trial := test_untouched())
        announce(gates, trial, area.say)
        if _requires_tests(request) and verdict.untested_because and not verdict.may_be_tested:
            raise refuse_untested(gates, trial, verdict.untested_because)
        return trial

    area.say(f"Installing and testing {rules.original.file} as committed, and planning meanwhile")
    with ThreadPoolExecutor(1) as tester, ThreadPoolExecutor(1) as relocker:
        try:
            baseline = tester.submit(test_or_refuse)
            try:
                start = project.resolver.untouched()
            except Refused as refusal:
                failures = [*baseline.result().failures, Failure(INSTALL, failing_lines(str(refusal)))]
                raise BaselineFails.of(failures[0]) from refusal  # the error from a frozen install says more
            offers = Offers(
                gates, baseline, rules.settings.allow_unexercised, request.options.allow_untested, request.files, start
            )
            planner = Planner(start, project.resolver, rules, offers, relocker, area.say)
            prover = Prover(planner, gates, area.say)
            solver = Solver(prover, request.learned, area.say)
            solution = widen_all(solver, prover, solver.search(), area.say)
            if solution.plan.broken and rules.ecosystem.language:
                solution = solver.repair(solution, _repairers(request, assistant, area.say))
            solution = replace(solution, proof=prover.final_trial(solution.plan, solution.repairs))
            relocker.shutdown(cancel_futures=True)
        except BaseException:
            relocker.shutdown(wait=False, cancel_futures=True)
            area.box.stop()  # or the threads would keep us waiting until the tests end
            raise
    return prover, solution


def _requires_tests(request: Request) -> bool:
    """The flag that allows untested changes outranks the user's setting that forbids them, and not the repository's."""
    if request.options.require_tests or request.config.fix.require_tests:
        return True
    return request.user.fix.require_tests and not request.options.allow_untested


def _repairers(request: Request, assistant: Assistant | None, say: Say) -> list[Repairer]:
    """The repairers that have something to work with, in the order in which they are asked."""
    repairers: list[Repairer] = []
    if request.learned.has_entries():
        from codegenie.repair.by_recipe import RecipeRepairer

        repairers.append(RecipeRepairer(request.learned, say))
    if not request.user.fix.no_derived_repairs:
        from codegenie.repair.by_releases import DerivedRepairer

        repairers.append(DerivedRepairer(say))
    if assistant and not assistant.halted:
        repairers.append(assistant)
    return repairers


def _work_area(
    request: Request, survey: Survey, environment: Environment, box: Sandbox, closing: ExitStack, say: Say, terms: Terms
) -> WorkArea:
    mended = [terms.mend.install] if terms.mend and terms.mend.install else []
    return WorkArea(
        box=box,
        grants=request.grants,
        files=Changed(request.files, terms.files) if terms.files else request.files,
        checkout=request.repo.check_out(box.folder("checkout")),
        prefix=request.repo.prefix,
        origin=request.repo.top,
        now=request.now,
        cutoff=survey.cutoff,
        shared=survey.untouchable,
        closing=closing,
        say=say,
        runtime=wanted(environment.runtime, terms.runtime),
        channel=Channel(request.user.runtimes.channel, say),
        installs=[step.command for step in environment.installs] + mended,
        unpinned_as_of=terms.unpinned_as_of,
        git_forges=request.user.sandbox.git_forges,
    )


def _rules(
    request: Request, survey: Survey, inventory: Inventory, project: Project, environment: Environment
) -> ReleaseRules:
    limits = [AgeLimit(survey.cutoff, "--cooldown-days and --as-of"), *project.age_limits]
    runtimes = ecosystem_named(inventory.ecosystem).load_runtimes()

    def objection(move: Move) -> Rejection | None:
        if not all(group.allows(move) for group in survey.only or ()):
            return ELSEWHERE
        if not (move.out_of_range and (closed := survey.history.closed_beyond_ranges)):
            return None
        numbers = [closed.get(finding_key(finding), 0) for finding in cleared_by([move], rules.selected, rules)]
        return closure_of(max(numbers)) if numbers and all(numbers) else None

    rules = ReleaseRules(
        settings=request.user.fix,
        skip=request.user.fix.skip,
        index=survey.advisories.index,
        original=inventory,
        runtime=project.runtime,
        selected=survey.selected_in(inventory),
        registry=project.registry,
        cooldown=Cooldown(limits, survey.advisories.index, inventory.ecosystem, request.now),
        in_use=RuntimesInUse(runtimes, environment.runs_on, environment.declares),
        bans=survey.bans,
        published=project.published,
        objection=objection,
    )
    return rules
