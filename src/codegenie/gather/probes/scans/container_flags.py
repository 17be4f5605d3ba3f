"""Settings of images and deployments that widen what a container can do, or what can get into it."""

import re
from collections.abc import Iterable, Iterator

from codegenie.gather.contract import Inputs, Probe, View
from codegenie.gather.probes.repository import deployment
from codegenie.gather.probes.repository.deployed import Deployed
from codegenie.gather.probes.runtime import dockerfiles
from codegenie.gather.probes.runtime.dockerfile_syntax import parse
from codegenie.gather.probes.runtime.images import is_known_non_root
from codegenie.gather.probes.runtime.launch import ContainerVariable, names_a_secret
from codegenie.gather.probes.runtime.shell_syntax import SHELLS, program, started
from codegenie.gather.records import Facts, Flag, Record, Severity
from codegenie.gather.source import SourceText
from codegenie.gather.words import counted, plural, quoted, tally
from codegenie.repo.paths import prominence, role_of

_SEVERITIES: dict[str, Severity] = {
    "privileged": "high", "docker-socket": "high", "secret-in-image": "high", "host-namespace": "medium",
    "host-path": "medium", "added-capability": "medium", "root-user": "medium", "tls-checks-off": "medium",
    "download-piped-to-shell": "medium", "secret-in-build": "medium", "no-user": "low", "unpinned-base": "low",
    "add-from-url": "low",
}  # fmt: skip
_TRUE = ("true", "yes", "on")
_WITHOUT_TLS_CHECKS = {
    "curl": r"(?:^| )(?:-[fsSLOJvq#]*k[a-zA-Z]*|--insecure)(?: |$)",
    "wget": "--no-check-certificate",
    "apk": "--no-check-certificate",
    "git": r"(?i)sslverify[ =](?:false|0)",
    "conda": r"(?i)ssl_verify (?:false|no)",
    **dict.fromkeys(("npm", "yarn", "pnpm"), r"strict-ssl[ =]false|--no-strict-ssl|enableStrictSsl false"),
    **dict.fromkeys(("pip", "pip3", "python", "python3", "uv"), r"trusted-host|--allow-insecure-host"),
    **dict.fromkeys(("apt", "apt-get"), r"(?i)Verify-Peer=false"),
}


class ContainerFlag(Record, frozen=True):
    file: str
    line: int
    kind: str
    text: str


def _is_root(user: str) -> bool:
    return user.partition(":")[0] in ("root", "0")


def _tls_variables(file: str, variables: Iterable[ContainerVariable]) -> Iterator[ContainerFlag]:
    for each in variables:
        if each.turns_tls_checks_off:
            yield ContainerFlag(file, each.line, "tls-checks-off", f"{quoted(each.name)} turns TLS verification off.")


def _in_stage(stage: dockerfiles.Stage) -> Iterator[ContainerFlag]:
    file = stage.file
    if stage.final and stage.user and _is_root(stage.user):
        yield ContainerFlag(file, stage.user_line or stage.line, "root-user", "The final stage runs as root.")
    if stage.final and not stage.user and not is_known_non_root(stage.image, stage.tag):
        text = f"The final stage names no user, so it runs as root unless {quoted(stage.image)} sets another."
        yield ContainerFlag(file, stage.line, "no-user", text)
    floats = not stage.digest and (stage.tag == "latest" or not (stage.tag or "$" in stage.image))
    if floats and stage.parent is None and stage.image != "scratch":
        yield ContainerFlag(file, stage.line, "unpinned-base", f"The base {quoted(stage.base)} names no version.")
    for each in stage.environment:
        is_inherited = each.line < stage.line
        if each.withheld and not is_inherited and names_a_secret(each.name) and "APPLICATION_CRED" not in each.name:
            text = f"ENV {quoted(each.name)} is named like a secret, and its value stays in the stage's image."
            yield ContainerFlag(file, each.line, "secret-in-image" if stage.shipped else "secret-in-build", text)
    for each in stage.arguments:
        if names_a_secret(each.name):
            text = f"ARG {quoted(each.name)} is named like a secret, and build arguments show in an image's history."
            yield ContainerFlag(file, each.line, "secret-in-build", text)
    yield from _tls_variables(file, (*stage.environment, *stage.arguments))


