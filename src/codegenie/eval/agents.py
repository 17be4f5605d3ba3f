"""The agent under evaluation: its command, what it may read, and an identity that changes with its behaviour."""

import os
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

import codegenie
from codegenie import config
from codegenie.agents.trees import is_bytecode
from codegenie.context.task_classes import TASK_CLASSES, TASK_NAMES, VULN_REMEDIATION
from codegenie.errors import BadInput
from codegenie.eval import digests, own_agent, shipped
from codegenie.eval.bench import Bench
from codegenie.eval.records import Identity
from codegenie.ledger.events import ledger_path
from codegenie.ledger.memory import EntryDraft, open_memory
from codegenie.models import gateway
from codegenie.sandbox import bwrap
from codegenie.sandbox.host import try_git
from codegenie.secrets.redact import redact

_PACKAGE = Path(codegenie.__file__).parent
# Of the packages above `tasks`, our agent runs only these files.
_FRONT_ENDS = ("cli/", "eval/", "learn/", "mcp/")
_RUN = ("cli/__init__.py", "cli/fix.py", "cli/options.py", "cli/output.py", "eval/own_agent.py")


@dataclass(frozen=True)
class Agent:
    command: str | None  # None for our own
    mounts: tuple[Path, ...] = ()
    model: str | None = None
    isolation: str = "bwrap"

    @classmethod
    def of(cls, command: str | None, mounts: Sequence[Path], model: str | None, isolation: str) -> "Agent":
        if command is not None and not command.strip():
            raise BadInput("--agent-command is empty; give a command, or leave the flag out for codegenie's own agent")
        places = {Path(os.path.normpath(mount.absolute())) for mount in mounts}
        if re.search("[\ud800-\udfff]", f"{command}{model}"):
            raise BadInput("--agent-command or --model is not UTF-8 text; correct it")
        for place in map(str, places):
            if redact(place) != place:  # a verdict finds it again by the path in the ledger
                raise BadInput(f"--agent-mount {place} has a control code or looks like a secret; rename it")
        return cls(command, tuple(sorted(places)), model, isolation)

    def shell_command(self, bench: Bench) -> str:
        if self.command is not None:
            return self.command
        argv = [sys.executable, "-P", "-m", "codegenie.eval.own_agent", bench.name]
        return f"PYTHONPATH={shlex.quote(str(_PACKAGE.parent))} exec {shlex.join(argv)}"

    def home_files(self, bench: Bench) -> dict[str, bytes]:
        """The files that the agent finds in its home folder. Only our own agent has any."""
        live = live_entries(bench) if self.command is None else []
        return {own_agent.MEMORY: msgspec.json.encode(live)} if live else {}

    def readable(self) -> list[Path]:
        if self.command is not None:
            return list(self.mounts)
        libraries = [Path(entry) for entry in sys.path if entry.endswith("-packages") and Path(entry).is_dir()]
        environment = [Path(sys.prefix, "bin"), Path(sys.prefix, "pyvenv.cfg")] if sys.prefix != sys.base_prefix else []
        return [*self.mounts, _PACKAGE, *libraries, *environment]

    def check(self, bench: Bench) -> None:
        """Raises if the agent cannot run on this bench, or could read its answers."""
        if self.command is None and bench.name not in TASK_NAMES:
            raise BadInput(f"codegenie has no agent of its own for {bench.name}; give one with --agent-command")
        whole, temporary = bench.folder.resolve(), Path(tempfile.gettempdir()).resolve()
        cases = [bench.folder / "cases" / name for name in bench.ids()]
        parts = [bench.folder / name for name in ("cases", "cases-pending", "cassettes", "checks", *bench.code)]
        links = [path for case in cases for path in (case, case / "expected") if path.is_symlink()]
        hidden = [*(path.resolve() for path in (*parts, *links)), config.home(), *_history(whole)]
        ours = shipped.ROOT.resolve()  # an agent's sandbox covers this folder, wherever it would be shown
        if shown := next((path for path in hidden if bwrap.always_shown(path) and ours not in path.parents), None):
            raise BadInput(
                f"every sandbox shows {shown}, so an agent could read it; move it out of the system's folders"
            )
        for mount in self.readable():
            real = mount.resolve()
            exposed = [path for path in (whole, *hidden, temporary) if path.is_relative_to(real)]
            exposed = [path for path in exposed if not (real in ours.parents and ours in path.parents)]
            exposed += [path for path in hidden if real.is_relative_to(path)]
            if exposed:
                raise BadInput(
                    f"--agent-mount {mount} would show the agent {exposed[0]}, where answers or other cases' results "
                    "are; mount only the agent's own files, from somewhere else"
                )

    def programs_fingerprint(self) -> str:
        """A digest of the system's programs that the command names. Every sandbox shows them, with no mount.

        It takes each file's time, since a launcher's text often stays the same from one release to the next.
        """
        words = set(words_in(self.command or ""))
        files = sorted(file for word in words if (file := _system_file(word)))
        return digests.digest([(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files])

    def identity(self, bench: Bench) -> Identity:
        parts = {"command": digests.digest(self.command), "isolation": self.isolation}
        parts |= changeable_parts(self.command is None, self.mounts, self.model, bench)
        mounts = list(map(str, self.mounts))
        return Identity(digests.digest(parts), self.command, mounts, self.model, self.isolation, parts)


def words_in(command: str) -> list[str]:
    """What may name a file in a shell command, also inside quotes."""
    return re.findall(r"""[^\s;&|<>()=`"']+""", command)


def _system_file(word: str) -> Path | None:
    found = word if "/" in word else shutil.which(word, path="/usr/local/bin:/usr/bin:/bin")
    if not (found and found.startswith("/") and os.path.isfile(found)):  # noqa: PTH113  Path raises on a long word
        return None
    file = Path(found).resolve()
    return file if bwrap.always_shown(file) else None


def _history(folder: Path) -> list[Path]:
    """Where git keeps the commits of a bench, which hold its answers."""
    answer = try_git(folder, "rev-parse", "--git-common-dir")
    return [(folder / answer.text).resolve()] if answer.ok else []


def changeable_parts(own: bool, mounts: Sequence[Path], model: str | None, bench: Bench) -> dict[str, str]:
    """Digests of the parts of an agent's identity that can change while its command stays the same."""
    parts = {"mounts": digests.digest(sorted((mount.name, digests.of_path(mount)) for mount in mounts))}
    parts["advisories"] = bench.advisories
    if model:
        parts["model"] = digests.digest(gateway.identity(model, config.load_user().models))
    if own:
        parts["code"] = own_code(_PACKAGE, bench.name)
        if live := live_entries(bench):
            parts["memory"] = digests.digest(sorted(draft.content for draft in live))
    return parts


def live_entries(bench: Bench) -> list[EntryDraft]:
    """The live recipes and skills, for our own agent. Examples stay behind, since they hold users' code."""
    if bench.name != VULN_REMEDIATION.name or not ledger_path().exists():
        return []
    with open_memory() as memory:
        live = (entry for entry in memory.select("state = 'live'") if not memory.fault(entry))
        return [EntryDraft(e.kind, e.subject, e.name, e.essence, "the evaluating machine", "", e.content) for e in live]


def own_code(package: Path, task: str) -> str:
    """A digest of the code and the libraries that our own agent runs for a task class."""
    from importlib import metadata  # slow to import

    others = tuple(f"tasks/{other.folder}/" for other in TASK_CLASSES if other.name != task)

    def not_run(name: str) -> bool:
        front_end = name.startswith(_FRONT_ENDS) and not any(file.startswith(name) for file in _RUN)
        return front_end or name.startswith((*others, "benches/")) or is_bytecode(name)

    needs = [re.split(r"[^\w.-]", need)[0] for need in metadata.requires("codegenie") or () if "extra" not in need]
    libraries = {name: metadata.version(name) for name in needs}
    return digests.digest(digests.of_path(package, not_run, as_code=True), libraries, sys.version_info[:2])
