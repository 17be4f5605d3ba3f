"""Guesses from a failed run's output what the sandbox kept from it. A project may run any language's tools."""

import os
import re
from collections.abc import Iterator
from itertools import filterfalse

from codegenie.sandbox import disk
from codegenie.sandbox.grants import Grants
from codegenie.sandbox.job import Run
from codegenie.sandbox.network import Address

_ALWAYS_SET = {"HOME", "PATH", "LANG", "CI", "USER", "PWD", "NODE", "TERM", "SHELL", "NODE_OPTIONS"}
# As Node, curl, git, ssh, wget, urllib3, libpq and Java word it. Some put the name in quotes.
FAILED_LOOKUP = re.compile(
    r"(?:(?:getaddrinfo|query[A-Z]\w*) (?:EAI_AGAIN|ENOTFOUND)|[Cc]ould not resolve host(?:name)?:?"
    r"|resolve host address|Failed to resolve(?= \\?')|could not translate host name"
    r"|UnknownHostException:(?! [\w.-]+ \w)) [^\w\s]{0,2}(\w[\w.-]*\w)"
)
# From SpotBugs, Checkstyle or a compiler. The capitals in such a line are a rule's code or a constant.
_ABOUT_JAVA_SOURCE = re.compile(r"\.(?:java|kt|scala|groovy):(?:\[|\d+:\d+: )|\b(?:In|At) [\w$]+\.(?:java|kt)\b")


def failure_hints(grants: Grants, run: Run, isolated: bool) -> list[str]:
    """Likely causes of a failed run, each with the flag that would help. They are guesses from its output."""
    found = [*_missing_variables(grants, run.output), *(_cut_off(grants, run) if isolated else ())]
    if run.stopped:
        found.insert(0, f"It was stopped at {run.stopped}.")
    if re.search(r"out of memory|allocation failed|Cannot allocate memory|bad_alloc", run.output):
        found.append("It ran out of memory; --memory MB raises the limit.")
    if not run.stopped and re.search(r"No space left on device|ENOSPC|File too large|EFBIG", run.output):
        found.append(f"It ran out of room. The disk limit applies ({disk.SETTING}), and in /tmp half of --memory.")
    return list(dict.fromkeys(found))[:6]


def _cut_off(grants: Grants, run: Run) -> Iterator[str]:
    for address in sorted(run.denied):
        yield f"It asked for {address}, not one of your registries; to allow it, pass --registry-host {address}."
    for address, cause in run.unreachable.items():
        yield f"{address} is allowed, but this machine cannot reach it ({cause})."
    for name in FAILED_LOOKUP.findall(run.output):
        yield f"It tried to reach {name}; allow that with --allow-host {name}."
    for name, port in re.findall(r"(?:ECONNREFUSED|ENETUNREACH) ([\w.:]{1,60}):(\d+)", run.output):
        target = port if Address(name, 0).is_loopback else f"{port}:{name}:{port}"
        if all(route.inside.port != int(port) for route in grants.routes):
            yield f"It found nothing on port {port}; if that is a service of yours, pass --forward {target}."
    for path in re.findall(r"(?:ENOENT[^'\n]{0,80}|Cannot find module )'(/[^'\n]{1,500})'", run.output):
        if os.path.lexists(path):
            yield f"It looked for {path}, which the sandbox does not show; add it with --mount {path}."
    for program in re.findall(r"([\w./-]{1,200}): (?:command )?not found|spawn(?:Sync)? (\S+) ENOENT", run.output):
        yield (
            f"It needs the program {''.join(program)}; if you have it outside /usr, add its folder with "
            "--mount and --env PATH=..., or make it with --setup-command."
        )


def _missing_variables(grants: Grants, output: str) -> Iterator[str]:
    complaint = re.compile(r"not (?:set|defined)|unset|missing|required|must be|undefined|\bset\b", re.I)
    for line in filterfalse(_ABOUT_JAVA_SOURCE.search, output.splitlines()):
        for name in re.findall(r"\b[A-Z][A-Z0-9]*_[A-Z0-9_]+\b", line[:500]):
            if name in grants.env or name in _ALWAYS_SET or name.startswith(("ERR_", "MODULE_")):
                continue
            if complaint.search(line) or (name in os.environ and not line.startswith(">")):
                yield f"It mentions {name}, and the sandbox's environment is empty; pass it with --env {name}."