def _in_script(file: str, line: int, script: str) -> Iterator[ContainerFlag]:
    downloading = False
    for words, piped in started(script):
        name, arguments = program(words), " ".join(words[1:])
        # `python -m json.tool` and `sh check.sh` read the download as data.
        runs_input = all(word.startswith("-") for word in words[1:2]) and not {"-m", "-c"}.intersection(words[1:2])
        is_interpreter = name in SHELLS or re.fullmatch(r"python[\d.]*|node|perl|ruby|php", name)
        substituted = name in (*SHELLS, "eval") and re.match(r"(?:-\w+ )*(?:[$<]\(|`)\s*(?:curl|wget)\b", arguments)
        if (piped and downloading and is_interpreter and runs_input) or substituted:
            text = f"A download is run by {quoted(name)} without being checked."
            yield ContainerFlag(file, line, "download-piped-to-shell", text)
        downloading = name in ("curl", "wget") or (piped and downloading)
        if name in _WITHOUT_TLS_CHECKS and re.search(_WITHOUT_TLS_CHECKS[name], arguments):
            yield ContainerFlag(file, line, "tls-checks-off", f"{quoted(name)} is told not to verify TLS certificates.")
    if found := re.search(r"\b(NODE_TLS_REJECT_UNAUTHORIZED(?==[\"']?0)|GIT_SSL_NO_VERIFY(?==))", script):
        yield ContainerFlag(file, line, "tls-checks-off", f"{quoted(found[1])} turns TLS verification off.")


def _in_steps(path: str, source: SourceText) -> list[ContainerFlag]:
    found: list[ContainerFlag] = []
    for step in parse(source.text).instructions:
        if step.keyword in ("RUN", "CMD", "ENTRYPOINT"):
            found += _in_script(path, step.line, step.script)
        url = re.search(r"https?://[^\s\"?]+", step.arguments) if step.keyword == "ADD" else None
        if url and not step.flag("checksum"):
            text = f"ADD fetches {quoted(url[0])} with no checksum."
            found.append(ContainerFlag(path, step.line, "add-from-url", text))
    return found


def _setting(name: str, value: str) -> tuple[str, str] | None:
    """The kind of flag that a security setting raises, and its words. None if it is harmless."""
    if name == "privileged" and value.lower() in _TRUE:
        return "privileged", "runs privileged"
    in_compose = name in ("network_mode", "pid", "ipc") and value == "host"
    if in_compose or (name.startswith("host") and value.lower() in _TRUE):
        return "host-namespace", f"shares a namespace with the host ({quoted(f'{name}: {value}')})"
    if name in ("cap_add", "capabilities.add") and not value.endswith("NET_BIND_SERVICE"):
        return "added-capability", f"adds the capability {quoted(value)}"
    return ("root-user", "runs as root") if name in ("user", "runAsUser") and _is_root(value) else None


def _in_deployment(unit: Deployed) -> Iterator[ContainerFlag]:
    unnamed = "The chart" if unit.tool == "Helm" else "A workload"
    who = quoted(unit.name) if unit.name else unnamed
    for setting in unit.security:
        if found := _setting(setting.name, setting.value):
            yield ContainerFlag(unit.file, setting.line, found[0], f"{who} {found[1]}.")
    for mount in unit.mounts:
        text = f"{who} mounts {quoted(mount.source)} from the host."
        if mount.host and re.search(r"(?:docker|containerd|podman|crio)\.sock", mount.source):
            yield ContainerFlag(unit.file, mount.line, "docker-socket", text)
        elif mount.host and mount.source.startswith("/") and mount.source not in ("/etc/localtime", "/etc/timezone"):
            yield ContainerFlag(unit.file, mount.line, "host-path", text)
    yield from _tls_variables(unit.file, unit.environment)


def _run(view: View) -> Facts[ContainerFlag]:
    stages, units = view.rows(dockerfiles.PROBE), view.rows(deployment.PROBE)
    found = [row for stage in stages for row in _in_stage(stage)]
    found += (row for rows in view.parsed(_in_steps) for row in rows)
    found += (row for unit in units for row in _in_deployment(unit))
    kinds = list(_SEVERITIES)
    rows = sorted(
        dict.fromkeys(found),
        key=lambda row: (prominence(row.file)[0], kinds.index(row.kind), prominence(row.file), row.line),
    )
    raised = [row for row in rows if role_of(row.file) not in ("test", "vendored")]
    files = {stage.file for stage in stages} | {unit.file for unit in units if unit.kind != "present"}
    headline = f"No red flag in {plural(len(files), 'container file')}." if files else "No container file was checked."
    if rows:
        headline = f"{plural(len(rows), 'red flag')} for containers: {counted(tally(row.kind for row in rows))}."
    return Facts(
        rows,
        [headline, f"Not raised: {count:,} in tests and vendored code." if (count := len(rows) - len(raised)) else ""],
        flags=[Flag(_SEVERITIES[row.kind], row.kind, row.text, row.file, row.line) for row in raised],
        gaps=[*view.overview(dockerfiles.PROBE).gaps, *view.overview(deployment.PROBE).gaps],
    )


_INPUTS = Inputs(dockerfiles.FILES, probes=(dockerfiles.PROBE, deployment.PROBE))
PROBE = Probe("container_flags", "scans", _run, ContainerFlag, inputs=_INPUTS)
