"""Runs Python's installers and a project's tests in the sandbox, each with no more than it needs."""

import re
import shlex
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from codegenie.ecosystems import gitdeps
from codegenie.ecosystems.hints import failure_hints
from codegenie.ecosystems.model import Refused
from codegenie.ecosystems.project import WorkArea
from codegenie.ecosystems.python.index import PackageIndex
from codegenie.ecosystems.python.interpreters import Python
from codegenie.ecosystems.python.settings import PipSettings, is_remote
from codegenie.ecosystems.python.source import ParsedProject
from codegenie.errors import Unavailable
from codegenie.sandbox.job import Access, Job, Run, View
from codegenie.sandbox.network import Address, without_login
from codegenie.text import nested

VENV = ".venv"

_INDEXES = ("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL")
OUT_OF_STEP = re.compile(r"`--locked`|changed significantly|doesn't match any versions")
"""What uv and Poetry say of a lockfile that its manifest has left behind."""

_OUTAGE = re.compile(
    r"\b(429|5\d\d) (Server Error|Too Many|Internal|Bad Gateway|Service Un|Gateway Time)|too many 5\d\d error"
    r"|No space left on device|CERTIFICATE_VERIFY_FAILED|invalid peer certificate"
)


def login_prefixes(start: str, indexes: Iterable[object]) -> dict[str, str]:
    """How the variables with each index's login begin, by URL. uv and Poetry give `indexes` a `name` and a `url`."""
    named = ((nested.text(index, "name"), without_login(nested.text(index, "url"))) for index in indexes)
    return {url: start + re.sub(r"[^A-Z0-9]", "_", name.upper()) for name, url in named if name and is_remote(url)}


