"""Says how the untouched commit did, and why a project is left alone."""

from codegenie.ecosystems.results import CUT_SHORT
from codegenie.errors import Exit
from codegenie.proof.compare import listed
from codegenie.proof.gates import Gates
from codegenie.proof.trial import TESTS, Failure, StepResult, Trial
from codegenie.scan.render import count
from codegenie.tasks.contract import Say


class BaselineFails(Exception):
    """The project is left as it is."""

    def __init__(self, reason: str, failure: Failure | None = None) -> None:
        super().__init__(reason)
        self.exit_code = Exit.UNAVAILABLE if failure and failure.needs_host else Exit.SOMETHING_LEFT

    @classmethod
    def of(cls, failure: Failure) -> "BaselineFails":
        return cls(f"The commit fails before any change. {failure}\nNothing can be proved until it installs.", failure)


def announce(checks: Gates, trial: Trial, say: Say) -> None:
    verdict = checks.verdict(trial)
    if taken := checks.baseline.taken:
        say(f"Using the results of {taken:%Y-%m-%d} for the untouched commit")
    if not verdict.may_be_tested:
        say(f"No change can be proved: {verdict.untested_because}")
    elif tests := verdict.tests:
        failing = f", and fails {tests.failed_before:,}" if tests.failed_before else ""
        say(f"The untouched commit passes {count(tests.passed, 'test')}{failing}")
    else:
        say("The untouched commit passes its test command")


def refuse_untested(checks: Gates, trial: Trial, why: str) -> BaselineFails:
    """For a user whose settings require tests."""
    details = [*map(str, trial.failures), *map(complaint, (r for r in checks.expected.values() if not r.is_clean))]
    reason = f"require_tests is set, and a change would be untested, because {why}."
    return BaselineFails("\n".join([reason, *details[:1]]), next(iter(trial.failures), None))


def complaint(result: StepResult) -> str:
    """What is wrong with a step of the untouched commit, and how to mend it if that is known."""
    cases, failure = result.cases, result.failure
    entries = (
        [(f"{file or 'A test file'} does not load", error) for file, error in cases.unloaded.items()] if cases else []
    )
    failed = [(str(case.id), case.message) for case in cases.cases if case.outcome == "failed"] if cases else []
    advice = [result.cause] if result.cause else list(failure.hints) if failure else []
    if (entries or failed) and not result.stopped:
        title = f"{count(len(failed), 'test')} of `{result.command}`" if failed else f"`{result.command}`"
        log = [result.excerpt] if all(text in ("", CUT_SHORT) for _, text in (*entries, *failed)) else []
        verb = "fail" if len(failed) > 1 else "fails"
        return "\n".join([f"{title} {verb} before any change:", listed([*entries, *failed]), *log, *advice])
    name = "test command" if result.step.gate == TESTS else f"{result.step.gate} step"
    lines = failure.lines if failure else ""
    return "\n".join(filter(None, [f"the {name} `{result.command}` fails before any change:", lines, *advice]))
