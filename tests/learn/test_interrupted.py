"""What the next `learn run` keeps of one that a signal has ended."""

import signal
import subprocess
import time
from contextlib import contextmanager

import pytest

from codegenie.ledger.memory import SIGNED, open_memory
from tests.support.world import CODEGENIE, run

pytestmark = pytest.mark.slow


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def entries():
    with open_memory() as memory:
        return memory.select()


def sign_offs(id):
    with open_memory() as memory:
        return len(memory.ledger.about(SIGNED, id))


@contextmanager
def learning(school, project, ended_by):
    """Starts `learn run`, and gives its process once the verifier is at work. The signal then ends it."""
    school.registry.requests.clear()
    command = [*CODEGENIE, "learn", "run", *school.flags(project)]
    # A shell starts a job in the background with Ctrl-C ignored.
    with subprocess.Popen(command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        try:
            wait_for(lambda: school.registry.requests)
            yield process
        finally:
            process.send_signal(ended_by)
            process.send_signal(signal.SIGCONT)
    assert process.returncode == (-signal.SIGKILL if ended_by == signal.SIGKILL else 130)


def end_after_the_sign_off(school, project, ended_by):
    """Holds the command still while its verifier, another process, signs the candidate off. Gives its id."""
    run("learn", "add", school.teacher().repo, "HEAD")
    with learning(school, project, ended_by) as process:
        process.send_signal(signal.SIGSTOP)
        wait_for(lambda: [entry.state for entry in entries()] == ["verified"])
    ((id, state),) = school.states().items()
    assert state == "verified"
    school.registry.requests.clear()
    return id


@pytest.mark.parametrize("ended_by", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_verified_candidate_is_promoted_without_another_trial(school, ended_by):
    student = school.project("student")
    id = end_after_the_sign_off(school, student, ended_by)
    result = school.learn(student)
    assert (result.code, school.states(), sign_offs(id), school.registry.requests) == (0, {id: "live"}, 1, [])
    assert [each["outcome"] for each in result["entries"][0]["evidence"]] == ["repaired"]
    assert run("ledger", "verify").code == 0


def test_a_sign_off_does_not_stand_for_other_repositories(school):
    id = end_after_the_sign_off(school, school.project("student"), signal.SIGKILL)
    unbroken = school.project("unbroken", "module.exports = require('kit').load;\n")
    assert (school.learn(unbroken).code, school.states()) == (1, {id: "candidate"})


def test_a_rejection_stands_for_the_run_that_finishes_the_work_and_no_longer(school):
    idle = school.offer()
    run("learn", "add", school.teacher().repo, "HEAD")
    student = school.project("student")
    with learning(school, student, signal.SIGKILL):
        _, built = (entry.id for entry in entries())

    def verifications():
        return run("learn", "status", "--format", "json")["today"]["verifications"]

    assert verifications() == 2
    result = school.learn(student)
    assert (result.code, school.states(), verifications()) == (1, {idle: "candidate", built: "live"}, 3)
    assert result["entries"][0]["reason"] == "it does nothing"
    assert (school.learn(student).code, verifications()) == (1, 4)
