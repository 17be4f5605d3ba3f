"""Makes an attempt at a case and scores it. Either is taken from the ledger if it has been done before."""

import threading
from contextlib import suppress
from dataclasses import dataclass, field, replace

from codegenie.agents.runner import AgentResult, AgentRun
from codegenie.errors import BadInput, Exit, Unavailable
from codegenie.eval import digests, records
from codegenie.eval.agents import Agent
from codegenie.eval.bench import Case
from codegenie.eval.pace import Pace
from codegenie.eval.records import Attempt, ScoreRecord
from codegenie.eval.stages import Stages
from codegenie.ledger.events import Ledger
from codegenie.ledger.store import Store
from codegenie.models.control import Mode
from codegenie.models.gateway import Gateway
from codegenie.proof.excerpt import failing_lines


@dataclass(frozen=True)
class Attempts:
    run: str
    agent: Agent
    identity: str
    stages: Stages
    ledger: Ledger
    store: Store
    gateway: Gateway | None
    mode: Mode
    cache: bool  # without it, only what this run did before it was killed is used
    pace: Pace
    _agent_changed: threading.Event = field(default_factory=threading.Event)

    def attempt(self, case: Case, repeat: int) -> tuple[Attempt, AgentResult, bool]:
        """Returns the attempt, its result, and whether it is cached. Of several cached ones, the earliest is used."""
        key = records.attempt_key(self.identity, case.id, case.task, repeat)
        cassette, installed = self._cassette_digest(case, repeat), self.agent.programs_fingerprint()
        for earlier in records.attempts(self.ledger, key, None if self.cache else self.run):
            is_alike = earlier.cassette == cassette and earlier.programs in (None, installed)
            if is_alike and (stored := self.store.get(earlier.result)):
                return earlier, AgentResult.decode(stored), True
        if not self._agent_changed.is_set():  # or more would be spent on results that cannot be kept
            left, run, cost = self._run_agent(case, repeat)
            self.pace.excuse(case, run.hit_time_limit)
            if self.agent.identity(self.stages.bench).id != self.identity:
                self._agent_changed.set()
        if self._agent_changed.is_set():
            raise BadInput("the agent's mounts, model or code changed during the run; leave them alone, and run again")
        self._require_same_case(case)
        with self.store.transaction():
            result, log = self.store.put(left.encode()), self.store.put(run.output.encode())
        cassette = self._cassette_digest(case, repeat) if self.mode == "record" else cassette
        replayed = self.gateway is not None and self.mode == "replay"
        who = case.id, repeat, self.identity, self.agent.isolation
        made = Attempt(*who, cassette, replayed, result, log, round(run.seconds, 2), cost, installed)
        self.ledger.append(records.ATTEMPT, self.run, key, made)
        return made, left, False

    def score(self, case: Case, attempt: Attempt, left: AgentResult) -> tuple[ScoreRecord, bool]:
        """Returns an attempt's score, and whether it is cached."""
        key, scorer = records.score_key(attempt, case.task), self.stages.bench.scorer(case)
        for earlier in records.scores(self.ledger, key, None if self.cache else self.run):
            if earlier.scorer == scorer:
                return earlier, True
        judged = self.stages.judge(case, left)
        self.pace.excuse(case, judged.hit_time_limit)
        self._require_same_case(case)
        self._require_same_folder("checks", self.stages.bench.scripts, as_code=True)
        log = self.store.put(judged.log.encode())
        made = ScoreRecord(case.id, scorer, attempt.isolation, judged.score, judged.reason, log)
        self.ledger.append(records.SCORE, self.run, key, made)
        return made, False

    def score_first(self, case: Case, shown: Attempt) -> None:
        """Scores a held-out case's first attempt too, if `shown` is a later one, since a verdict counts the first."""
        first = records.attempts(self.ledger, records.attempt_key(self.identity, case.id, case.task, shown.repeat))[0]
        if case.held_out and first.result != shown.result and (stored := self.store.get(first.result)):
            with suppress(BadInput):  # the verdict names a first result with no score, and caps the next one's
                replace(self, cache=True).score(case, first, AgentResult.decode(stored))

    def _cassette_digest(self, case: Case, repeat: int) -> str:
        if self.gateway is None or self.mode == "live":
            return ""
        return digests.of_path(self.stages.bench.cassette(case, repeat)) or "absent"

    def _run_agent(self, case: Case, repeat: int) -> AgentRun:
        agent, bench = self.agent, self.stages.bench
        session = self.gateway.session(f"{case.id}#{repeat}", bench.cassette(case, repeat)) if self.gateway else None
        run = self.stages.act(case, agent.shell_command(bench), agent.readable(), agent.home_files(bench), session)
        if agent.command is None and run.process.code == Exit.UNAVAILABLE:
            raise Unavailable(f"codegenie's own agent cannot work here:\n{failing_lines(run.process.output)}")
        return run

    def _require_same_case(self, case: Case) -> None:
        if self.stages.bench.case(case.folder) != case:
            raise BadInput(f"{case.folder} changed during the run; run again")
        self._require_same_folder("advisories", self.stages.bench.advisories)
        self._require_same_folder("tools", self.stages.bench.tools, as_code=True)

    def _require_same_folder(self, name: str, digest: str, as_code: bool = False) -> None:
        if digests.of_path(self.stages.bench.folder / name, as_code=as_code) != digest:
            raise BadInput(f"{self.stages.bench.folder / name} changed during the run; run again")
