"""Finds out how a project's steps and tests go on the untouched commit, which every change is judged against."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

from msgspec import Struct, structs

from codegenie.ecosystems.project import Installed, WorkspaceTest
from codegenie.ecosystems.results import Watch
from codegenie.ecosystems.suites import does_nothing
from codegenie.proof.compare import merged
from codegenie.proof.steps import StepRunner, only
from codegenie.proof.trial import BUILD, SCRIPTS, SETUP, TESTS, Failure, Step, StepResult

_LONG_SECONDS = 30  # a suite that takes longer, and fails all over, is not run again


@dataclass(frozen=True)
class Commands:
    """None leaves the choice to the project's files, and an empty command turns its gate off."""

    test: str | None = None
    build: str | None = None
    setup: str | None = None
    install_scripts: bool = True
    steps: tuple[str, ...] = ()  # from the project's own test job
    job_test: str | None = None  # that job's test command


class Baseline(Struct, frozen=True):
    results: list[StepResult]  # of each step, in the order in which later trials run them
    replaced: Failure | None = None  # of the project's first test command, if another is used for that reason
    needs_copies: bool = False  # it fails on an overlay
    taken: datetime | None = None  # if it comes from an earlier run


def take_baseline(steps: StepRunner, commands: Commands, installed: Installed) -> Baseline:
    """A test command that gives no passing test, as when a linter before it fails, gives way to the next that does."""
    found = [commands.job_test, *steps.runner.test_commands()] if commands.test is None else [commands.test]
    candidates = list(dict.fromkeys(command for command in found if command and not does_nothing(command)))
    tries: list[list[StepResult]] = []
    for command in candidates or [""]:
        results = _settled(steps, commands, command, installed)
        if any(suite.passed_cases or suite.notices_a_throw for suite in results if suite.step == Step(TESTS, command)):
            passed_over = [each for each in tries[0] if each.step == Step(TESTS, candidates[0])] if tries else []
            return Baseline(results, next((each.problem for each in passed_over), None), not steps.box.overlays)
        tries.append(results)
    return Baseline(tries[0], None, not steps.box.overlays)


def _settled(steps: StepRunner, commands: Commands, test: str, installed: Installed) -> list[StepResult]:
    """Runs everything once, and what fails once more."""
    results = list(_run_all(steps, commands, test, installed))
    # An overlay cannot rename a folder that came from beneath it.
    if steps.box.overlays and any("EXDEV" in text for result in results for text in _complaints(result)):
        steps.box.avoid_overlays()
        results = list(_run_all(steps, commands, test, installed))
    suites = [result for result in results if result.step.gate == TESTS]
    earlier = [result for result in results if result.step.gate != TESTS]
    before = [result.step for result in earlier if not result.stopped]
    if any(each.failure and not each.stopped for each in earlier) and not any(s.passed_cases for s in suites):
        again = {result.step: result for result in _run_all(steps, commands, test, installed)}
        return [_checked(steps, before, merged(each, again.get(each.step, each)), installed) for each in results]
    return [*earlier, *(_checked(steps, before, _retried(steps, before, s, installed), installed) for s in suites)]


def _run_all(steps: StepRunner, commands: Commands, test: str, installed: Installed) -> Iterator[StepResult]:
    """Ends with the tests of each workspace that the test command has not reached."""
    builds = steps.runner.build_commands(test) if commands.build is None else [commands.build]
    wanted = [
        *([Step(SCRIPTS)] if commands.install_scripts else []),
        *(Step(SETUP, command) for command in (*commands.steps, commands.setup) if command),
        *(Step(BUILD, command) for command in builds if command),
    ]
    workspaces = steps.runner.workspace_tests() if commands.test is None else {}
    with steps.view() as view:
        yield from filter(None, (steps.run(view, step, installed) for step in _distinct(wanted)))
        main = steps.run(view, Step(TESTS, test), installed)
        yield from filter(None, [main])
        reached = _reached(main, workspaces) if main else set()
        left = (each.command for folder, each in workspaces.items() if folder not in reached and each.command != test)
        yield from filter(None, (steps.run(view, Step(TESTS, command), installed) for command in left))


def _distinct(steps: list[Step]) -> Iterator[Step]:
    """A job may run one command twice, such as `make`, and each needs a result of its own."""
    seen: set[Step] = set()
    for step in steps:
        while step in seen:
            step = step._replace(command=f"{step.command} ")
        seen.add(step)
        yield step


def _reached(suite: StepResult, workspaces: Mapping[str, WorkspaceTest]) -> set[str]:
    """The workspaces whose own test script a suite has run, or whose files it has run as that script would."""
    files = {case.id.file for case in suite.cases.cases} if suite.cases else set()
    holders = ([folder for folder in workspaces if file.startswith(f"{folder}/")] for file in files)
    tested = {max(each, key=len) for each in holders if each}
    started = suite.folders if "" in files else suite.folders & tested
    return {*started, *(folder for folder in tested if workspaces[folder].is_plain)}


def _complaints(result: StepResult) -> Iterator[str]:
    yield from result.errors
    if result.failure:
        yield result.failure.lines
    if result.cases:
        yield from result.cases.unloaded.values()
        yield from (case.message for case in result.cases.cases)


def _retried(steps: StepRunner, before: list[Step], suite: StepResult, installed: Installed) -> StepResult:
    """Runs the files with a failure again, or the whole command if only its exit code is known."""
    files = {case.file for case in suite.cases.having("failed")} if suite.cases else set()
    if suite.stopped or not (files or (suite.failure and not suite.cases)):
        return suite
    if suite.seconds > _LONG_SECONDS and suite.cases and len(files) > len(suite.cases.files) / 2:
        return suite
    files = set() if "" in files else files
    again = steps.run_alone(before, suite.step, installed, only(files, suite))
    return merged(suite, again, files) if again else suite


def _checked(steps: StepRunner, before: list[Step], suite: StepResult, installed: Installed) -> StepResult:
    """Finds out whether a command that reports no test fails when the project's code throws."""
    if suite.cases or suite.failure or not suite.loaded_source:
        return suite
    broken = steps.run_alone(before, suite.step, installed, Watch(source_throws=True))
    return structs.replace(suite, notices_a_throw=bool(broken and broken.notices_a_throw))
