"""Runs the go command in the sandbox. Only commands that run no code of a module get the network and credentials."""

import platform
import re
import shutil
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from codegenie.ecosystems.cache import cache_folder
from codegenie.ecosystems.conda import Channel
from codegenie.ecosystems.go import toolchains, versions
from codegenie.ecosystems.go.settings import GoSettings, authorities
from codegenie.ecosystems.go.toolchains import RUNTIMES, Toolchain
from codegenie.ecosystems.hints import failure_hints
from codegenie.ecosystems.model import Pin
from codegenie.ecosystems.runtimes import Wanted
from codegenie.errors import Unavailable
from codegenie.sandbox.box import Sandbox
from codegenie.sandbox.grants import Grants
from codegenie.sandbox.job import AUTHORITIES, Access, Job, Run, View
from codegenie.sandbox.scratch import put
from codegenie.secrets.redact import redact

TOOLCHAIN_MODULE = "golang.org/toolchain"
_PROCESSORS = {"x86_64": "amd64", "aarch64": "arm64", "i686": "386"}
PLATFORM = f"{platform.system().lower()}-{_PROCESSORS.get(platform.machine(), platform.machine())}"
FIRST_TO_SWITCH = "1.21.0"  # earlier releases cannot read a `toolchain` line, or download another
# conda-forge's build looks for its own compilers, and gives cgo any CFLAGS and LDFLAGS, which Makefiles use for Go's.
_AS_OFFICIAL = {"CC": "gcc", "CXX": "g++", "CGO_CFLAGS": "-O2 -g", "CGO_LDFLAGS": "-O2 -g"}
_OUTAGE = re.compile(r": (429|5\d\d) [A-Z]|(Get|read) \S+/@v/\S+: |no space left on device|x509: |connection refused")
_ATTEMPTS = 3  # the go command never asks twice


def toolchain_release(version: str) -> Pin:
    """The release of a module as which a proxy serves a toolchain."""
    return Pin(TOOLCHAIN_MODULE, f"0.0.1-go{versions.go_name(version)}.{PLATFORM}")


def _outage(run: Run) -> str:
    """What shows that a download has failed through no fault of the project. `go list -e` only prints its errors."""
    if run.denied:
        return ""
    if not run.ok and (run.unreachable or _OUTAGE.search(run.output)):
        return run.output or "the go command says nothing"
    lines = run.stdout.decode(errors="replace").splitlines()
    return redact("\n".join(dict.fromkeys(line.strip() for line in lines if _OUTAGE.search(line))))


