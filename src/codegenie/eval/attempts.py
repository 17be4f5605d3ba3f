"""One attempt at one case: found in the ledger or made afresh, and then scored in the same way."""

import threading
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from codegenie.errors import BadInput, Exit, Unavailable
from codegenie.eval import digests, programs, records
from codegenie.eval.agents import Agent
from codegenie.eval.bench import Bench, Case
from codegenie.eval.records import Attempt, Scored
from codegenie.eval.result import Result
from codegenie.eval.stages import Stages
from codegenie.ledger.events import Ledger
from codegenie.ledger.store import Store
from codegenie.proof.excerpt import failing_lines
from codegenie.sandbox.job import Run

if TYPE_CHECKING:
    from codegenie.models.gateway import Gateway


@dataclass(frozen=True)
class Attempts:
    run: str
    bench: Bench
    agent: Agent
    identity: str
    stages: Stages
    ledger: Ledger
    store: Store
    gateway: "Gateway | None"
    mode: str  # of the gateway
    cache: bool  # without it, only what this run did before it was killed is used
    _agent_changed: threading.Event = field(default_factory=threading.Event)

    def attempt(self, case: Case, repeat: int) -> tuple[Attempt, Result, bool]:
        """With whether it came from the cache, where the earliest stands."""
        key = records.attempt_key(self.identity, case.id, case.task, repeat)
        cassette, installed = self._cassette(case, repeat), programs.fingerprint(self.agent.command)
        for earlier in records.attempts(self.ledger, key, None if self.cache else self.run):
            is_alike = earlier.cassette == cassette and earlier.programs in (None, installed)
            if is_alike and (stored := self.store.get(earlier.result)):
                return earlier, Result.decode(stored), True
        if not self._agent_changed.is_set():  # or more would be spent on results that cannot be kept
            left, run, cost = self._act(case, repeat)
            if self.agent.identity(self.bench).id != self.identity:
                self._agent_changed.set()
        if self._agent_changed.is_set():
            raise BadInput("the agent's mounts, model or code changed during the run; leave them alone, and run again")
        self._unchanged(case)
        with self.store.transaction():
            result, log = self.store.put(left.encode()), self.store.put(run.output.encode())
        cassette = self._cassette(case, repeat) if self.mode == "record" else cassette
        replayed = self.gateway is not None and self.mode == "replay"
        who = case.id, repeat, self.identity, self.agent.isolation
        made = Attempt(*who, cassette, replayed, result, log, round(run.seconds, 2), cost, installed)
        self.ledger.append(records.ATTEMPT, self.run, key, made)
        return made, left, False

    def score(self, case: Case, attempt: Attempt, left: Result) -> tuple[Scored, bool]:
        key, scorer = records.score_key(attempt, case.task), self.bench.scorer(case)
        for earlier in records.scores(self.ledger, key, None if self.cache else self.run):
            if earlier.scorer == scorer:
                return earlier, True
        judged = self.stages.judge(case, left)
        self._unchanged(case)
        self._same("checks", self.bench.scripts, as_code=True)
        made = Scored(
            case.id, scorer, attempt.isolation, judged.score, judged.reason, self.store.put(judged.log.encode())
        )
        self.ledger.append(records.SCORE, self.run, key, made)
        return made, False

    def score_first(self, case: Case, shown: Attempt) -> None:
        """A verdict counts the first attempt, so today's rubric must see that one too."""
        first = records.attempts(self.ledger, records.attempt_key(self.identity, case.id, case.task, shown.repeat))[0]
        if case.held_out and first.result != shown.result and (stored := self.store.get(first.result)):
            with suppress(BadInput):  # the verdict names a first result with no score, and caps the next one's
                replace(self, cache=True).score(case, first, Result.decode(stored))

    def _cassette(self, case: Case, repeat: int) -> str:
        if self.gateway is None or self.mode == "live":
            return ""
        return digests.of_path(self.bench.cassette(case, repeat)) or "absent"

    def _act(self, case: Case, repeat: int) -> tuple[Result, Run, float]:
        """Raises where the fault is not the agent's, so that nothing is held against it."""
        command, readable, cost = self.agent.shell_command(self.bench), self.agent.readable(), 0.0
        given = self.agent.given(self.bench)
        if self.gateway is None:
            left, run = self.stages.act(case, command, readable, given=given)
        else:
            with self.gateway.session(f"{case.id}#{repeat}", self.bench.cassette(case, repeat)) as session:
                left, run = self.stages.act(case, command, readable, session.extend, given=given)
            if session.fault:
                raise session.fault
            if reasons := "; ".join(session.refused):
                raise Unavailable(
                    f"codegenie's gateway refused a request, so this attempt does not count: {reasons}\n"
                    "Set the agent up not to send it (docs/models.md lists what is served), and run again."
                )
            if session.upstream_failed:  # whatever the result, or only the failures would be tried again
                raise Unavailable(f"the model's provider failed ({session.upstream_failed}); run again later")
            cost = session.cost_usd
        if self.agent.command is None and run.code == Exit.UNAVAILABLE:
            raise Unavailable(f"codegenie's own agent cannot work here:\n{failing_lines(run.output)}")
        return left, run, cost

    def _unchanged(self, case: Case) -> None:
        if self.bench.case(case.folder) != case:
            raise BadInput(f"{case.folder} changed during the run; run again")
        self._same("advisories", self.bench.advisories)
        self._same("tools", self.bench.tools, as_code=True)

    def _same(self, name: str, digest: str, as_code: bool = False) -> None:
        if digests.of_path(self.bench.folder / name, as_code=as_code) != digest:
            raise BadInput(f"{self.bench.folder / name} changed during the run; run again")
