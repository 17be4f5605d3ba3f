"""What the configured scenarios do when they run: programs, libraries, files and endpoints."""

import posixpath
import re
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Literal, get_args

from codegenie.config import REPO_CONFIG, Scenario
from codegenie.errors import Unavailable
from codegenie.gather import programs
from codegenie.gather.contract import EVERY_FILE, Inputs, Probe, View
from codegenie.gather.records import Facts, Gap, Record, Skipped
from codegenie.gather.words import listed, plural, quoted
from codegenie.secrets.redact import short

_CALLS = "execve,?open,openat,?openat2,?creat,?rename,?renameat,renameat2,bind,connect"
# With -xx, a name cannot pass for a part of the line.
_OPTIONS = ("-ff", "-qq", "-y", "-xx", "-s0", "--signal=none", f"--trace={_CALLS}")
_LOWEST_RANDOM_PORT = 32768
# Folders that get one row, not one for each file.
_TEMPORARY = r"(?:/tmp|/var/tmp|/dev/shm|/sys|~/\.npm|/usr/share/zoneinfo|/usr/lib/locale)/"
_INSTALLED = r".*(?:node_modules|-packages)/(?:@[^/]+/)?[^/]+/|.*?/lib/python3[.\d]*/(?!site-)"
Kind = Literal["executed", "listened", "connected", "wrote", "loaded", "read"]

_HEX = r"((?:\\x[0-9a-f]{2})*+)"


class Traced(Record, frozen=True):
    scenario: str
    did: Kind
    target: str


def _text(escaped: str) -> str:
    return bytes.fromhex(escaped.replace("\\x", "")).decode(errors="backslashreplace")


def _events(log: str) -> Iterator[tuple[Kind, str]]:
    """What one process did, by strace's log. A connection counts even if it failed: the sandbox has no network."""
    for line in log.split("\n"):
        call, _, rest = line.partition("(")
        result = rest.rpartition(" = ")[2]
        if call in ("bind", "connect"):
            if (endpoint := _endpoint(rest)) and (call == "connect" or result == "0"):
                yield "listened" if call == "bind" else "connected", endpoint
        elif call == "execve" and result == "0" and (program := re.match(f'"{_HEX}"', rest)):
            yield "executed", posixpath.normpath(_text(program[1]))
        elif call.startswith("rename") and result == "0":
            for folder, name in re.findall(f'(?:<{_HEX}>, )?"{_HEX}"', rest)[1:]:
                yield "wrote", posixpath.normpath(posixpath.join(_text(folder), _text(name)))
        elif (opened := re.match(rf"\d+<{_HEX}>", result)) and not re.search("O_DIRECTORY|O_PATH", rest):
            path = _text(opened[1])
            if call == "creat" or re.search("O_WRONLY|O_RDWR|O_CREAT", rest):
                yield "wrote", path
            else:
                yield "loaded" if re.search(r"\.(?:so[.\d]{0,20}|node)$", path) else "read", path


def _endpoint(arguments: str) -> str | None:
    if path := re.search(f'sun_path=(@?)"{_HEX}"', arguments):
        return f"unix:{path[1]}{_text(path[2])}"
    if not (address := re.search(r'_port=htons\((\d+)\)[^"]*"([^"]*)"', arguments)):
        return None
    host = _text(address[2]) if re.fullmatch(_HEX, address[2]) else address[2]
    return f"[{host}]:{address[1]}" if ":" in host else f"{host}:{address[1]}"


def _link(installed: Path, copy: Path) -> None:
    """Links each installed package into the copy. A workspace's link is made anew, so that it leads into the copy."""
    copy.mkdir(parents=True, exist_ok=True)
    for entry in installed.iterdir():
        if (copy / entry.name).exists() or entry.name in (".cache", ".vite", ".vite-temp"):
            continue
        if entry.name.startswith("@") and entry.is_dir() and not entry.is_symlink():
            _link(entry, copy / entry.name)
        else:
            (copy / entry.name).symlink_to(entry.readlink() if entry.is_symlink() else entry)


def _show_installed(runner: programs.ProgramRunner) -> list[Path]:
    """Gives the copy the installed packages, and returns the paths for the sandbox to show.

    Without a sandbox they are copied, since nothing else would keep them from being written to.
    """
    shown = []
    for name, place in runner.deep.installed.items():
        if runner.box.isolated:
            _link(place.path, runner.copy / name)
            shown += [place.path, *programs.base_python(place.path)]
        else:
            shutil.copytree(place.path, runner.copy / name, symlinks=True, dirs_exist_ok=True)
    return shown


