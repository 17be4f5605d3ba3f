"""The three sandboxes of a case: the agent's, the checks' and the rubric's."""

import marshal
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import resources
from pathlib import Path

import msgspec

from codegenie.config import SandboxSettings
from codegenie.environment import access
from codegenie.errors import BadInput, Unavailable
from codegenie.eval import result, score
from codegenie.eval.bench import Bench, Case
from codegenie.eval.result import Result
from codegenie.eval.score import Score
from codegenie.proof.excerpt import failing_lines
from codegenie.sandbox import bwrap, images
from codegenie.sandbox.box import Sandbox
from codegenie.sandbox.job import Job, Limits, Run, View
from codegenie.sandbox.scratch import read_left_behind
from codegenie.secrets.redact import Redacted, redact

# The same in every run, so that a prompt that names a path can be replayed.
_INSIDE = Path("/case")
_RUBRIC_SECONDS = 60


@dataclass(frozen=True)
class Judgement:
    score: Score
    reason: str | None  # why it failed, where the harness knows
    log: Redacted
    first_failure: Redacted | None = None  # that check's part of the log; later checks may fail only because of it


def limits(user: SandboxSettings) -> Limits:
    """The limits on time are the bench's own."""
    return Limits(memory_mb=user.memory_mb, disk_mb=user.disk_mb)


