"""The three sandboxes of a case: the agent's, the checks' and the rubric's."""

import marshal
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib import resources
from pathlib import Path

import msgspec

from codegenie.agents import changes, runner
from codegenie.agents.runner import INSIDE, AgentResult, AgentRun, AgentRunner, Assignment, ShellCommand, ending
from codegenie.config import SandboxSettings
from codegenie.errors import BadInput, Unavailable
from codegenie.eval import shipped
from codegenie.eval.bench import Bench, Case
from codegenie.eval.records import Score
from codegenie.eval.settings import Metric
from codegenie.models.gateway import Session
from codegenie.proof.excerpt import failing_lines
from codegenie.sandbox import bwrap
from codegenie.sandbox.box import Sandbox, open_sandbox
from codegenie.sandbox.job import Job, Limits, Run
from codegenie.secrets.redact import Redacted, redact

_RUBRIC_SECONDS = 60


@dataclass(frozen=True)
class Judgement:
    score: Score
    reason: str | None  # why it failed, where the harness knows
    log: Redacted
    first_failure: Redacted | None = None  # the first failed check's log; later ones may fail only because of it
    hit_time_limit: bool = False  # in a check


@contextmanager
def open_stages(
    bench: Bench, user: SandboxSettings, isolation: str = "bwrap", say: Callable[[str], None] = lambda text: None
) -> Iterator["Stages"]:
    """The user's limits on memory and disk apply. Each job has the bench's own limit on time."""
    with open_sandbox(isolation, Limits.of(user), say) as box:
        yield Stages(box, bench, user)