def _placeholders(runner: programs.ProgramRunner) -> dict[str, str]:
    """What to write for each folder that differs from one run or machine to the next, the innermost first."""
    found = {f"{runner.copy}/": "", f"{runner.view.home}/": "~/", f"{runner.box.scratch}/": "/tmp/"}
    found |= {f"{place.path}/": f"{name}/" for name, place in runner.deep.installed.items()}
    for name in ("node", "python3"):
        prefix = runner.deep.programs[name].path.parents[1] if name in runner.deep.programs else Path("/")
        if prefix.name and not prefix.is_relative_to("/usr"):
            found[f"{prefix}/"] = f"<{name}>/"
    found.setdefault(f"{Path.home()}/".replace("//", "/home/"), "~/")
    return dict(sorted(found.items(), key=lambda item: -len(item[0])))


def _reproducible(kind: Kind, target: str, placeholders: dict[str, str]) -> str:
    """An event's target, without what differs from one run to the next."""
    if target.startswith("unix:"):
        return "unix:@*" if target[5:6] == "@" else f"unix:{_reproducible('wrote', target[5:], placeholders)}"
    if start := next((start for start in placeholders if target.startswith(start)), None):
        target = placeholders[start] + target[len(start) :]
    if folder := re.match(f"{_TEMPORARY}|{_INSTALLED}" if kind == "read" else _TEMPORARY, target):
        return f"{folder[0]}*"
    return re.sub(r"/\d+\b", "/*", target) if target.startswith("/proc/") else target


def _trace(view: View, scenario: Scenario) -> tuple[set[tuple[Kind, str]], Gap | None]:
    from codegenie.sandbox.grants import Grants
    from codegenie.sandbox.scratch import read_left_behind

    with programs.runner(view, "strace", scenario.seconds) as runner:
        args = (*_OPTIONS, f"--output={runner.report}", "/bin/sh", "-c", scenario.command)
        job = runner.job(args, {"PYTHONDONTWRITEBYTECODE": "1"}, _show_installed(runner))
        path = [runner.copy / "node_modules/.bin", runner.copy / ".venv/bin", *job.path[1:]]
        done = runner.box.run(Grants.parse(runner.deep.settings).extend(replace(job, folder=programs.COPY, path=path)))
        logs = (read_left_behind(log, programs.MOST_BYTES) or b"" for log in runner.folder.glob("report.*"))
        events = {event for log in logs for event in _events(log.decode("latin-1"))}
        if not events:
            raise Unavailable(f"strace traced nothing, and may not be allowed to here; it {runner.how_it_ended(done)}")
        # Node reads its own program in some runs and not in others.
        events -= {("read", target) for kind, target in events if kind == "executed"}
        placeholders, ending = _placeholders(runner), runner.how_it_ended(done)
    events = {
        (kind, _reproducible(kind, target, placeholders)) for kind, target in events if not target.startswith("pipe:")
    }
    is_normal = done.ok or (done.stopped or "").startswith("the time limit")
    reason = f"the scenario {quoted(scenario.name)} {short(ending, 400)}"
    return set(_without_random_ports(events)), None if is_normal else Gap(REPO_CONFIG, reason, "unchecked")


def _without_random_ports(events: set[tuple[Kind, str]]) -> Iterator[tuple[Kind, str]]:
    ports = {target.rpartition(":")[2] for kind, target in events if kind == "listened"}
    for kind, target in events:
        host, _, port = target.rpartition(":")
        is_random = kind == "connected" and "0" in ports and port not in ports and port.isdecimal()
        yield kind, f"{host}:0" if is_random and int(port) >= _LOWEST_RANDOM_PORT else target


def _sentences(name: str, rows: list[Traced]) -> str:
    did = {kind: [row.target for row in rows if row.scenario == name and row.did == kind] for kind in get_args(Kind)}
    words = {"executed": "ran", "listened": "listened on", "connected": "connected to", "wrote": "wrote"}
    parts = [f"{word} {listed(did[kind], 3)}" for kind, word in words.items() if did[kind]]
    return f"{quoted(name)} {'; '.join(parts)}; loaded {plural(len(did['loaded']), 'library', 'libraries')}."


def _run(view: View) -> Facts[Traced] | Skipped:
    if not (scenarios := view.externals.repo_config.gather.scenarios):
        return Skipped(f"there is no scenario to trace; add [[gather.scenarios]] to {REPO_CONFIG}")
    if absent := programs.absent(view, "strace"):
        return absent
    rows, gaps = [], []
    for scenario in scenarios:
        events, gap = _trace(view, scenario)
        rows += [Traced(scenario.name, *event) for event in sorted(events)]
        if gap:
            gaps.append(gap)
    rows.sort(key=lambda row: (get_args(Kind).index(row.did), row.target.startswith("/")))
    failed = f", of which {len(gaps)} failed" if gaps else ""
    sentences = [
        f"Traced {plural(len(scenarios), 'scenario')}{failed}.",
        *(_sentences(s.name, rows) for s in scenarios[:5]),
    ]
    return Facts(rows, sentences, gaps=gaps)


PROBE = Probe("trace", "runtime", _run, Traced, inputs=Inputs(EVERY_FILE, externals=("deep", "repo_config")), deep=True)