class PythonClient:
    def __init__(
        self,
        area: WorkArea,
        settings: PipSettings,
        python: Python,
        folder: str,
        env: Mapping[str, str] = {},
        login_prefixes: Mapping[str, str] = {},
    ) -> None:
        """`env` is the manager's. `login_prefixes` begin the variables that give it each named index's login."""
        self.area, self.settings, self.python, self._login_prefixes = area, settings, python, login_prefixes
        self.folder = area.place(folder)
        self.venv = area.checkout / self.folder / VENV
        self.tools = area.box.folder("tools")
        self.readable = [self.tools, *python.readable]
        self.env = {"PIP_DISABLE_PIP_VERSION_CHECK": "1", "PIP_NO_INPUT": "1", "NO_COLOR": "1", **env}
        # Building a source distribution runs its code, which could write to the cache.
        self.cache = area.cache("python", runs_code=True)
        self.hosts = {*settings.hosts(), *area.grants.download_hosts}
        self.in_use = settings.places
        """The indexes that the project takes its packages from."""
        self.served: set[str] = set()
        """The git repositories that an installer finds a copy of."""
        self._git = Access()

    def open_index(
        self, source: ParsedProject, places: Callable[[str], Sequence[str]], links: Sequence[str] = ()
    ) -> PackageIndex:
        self._fetch_commits(source)
        roots = [*self.settings.folders(), self.area.checkout, *self.area.grants.readable]
        index = PackageIndex(self.settings, self.hosts, places, links, roots, source)
        self.area.closing.callback(index.close)
        self.hosts = index.hosts
        self.in_use = (*links, *{place for entry in source.entries for place in places(entry.name)})
        # One page of each index says where its files are.
        for name in {tuple(places(e.name)): e.name for e in source.entries if e.source == "registry"}.values():
            with suppress(Refused):
                index.matching(name, "")
        return index

    def _fetch_commits(self, source: ParsedProject) -> None:
        fetched = []
        for dependency in (gitdeps.GitDependency(*commit) for commit in source.commits.values()):
            try:
                if gitdeps.fetch(dependency, self.area.git_forges):
                    fetched.append(dependency)
            except Refused as refusal:  # the installer may have been given a way of its own
                self.area.say(str(refusal))
        self.served, self._git = {each.url for each in fetched}, gitdeps.served(fetched, self.area.git_forges)

    def allow(self, hosts: Iterable[Address], folder: Path) -> None:
        """Lets later commands download from these hosts and read this folder."""
        self.hosts.update(hosts)
        self.readable.append(folder)

    def use(self, env: Mapping[str, str]) -> None:
        """Gives later commands these variables."""
        self.env |= env

    @cached_property
    def bundle(self) -> Path | None:
        """The user's certificates, in a place that the sandbox shows."""
        if not self.settings.authorities:
            return None
        return Path(shutil.copyfile(self.settings.authorities, self.tools / "ca.pem"))

    def add_program(self, name: str, argv: Sequence[str], *folders: Path) -> None:
        self.readable += folders
        (self.tools / name).write_text(f'#!/bin/sh\nexec {shlex.join(argv)} "$@"\n')
        (self.tools / name).chmod(0o755)

    def download(
        self,
        view: View,
        argv: Sequence[str],
        without_builds: Sequence[str] | None,
        env: Mapping[str, str] = {},
        *,
        enough: bool = False,
        background: bool = False,
    ) -> Run:
        """Runs an installer. A build runs a package's code, so credentials go only to a first try `without_builds`.

        If that passes and is not `enough`, the full command finishes the job from the cache.
        """
        first = None
        if self.settings.has_logins and without_builds:
            first = self.online(view, without_builds, env, logins=True, background=background)
            if first.ok and enough:
                return first
        run = self.online(view, argv, env, logins=False, background=background)
        if first is None or first.ok or run.ok:
            return run
        return replace(first, output=run.output + first.output)  # type: ignore[arg-type]

    def online(
        self,
        view: View,
        argv: Sequence[str],
        env: Mapping[str, str],
        *,
        logins: bool,
        background: bool = False,
        cache: Path | None = None,
    ) -> Run:
        settings, netrc = self.settings, view.home / ".netrc"
        own = {"PIP_CACHE_DIR": "pip", "UV_CACHE_DIR": "uv", "POETRY_CACHE_DIR": "poetry"}
        variables = {name: str((cache or self.cache) / folder) for name, folder in own.items()}
        variables |= {"PIP_RETRIES": "2", "PIP_PROGRESS_BAR": "off", **settings.variables()}
        if self.bundle:
            variables |= dict.fromkeys(("PIP_CERT", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"), str(self.bundle))
        variables |= {**self.env, **env}
        netrc.unlink(missing_ok=True)
        if logins:
            netrc.touch(0o600)
            netrc.write_text(settings.netrc_for(settings.places if cache else self.in_use))
            variables |= self._logins(variables)
        job = Job(
            argv=argv,
            view=view,
            folder="" if cache else self.folder,
            env={name: value for name, value in variables.items() if value},
            path=[self.tools],
            readable=[*self.readable, *settings.folders()],
            writable=[cache or self.cache],
            proxied=frozenset(self.hosts.copy()),
            outer_proxy=settings.proxy,
            background=background,
        )
        run = self.area.box.run(self.area.grants.extend(self._git.extend(job)))
        if logins:
            netrc.unlink(missing_ok=True)  # the view's later commands may run a package's code
        if not run.ok and not run.denied and (run.unreachable or _OUTAGE.search(run.output)):
            hints = " ".join(failure_hints(self.area.grants, run, self.area.box.isolated))
            raise Unavailable(
                f"packages cannot be downloaded; check the index and the disk. {hints}\n{run.output[-1500:]}"
            )
        return run

    def _logins(self, variables: Mapping[str, str]) -> dict[str, str]:
        """The variables that give each index its own login, which a .netrc cannot do for two on one host."""
        found = {name: " ".join(map(self.settings.with_login, variables.get(name, "").split())) for name in _INDEXES}
        for url, start in self._login_prefixes.items():
            if login := self.settings.login_for(url):
                found[f"{start}_USERNAME"], found[f"{start}_PASSWORD"] = login
        return found

    def execute(self, view: View, command: str, writable: Sequence[Path] = ()) -> Run:
        """Runs a shell command in the project's environment, with no index, credentials or cache."""
        offline = {"VIRTUAL_ENV": str(self.venv), "UV_NO_SYNC": "1", "UV_OFFLINE": "1", "PIP_RETRIES": "0"}
        path = [self.venv / "bin", self.tools]
        job = Job(["/bin/sh", "-c", command], view, self.folder, {**self.env, **offline}, path, self.readable, writable)
        return self.area.box.run(self.area.grants.extend(job))