class Stages:
    def __init__(self, box: Sandbox, bench: Bench, user: SandboxSettings) -> None:
        self._box, self._bench, self._user = box, bench, user
        self._code = box.folder("rubric")
        for name, source in bench.code.items():
            (self._code / name).write_bytes(source)
        self._caller = resources.files(__package__).joinpath("call_rubric.py").read_text()
        self._toolchains = access.toolchains()
        self._registries: access.Access | None = None
        self._asking = threading.Lock()

    def act(
        self,
        case: Case,
        command: str,
        readable: Sequence[Path] = (),
        extend: Callable[[Job], Job] = lambda job: job,
        sees_answers: bool = False,
        given: Mapping[str, bytes] = {},
    ) -> tuple[Result, Run]:
        bench = self._bench
        with self._box.view(shown_at=_INSIDE) as view:
            result.copy(case.input, view.tree)
            for name, data in given.items():
                (view.home / name).write_bytes(data)
            task = "\n\n".join(filter(None, map(str.strip, [bench.instructions, case.settings.instructions])))
            (view.state / "instructions.md").write_text(f"{task}\n", encoding="utf-8")
            job = self._job(case, command, view, bench.settings.timeout_seconds, bench.settings.registry, sees_answers)
            names = {"INSTRUCTIONS": _INSIDE / "instructions.md", "DECLINE": view.home_inside / "declined"}
            job = replace(
                job,
                env={**job.env, **{f"CODEGENIE_{name}": str(path) for name, path in names.items()}},
                readable=[*job.readable, *readable],
                placed={**job.placed, names["INSTRUCTIONS"]: view.state / "instructions.md"},
            )
            if (setup := bench.settings.setup) and not sees_answers:
                self._set_up(replace(job, argv=["/bin/sh", "-c", setup]))
            run = self._run(extend(job))
            view.home.chmod(0o700)
            reason = read_left_behind(view.home / "declined", 1 << 16)
            declined = None if reason is None else (_text(reason).strip() or "No reason was given.")
            stopped = _stopped(run)
            try:
                changes = result.changes(case.input, view.tree, bench.ignores)
            except result.Unusable as problem:
                changes, stopped = [], stopped or str(problem)
        return Result(run.code, run.stdout, declined, changes, stopped), run

    def _set_up(self, job: Job) -> None:
        if not (run := self._run(job)).ok:
            raise Unavailable(
                f"the `setup` of {self._bench.folder / 'bench.toml'} failed ({_ending(run)}); correct it, or install "
                f"what it needs:\n{failing_lines(run.output)}"
            )

    def judge(self, case: Case, left: Result) -> Judgement:
        if left.stopped or left.exit_code not in self._bench.settings.exit_codes:
            cause = left.stopped or f"it exited with {left.exit_code}"
            return Judgement(Score(passed=False, score=0), f"The agent did not finish: {cause}.", Redacted(""))
        checks = self._check(case, left) if self._bench.settings.checks else {}
        scored, printed = self._call_rubric(case, left, checks)
        logs = [f"--- check {name}: {_ending(run)}\n{_text(run.stdout)}{run.output}" for name, run in checks.items()]
        logs += [f"--- rubric\n{printed}"] * bool(printed)
        failed = [name for name, run in checks.items() if not run.ok]
        reason = f"Failed checks: {', '.join(failed)}." if failed and not scored.passed else None
        first = next((redact(log) for log, run in zip(logs, checks.values(), strict=False) if not run.ok), None)
        return Judgement(scored, reason, redact("\n".join(logs)), first)

    def _check(self, case: Case, left: Result) -> dict[str, Run]:
        with self._box.view(shown_at=_INSIDE) as view:
            result.rebuild(case.input, left, view.tree)
            result.restore(case.input, view.tree, self._bench.restores)
            return {
                check.name: self._run(self._job(case, check.command, view, check.timeout_seconds, check.registry, True))
                for check in self._bench.settings.checks
            }

    def _call_rubric(self, case: Case, left: Result, checks: dict[str, Run]) -> tuple[Score, Redacted]:
        with self._box.view(shown_at=_INSIDE) as view:
            work, request = view.state / "result", view.state / "request"
            work.mkdir()
            result.rebuild(case.input, left, work)
            folders = self._folders(case, sees_answers=True)
            given = {
                name: str(_INSIDE / name) if name in folders else None for name in ("input", "expected", "advisories")
            }
            outcome = {
                "workdir": str(_INSIDE / work.name),
                "diff": result.diff(case.input, left, view.state / "tmp"),
                "changed": left.changed,
                "exit_code": left.exit_code,
                "stdout": _text(left.stdout),
                "declined": left.declined,
                "checks": {
                    name: {"passed": run.ok, "exit_code": run.code, "stdout": _text(run.stdout), "stderr": run.output}
                    for name, run in checks.items()
                },
            }
            request.write_bytes(marshal.dumps(msgspec.to_builtins([{"id": case.id, **given}, outcome])))
            placed = {_INSIDE / name: path for name, path in folders.items() if name in given}
            placed |= {_INSIDE / work.name: work, _INSIDE / "rubric": self._code, _INSIDE / request.name: request}
            python = [str(bwrap.python()), "-I", "-S", "-B", "-X", "utf8", "-c", self._caller]
            argv = [*python, str(_INSIDE / "rubric"), str(_INSIDE / request.name)]
            run = self._box.run(Job(argv, view, placed=placed, seconds=_RUBRIC_SECONDS, separate_stdout=True))
        rubric = str(self._bench.folder / "rubric.py")
        if not run.ok:
            cause = _stopped(run) or next(reversed(run.output.strip().splitlines()), _ending(run))
            lines = [line for line in run.output.splitlines() if line.startswith(f'  File "{_INSIDE}/rubric/')]
            place = f" at {lines[-1].partition('/rubric/')[2].replace(chr(34), '')}" if lines else ""
            raise BadInput(f"{rubric} gave no score{place} ({cause}); correct it, and the case is scored again")
        return score.parse(run.stdout, self._bench.settings.metrics, rubric), run.output

    def _folders(self, case: Case, sees_answers: bool) -> dict[str, Path]:
        own = case.folder / "advisories"
        folders = {"advisories": own if own.exists() else self._bench.folder / "advisories"}
        folders["tools"] = self._bench.folder / "tools"
        if sees_answers:
            folders |= {"input": case.input, "expected": case.expected, "checks": self._bench.folder / "checks"}
        return {name: path.resolve() for name, path in folders.items() if path.exists()}

    def _job(self, case: Case, command: str, view: View, seconds: float, registry: bool, sees_answers: bool) -> Job:
        folders = self._folders(case, sees_answers)
        env = {f"CODEGENIE_{name.upper()}": str(_INSIDE / name) for name in folders}
        env |= {"CODEGENIE_AS_OF": case.settings.as_of.isoformat()} if case.settings.as_of else {}
        placed = {_INSIDE / name: path for name, path in folders.items()}
        job = Job(["/bin/sh", "-c", command], view, env=env, placed=placed, seconds=seconds, separate_stdout=True)
        if registry:
            with self._asking:
                self._registries = self._registries or access.registries(self._user, self._box.folder("registries"))
            job = self._registries.extend(job)
        return self._toolchains.extend(images.with_store(job) if self._bench.settings.images else job)

    def _run(self, job: Job) -> Run:
        run = self._box.run(job)
        for address, cause in () if run.ok else run.unreachable.items():
            raise Unavailable(f"this machine cannot reach {address} ({cause}); check the network, and run again")
        return run


def _text(data: bytes) -> str:
    return data.decode(errors="replace")


def _stopped(run: Run) -> str | None:
    """Without the name of `fix`'s flag for that limit."""
    return run.stopped and f"it was stopped at {run.stopped.partition(' (--')[0]}"


def _ending(run: Run) -> str:
    return _stopped(run) or f"exit code {run.code}"