class Stages:
    def __init__(self, box: Sandbox, bench: Bench, user: SandboxSettings) -> None:
        self.box, self.bench, self._runner = box, bench, AgentRunner(box, user)
        self._code = box.folder("rubric")
        for name, source in bench.code.items():
            (self._code / name).write_bytes(source)
        self._caller = resources.files(__package__).joinpath("call_rubric.py").read_text()

    def act(
        self,
        case: Case,
        script: str,
        readable: Sequence[Path] = (),
        home_files: Mapping[str, bytes] = {},
        session: Session | None = None,
        sees_answers: bool = False,
    ) -> AgentRun:
        """Runs an agent on a case or, with `sees_answers`, a script that gives one of the bench's own answers."""
        bench, own = self.bench, self.bench.settings
        agent = self._command(case, script, own.timeout_seconds, own.registry, sees_answers)
        agent = replace(agent, readable=readable, hidden=[shipped.ROOT])
        instructions = "\n\n".join(filter(None, map(str.strip, [bench.instructions, case.settings.instructions])))
        assignment = Assignment(
            agent, case.input, instructions, bench.ignores, None if sees_answers else own.setup, home_files
        )
        try:
            return self._runner.run_agent(assignment, session)
        except runner.SetupFailed as error:
            raise Unavailable(
                f"the `setup` of {bench.folder / 'bench.toml'} failed ({ending(error.run)}); correct it, or install "
                f"what it needs:\n{failing_lines(error.run.output)}"
            ) from error

    def judge(self, case: Case, result: AgentResult) -> Judgement:
        if result.stopped or result.exit_code not in self.bench.settings.exit_codes:
            cause = result.stopped or f"it exited with {result.exit_code}"
            return Judgement(Score(passed=False, score=0), f"The agent did not finish: {cause}.", Redacted(""))
        checks = self._check(case, result) if self.bench.settings.checks else {}
        scored, printed = self._call_rubric(case, result, checks)
        logs = [f"--- check {name}: {ending(run)}\n{_text(run.stdout)}{run.output}" for name, run in checks.items()]
        if printed:
            logs.append(f"--- rubric\n{printed}")
        failed = [name for name, run in checks.items() if not run.ok]
        reason = f"Failed checks: {', '.join(failed)}." if failed and not scored.passed else None
        first = next((redact(log) for log, run in zip(logs, checks.values(), strict=False) if not run.ok), None)
        return Judgement(
            scored, reason, redact("\n".join(logs)), first, any(run.hit_time_limit for run in checks.values())
        )

    def _check(self, case: Case, result: AgentResult) -> dict[str, Run]:
        with self.box.view(shown_at=INSIDE) as view:
            changes.rebuild(case.input, result.changes, view.tree)
            changes.restore(case.input, view.tree, self.bench.restores)
            runs = {}
            for check in self.bench.settings.checks:
                command = self._command(case, check.command, check.timeout_seconds, check.registry, sees_answers=True)
                runs[check.name] = self._runner.run_command(command, view)
            return runs

    def _call_rubric(self, case: Case, result: AgentResult, checks: dict[str, Run]) -> tuple[Score, Redacted]:
        with self.box.view(shown_at=INSIDE) as view:
            work, request = view.state / "result", view.state / "request"
            work.mkdir()
            changes.rebuild(case.input, result.changes, work)
            folders = self._folders(case, sees_answers=True)
            given = {
                name: str(INSIDE / name) if name in folders else None for name in ("input", "expected", "advisories")
            }
            outcome = {
                "workdir": str(INSIDE / work.name),
                "diff": changes.diff(case.input, result.changes, view.state / "tmp"),
                "changed": result.changed,
                "exit_code": result.exit_code,
                "stdout": _text(result.stdout),
                "declined": result.declined,
                "checks": {
                    name: {"passed": run.ok, "exit_code": run.code, "stdout": _text(run.stdout), "stderr": run.output}
                    for name, run in checks.items()
                },
            }
            request.write_bytes(marshal.dumps(msgspec.to_builtins([{"id": case.id, **given}, outcome])))
            placed = {INSIDE / name: path for name, path in folders.items() if name in given}
            placed |= {INSIDE / work.name: work, INSIDE / "rubric": self._code, INSIDE / request.name: request}
            python = [str(bwrap.python()), "-I", "-S", "-B", "-X", "utf8", "-c", self._caller]
            argv = [*python, str(INSIDE / "rubric"), str(INSIDE / request.name)]
            run = self.box.run(Job(argv, view, placed=placed, seconds=_RUBRIC_SECONDS, separate_stdout=True))
        rubric = str(self.bench.folder / "rubric.py")
        if not run.ok:
            printed = run.output.strip().splitlines()
            cause = printed[-1] if printed and not run.stopped else ending(run)
            lines = [line for line in run.output.splitlines() if line.startswith(f'  File "{INSIDE}/rubric/')]
            place = f" at {lines[-1].partition('/rubric/')[2].replace(chr(34), '')}" if lines else ""
            raise BadInput(f"{rubric} gave no score{place} ({cause}); correct it, and the case is scored again")
        return parse_score(run.stdout, self.bench.settings.metrics, rubric), run.output

    def _folders(self, case: Case, sees_answers: bool) -> dict[str, Path]:
        own = case.folder / "advisories"
        folders = {"advisories": own if own.exists() else self.bench.folder / "advisories"}
        folders["tools"] = self.bench.folder / "tools"
        if sees_answers:
            folders |= {"input": case.input, "expected": case.expected, "checks": self.bench.folder / "checks"}
        return {name: path.resolve() for name, path in folders.items() if path.exists()}

    def _command(self, case: Case, script: str, seconds: float, registry: bool, sees_answers: bool) -> ShellCommand:
        env = {"CODEGENIE_AS_OF": case.settings.as_of.isoformat()} if case.settings.as_of else {}
        folders = self._folders(case, sees_answers)
        return ShellCommand(script, seconds, env, folders, registries=registry, images=self.bench.settings.images)


def parse_score(answer: bytes, metrics: Mapping[str, Metric], rubric: str) -> Score:
    try:
        if not answer:
            raise ValueError("it exited before it returned")
        score = msgspec.json.decode(answer, type=Score)
        if not all(map(math.isfinite, score.breakdown.values())):
            raise ValueError("`breakdown` has a number that is not finite")
        for name, value in score.metrics.items():
            if name not in metrics:
                raise ValueError(f"bench.toml has no [metrics.{name}]")
            if not metrics[name].min <= value <= metrics[name].max:
                raise ValueError(f"{name} is {value:g}, outside {metrics[name].min:g} to {metrics[name].max:g}")
    except (msgspec.DecodeError, ValueError) as error:
        raise BadInput(f"{rubric} gave no valid score ({error}); correct it (docs/benches.md has the keys)") from error
    return score


def _text(data: bytes) -> str:
    return data.decode(errors="replace")