class GoClient:
    def __init__(self, box: Sandbox, grants: Grants, channel: Channel, cache: Path, offline: bool = False) -> None:
        """`cache` serves one repository, whose code may write to the builds in it and read the modules."""
        self.box, self.grants, self._channel, self._offline = box, grants, channel, offline
        self._modules, self._builds = cache / "modules", cache / "builds"
        for folder in (self._modules, self._builds):
            folder.mkdir(exist_ok=True)
        self._fetching = threading.Lock()

    def _at_hand(self) -> list[Toolchain]:
        fetched = sorted(cache_folder("go-toolchains").glob(f"{TOOLCHAIN_MODULE}@*"))
        return [*toolchains.installed(), *filter(None, map(Toolchain.in_folder, fetched)), *toolchains.from_conda()]

    @cached_property
    def settings(self) -> GoSettings:
        """They are read once there is a toolchain to give their defaults."""
        return GoSettings.load()

    def provide(self, wanted: Wanted) -> Toolchain:
        return RUNTIMES.provide(wanted, self._channel, toolchains.installed(), Toolchain.from_conda)

    def usual(self, version: str) -> Toolchain:
        """The toolchain that the user's go command would take for a project that names a version."""
        first = next(toolchains.installed(), None)
        return first if first and versions.key(first.version) >= versions.key(version) else self.at_least(version)

    def at_least(self, version: str) -> Toolchain:
        """The newest toolchain here, unless that is too old. Raises Unavailable."""
        newest = max(self._at_hand(), key=lambda each: versions.key(each.version), default=None)
        if newest and versions.key(newest.version) >= versions.key(version):
            return newest
        return self.standing_for(max(version, FIRST_TO_SWITCH, key=versions.key))

    def standing_for(self, version: str) -> Toolchain:
        """That release, or a later patch of it that is here. Raises Unavailable."""
        spec = f"~{version}"
        with self._fetching:
            suitable = [each for each in self._at_hand() if versions.satisfies(each.version, spec)]
            found = min(suitable, key=lambda each: versions.key(each.version), default=None) or self._fetch(version)
            return found or self.provide(Wanted((versions.series(version),), spec))

    def _fetch(self, version: str) -> Toolchain | None:
        """Has the go command download a release from the user's proxy, and check it against the checksum database."""
        able = [each for each in self._at_hand() if versions.key(each.version) >= versions.key(FIRST_TO_SWITCH)]
        if self._offline or not self.settings.proxies:
            return None
        starter = able[0] if able else self.provide(Wanted(allowed=f">={FIRST_TO_SWITCH}"))
        cache, (name, release) = cache_folder("go-toolchains"), toolchain_release(version)
        self._channel.say(f"Fetching Go {version} from your module proxy")
        with self.box.view() as view:
            env = {"GOTOOLCHAIN": f"go{versions.go_name(version)}"}
            run = self.download(starter, view, "", ["version"], env, cache=cache)
        if not run.ok:
            self._channel.say(f"That fails: {run.output.strip()[-300:]}")
        return Toolchain.in_folder(cache / f"{name}@v{release}")

    def _job(self, go: Toolchain, view: View, folder: str, argv: Sequence[str], env: Mapping[str, str]) -> Job:
        put(view.home, ".config/go/telemetry/mode", b"off")  # no variable turns it off
        own = {"GOROOT": str(go.root), "GOTOOLCHAIN": "local", "GOMODCACHE": str(self._modules)}
        if go.root.parent.name.startswith("conda-"):
            usual = _AS_OFFICIAL | {"CGO_ENABLED": "1" if shutil.which("gcc") else "0"}
            own |= {name: value for name, value in usual.items() if not (view.access and name in view.access.env)}
        return Job(argv, view, folder, own | dict(env), [go.root / "bin"], go.readable)

    def download(
        self,
        go: Toolchain,
        view: View,
        folder: str,
        args: Sequence[str],
        env: Mapping[str, str] = {},
        *,
        cache: Path | None = None,
        background: bool = False,
    ) -> Run:
        """Runs a go command that compiles nothing. Raises Unavailable if the proxy or the disk is at fault."""
        settings, cache = self.settings, cache or self._modules
        hosts = frozenset() if self._offline else settings.hosts() | self.grants.download_hosts
        variables = settings.variables(logins=True) | {"GOMODCACHE": str(cache), "GOPATH": str(cache / "path")}
        variables["GOFLAGS"] = " ".join([*settings.flags, "-modcacherw", "-buildvcs=false"])
        if self._offline:
            variables |= {"GOPROXY": "off", "GONOPROXY": "none"}
        if trusted := authorities():
            variables["SSL_CERT_FILE"] = str(AUTHORITIES if self.box.isolated else trusted)
        names = {each.host for each in hosts}
        logins = ((host, *login) for host, login in settings.logins().items() if host in names)
        put(view.home, ".netrc", "".join("machine {} login {} password {}\n".format(*each) for each in logins).encode())
        job = self._job(go, view, folder, [str(go.root / "bin/go"), *args], variables | dict(env))
        job = replace(job, writable=[cache], background=background, separate_stdout=True)
        access = Access(readable=settings.folders(), placed={AUTHORITIES: trusted} if trusted else {}, hosts=hosts)
        job = access.extend(job)
        # The go command passes over a proxy for loopback addresses, so it keeps its routes.
        job = replace(self.grants.extend(job), routes=job.routes)
        try:
            for _ in range(_ATTEMPTS):
                if not (outage := _outage(run := self.box.run(job))):
                    return run
        finally:
            (view.home / ".netrc").unlink(missing_ok=True)
        hints = " ".join(failure_hints(self.grants, run, self.box.isolated))
        raise Unavailable(f"modules cannot be downloaded; check GOPROXY and the disk. {hints}\n{outage[-1500:]}")

    def execute(
        self,
        go: Toolchain,
        view: View,
        folder: str,
        argv: Sequence[str],
        more: Callable[[Job], Job] = lambda job: job,
        flags: Sequence[str] = (),
    ) -> Run:
        """Runs any command, with the modules that have been downloaded, and no proxy or credentials."""
        named = view.access.env.get("GOFLAGS", "") if view.access else ""  # by the project's CI job
        every = " ".join([*self.settings.flags, "-buildvcs=false", *named.split(), *flags])
        env = {"GOPROXY": "off", "GOSUMDB": "off", "GOCACHE": str(self._builds), "GOFLAGS": every}
        job = self._job(go, view, folder, argv, env)
        job = replace(job, readable=[*job.readable, self._modules], writable=[self._builds])
        return self.box.run(self.grants.extend(more(job)))
