"""Runs govulncheck in the sandbox, with no network, on a database that holds only the flaws in question."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from codegenie import config
from codegenie.ecosystems.cache import cache_folder
from codegenie.ecosystems.conda import Channel
from codegenie.ecosystems.contract import Flaw, Lookups, Reached
from codegenie.ecosystems.go import versions
from codegenie.ecosystems.go.client import GoClient
from codegenie.ecosystems.go.modules import STDLIB
from codegenie.ecosystems.go.resolver import group_in
from codegenie.ecosystems.go.runner import list_packages, stdlib_of
from codegenie.ecosystems.model import Inventory
from codegenie.errors import Unavailable
from codegenie.repo.files import Folder
from codegenie.sandbox.box import open_sandbox
from codegenie.sandbox.job import Job, Limits, Run
from codegenie.sandbox.scratch import put
from codegenie.text import textfile

_LONG_AGO = "2000-01-01T00:00:00Z"


class _Frame(msgspec.Struct):
    module: str = ""
    version: str = ""
    package: str = ""
    function: str = ""
    receiver: str = ""

    def __str__(self) -> str:
        return ".".join(filter(None, (self.package, self.receiver.lstrip("*"), self.function)))


class _Finding(msgspec.Struct):
    osv: str
    trace: list[_Frame]  # from the vulnerable symbol, package or module to the project's own function


class _Message(msgspec.Struct):
    finding: _Finding | None = None


def analyse(program: Path, lookups: Lookups, inventory: Inventory, flaws: Sequence[Flaw]) -> Reached:
    """Raises Unavailable."""
    by_id = {f"GO-0000-{number:04}": flaw for number, flaw in enumerate(flaws) if _can_be_called(flaw)}
    if not by_id:
        return {}
    files = Folder(lookups.root)
    group, found = group_in(files, inventory), defaultdict(list)
    cache = cache_folder(f"go-{hashlib.sha256(bytes(lookups.root)).hexdigest()[:16]}")
    with open_sandbox("bwrap", Limits.of(config.load_user().sandbox)) as box, box.view() as view:
        client = GoClient(box, lookups.grants, Channel(), cache, lookups.offline)
        go, database = client.usual(stdlib_of(inventory)), box.folder("database")
        _write_database(database, by_id)
        for path, data in files.read_many(files.paths, textfile.MAX_BYTES).items():
            put(view.tree, path, data)

        def shown(job: Job) -> Job:
            return replace(job, readable=[*job.readable, program, database], separate_stdout=True)

        for module in (each for each in group.modules if each.sources):
            _check("its modules cannot be downloaded", list_packages(client, go, view, module.folder)[0])
            argv = [str(program), "-db", database.as_uri(), "-json", "./..."]
            _check("govulncheck fails", run := client.execute(go, view, module.folder, argv, shown))
            for finding in _findings(run.stdout):
                found[finding.osv].append(finding.trace)
    verdicts = {flaw: _verdict(flaw, found[id], go.version) for id, flaw in by_id.items()}
    return {flaw: calls for flaw, calls in verdicts.items() if calls is not None}


def _can_be_called(flaw: Flaw) -> bool:
    """A flaw of the go command or the compiler harms a build, whatever the code calls."""
    is_in_a_tool = flaw.pin.name == STDLIB and any(path.startswith("cmd/") for path, _ in flaw.symbols)
    return bool(flaw.symbols) and not is_in_a_tool


def _check(what: str, run: Run) -> None:
    if not run.ok:
        raise Unavailable(f"{what} ({run.stopped or ' '.join(run.output.split())[:400]})")


def _write_database(folder: Path, flaws: dict[str, Flaw]) -> None:
    """The versions have been matched already, so each record covers them all, on every platform."""
    by_module = defaultdict(list)
    for id, flaw in flaws.items():
        affected = {
            "package": {"ecosystem": "Go", "name": flaw.pin.name},
            "ranges": [{"type": "SEMVER", "events": [{"introduced": "0"}]}],
            "ecosystem_specific": {"imports": [{"path": path, "symbols": names} for path, names in flaw.symbols]},
        }
        put(folder, f"ID/{id}.json", json.dumps({"id": id, "modified": _LONG_AGO, "affected": [affected]}).encode())
        by_module[flaw.pin.name].append({"id": id, "modified": _LONG_AGO})
    put(folder, "index/db.json", json.dumps({"modified": _LONG_AGO}).encode())
    put(folder, "index/modules.json", json.dumps([{"path": n, "vulns": v} for n, v in by_module.items()]).encode())


def _findings(output: bytes) -> Iterator[_Finding]:
    """It prints one indented JSON object after another."""
    try:
        messages = [msgspec.json.decode(text, type=_Message) for text in re.split(rb"(?m)(?<=^\})\n(?=\{)", output)]
    except msgspec.DecodeError as error:
        raise Unavailable(f"govulncheck's answer is not understood ({error})") from error
    return (message.finding for message in messages if message.finding and message.finding.trace)


def _verdict(flaw: Flaw, traces: list[list[_Frame]], toolchain: str) -> tuple[str, ...] | None:
    """The shortest chain of calls, or none. None if govulncheck has not looked at this release."""
    if flaw.pin.name != STDLIB:  # a workspace may build another version than the one that a module names
        traces = [trace for trace in traces if trace[0].version == f"v{flaw.pin.version}"]
    if calls := [trace for trace in traces if trace[0].function]:
        return tuple(map(str, reversed(min(calls, key=len))))
    if flaw.systems and "linux" not in flaw.systems:  # the files for that system were not looked at
        return None
    # Within the standard library, calls and private names change from one series to the next.
    is_another = flaw.pin.name == STDLIB and versions.series(toolchain) != versions.series(flaw.pin.version)
    return None if not traces or (is_another and any(trace[0].package for trace in traces)) else ()
