"""Installs and tests the untouched commit, which every change is judged against."""

from codegenie.errors import Exit
from codegenie.proof import gates
from codegenie.proof.gates import Failure, Gates, Trial
from codegenie.tasks.contract import Say

_NEXT_STEPS = {
    gates.INSTALL: "Nothing can be proved until it installs.",
    gates.SCRIPTS: "Repair that, or pass --no-install-scripts or --allow-untested.",
    gates.BUILD: "Repair that, or pass --build-command '' or --allow-untested.",
    gates.TESTS: "Repair that, or pass --test-command or --allow-untested.",
}


class BaselineFails(Exception):
    def __init__(self, failure: Failure) -> None:
        next_step = _NEXT_STEPS.get(failure.gate, "Repair that, or pass --allow-untested.")
        super().__init__(f"The commit fails before any change. {failure}\n{next_step}")
        self.failure = failure
        self.exit_code = Exit.UNAVAILABLE if failure.needs_host else Exit.SOMETHING_LEFT


def run_baseline(checks: Gates, allow_untested: bool, say: Say) -> Trial:
    """Raises BaselineFails. With `allow_untested`, only a failed install does that."""
    trial = checks.baseline(waive_failures=allow_untested)
    if trial.installed is None or not (trial.ok or allow_untested):
        raise BaselineFails(trial.failures[0])
    if trial.ok:
        say("The untouched commit passes")
    else:
        say("The untouched commit fails; going on without its failing checks")
    return trial
