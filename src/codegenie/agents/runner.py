"""Gives an agent a copy of a folder, its instructions and its model, and collects what it left."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import msgspec

from codegenie.agents import changes, trees
from codegenie.agents.changes import FileChange
from codegenie.config import SandboxSettings
from codegenie.environment import access
from codegenie.errors import Unavailable
from codegenie.models.gateway import Session
from codegenie.sandbox import images
from codegenie.sandbox.box import Sandbox
from codegenie.sandbox.job import Access, Job, Run, View
from codegenie.sandbox.process import shortened
from codegenie.sandbox.scratch import read_left_behind

INSIDE = Path("/case")
"""Where a sandbox shows the work. It is the same in every run, so that a prompt that names a path can be replayed."""


@dataclass(frozen=True)
class ShellCommand:
    """A command for /bin/sh, and what its sandbox gives it besides this machine's toolchains."""

    script: str
    seconds: float
    env: Mapping[str, str] = field(default_factory=dict)
    folders: Mapping[str, Path] = field(default_factory=dict)  # read-only, at INSIDE/name, which $CODEGENIE_NAME holds
    readable: Sequence[Path] = ()  # read-only, at their own paths
    hidden: Sequence[Path] = ()  # folders that it does not see, even in those or in the system's
    registries: bool = False  # it may reach the package registries
    images: bool = False  # it may build container images


@dataclass(frozen=True)
class Assignment:
    agent: ShellCommand
    source: Path  # the folder that the agent gets a copy of
    instructions: str
    ignores: trees.PathFilter  # paths whose changes are not collected
    setup: str | None = None  # a script that runs before the agent, with all that the agent has but the model
    home_files: Mapping[str, bytes] = field(default_factory=dict)


class AgentResult(msgspec.Struct, frozen=True):
    """What an agent left. `eval` stores it, so its fields are a stored format."""

    exit_code: int
    stdout: bytes
    declined: str | None  # the reason that it wrote to $CODEGENIE_DECLINE
    changes: list[FileChange]
    stopped: str | None  # why it did not end as it should

    @property
    def changed(self) -> list[str]:
        return sorted(change.name for change in self.changes if change.kind != "folder")

    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self)

    @classmethod
    def decode(cls, data: bytes) -> "AgentResult":
        return msgspec.msgpack.decode(data, type=cls)


class AgentRun(NamedTuple):
    result: AgentResult
    process: Run
    cost_usd: float = 0.0


class SetupFailed(Unavailable):
    def __init__(self, run: Run) -> None:
        super().__init__(f"the agent's setup failed ({ending(run)}); correct it, or install what it needs")
        self.run = run


class AgentRunner:
    """Threads may share one. It raises for a fault that is not the agent's, so that nothing is held against it."""

    def __init__(self, box: Sandbox, user: SandboxSettings) -> None:
        self._box, self._user = box, user
        self._toolchains = access.toolchains()
        self._registries: Access | None = None  # looked up at their first use, which takes a request
        self._looking_up = threading.Lock()

    def run_agent(self, assignment: Assignment, session: Session | None = None) -> AgentRun:
        """`session` is the agent's way to a model. It is opened and closed here."""
        if session is None:
            return AgentRun(*self._work(assignment, lambda job: job))
        with session:
            result, process = self._work(assignment, session.extend)
        if session.fault:
            raise session.fault
        if reasons := "; ".join(session.refused):
            raise Unavailable(
                f"codegenie's gateway refused a request, so this attempt does not count: {reasons}\n"
                "Set the agent up not to send it (docs/models.md lists what is served), and run again."
            )
        if session.upstream_failed:  # whatever the result, or only the failures would be tried again
            raise Unavailable(f"the model's provider failed ({session.upstream_failed}); run again later")
        return AgentRun(result, process, session.cost_usd)

    def run_command(self, command: ShellCommand, view: View) -> Run:
        """Runs another command, such as a test of the agent's work, in a sandbox like the agent's."""
        return self._run(self._job(command, view))

    def _work(self, assignment: Assignment, add_model: Callable[[Job], Job]) -> tuple[AgentResult, Run]:
        with self._box.view(shown_at=INSIDE) as view:
            trees.copy(assignment.source, view.tree)
            for name, data in assignment.home_files.items():
                (view.home / name).write_bytes(data)
            instructions, shown = view.state / "instructions.md", INSIDE / "instructions.md"
            instructions.write_text(f"{assignment.instructions}\n", encoding="utf-8")
            env = {"CODEGENIE_INSTRUCTIONS": str(shown), "CODEGENIE_DECLINE": str(view.home_inside / "declined")}
            job = self._job(assignment.agent, view)
            job = replace(job, env={**job.env, **env}, placed={**job.placed, shown: instructions})
            if assignment.setup and not (run := self._run(replace(job, argv=["/bin/sh", "-c", assignment.setup]))).ok:
                raise SetupFailed(run)
            run = self._run(add_model(job))
            return _collect(assignment, view, run), run

    def _job(self, command: ShellCommand, view: View) -> Job:
        env = {f"CODEGENIE_{name.upper()}": str(INSIDE / name) for name in command.folders}
        job = Job(
            ["/bin/sh", "-c", command.script],
            view,
            env={**env, **command.env},
            readable=command.readable,
            hidden=command.hidden,
            placed={INSIDE / name: path for name, path in command.folders.items()},
            seconds=command.seconds,
            separate_stdout=True,
        )
        if command.registries:
            with self._looking_up:
                self._registries = self._registries or access.registries(self._user, self._box.folder("registries"))
            job = self._registries.extend(job)
        return self._toolchains.extend(images.with_store(job) if command.images else job)

    def _run(self, job: Job) -> Run:
        run = self._box.run(job)
        if run.unreachable and not run.ok:
            address, cause = next(iter(run.unreachable.items()))
            raise Unavailable(f"this machine cannot reach {address} ({cause}); check the network, and run again")
        return replace(run, stdout=shortened(run.stdout))


def _collect(assignment: Assignment, view: View, run: Run) -> AgentResult:
    view.home.chmod(0o700)  # the agent may have locked us out
    reason = read_left_behind(view.home / "declined", 1 << 16)
    declined = None if reason is None else (reason.decode(errors="replace").strip() or "No reason was given.")
    stopped = ending(run) if run.stopped else None
    try:
        made = changes.find(assignment.source, view.tree, assignment.ignores)
    except changes.UnusableTree as problem:
        made, stopped = [], stopped or str(problem)
    return AgentResult(run.code, run.stdout, declined, made, stopped)


def ending(run: Run) -> str:
    """How a run ended. A limit is named without `fix`'s flag for it, since the caller has set the limits."""
    return f"it was stopped at {run.stopped.partition(' (--')[0]}" if run.stopped else f"exit code {run.code}"
