"""Chooses the runtime that a project is tested on, and lists those that it runs on. It runs and downloads nothing."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date, timedelta
from functools import cached_property

from msgspec.structs import replace

from codegenie.config import REPO_CONFIG, RepoConfig
from codegenie.ecosystems.conda import newest_first, numbers
from codegenie.ecosystems.model import Inventory
from codegenie.ecosystems.runtimes import Named, Wanted
from codegenie.ecosystems.supported import ECOSYSTEMS, ecosystem_named
from codegenie.environment.ci.job import Job
from codegenie.environment.ci.systems import pipelines
from codegenie.environment.model import Environment, NamedRuntime, Runtime
from codegenie.errors import BadInput
from codegenie.gather.probes.repository import ci, toolchain
from codegenie.gather.probes.runtime.dockerfiles import stages
from codegenie.gather.source import SourceText
from codegenie.repo.files import Files
from codegenie.repo.paths import folder_of, inside, language_of, role_of, upwards

_SETTLING = timedelta(days=180)  # packages take about this long to have builds for a new series
_MOST_BYTES = 1 << 20
_TESTS = re.compile(r"(?<!la)(?<!at)test|\b(tox|nox|jest|mocha|coverage|spec|ava|tap|make (ci|check))\b", re.IGNORECASE)


class RuntimeFacts:
    """What a repository's files say of one project's runtime. A file that cannot be parsed says nothing."""

    def __init__(self, files: Files, inventory: Inventory, prefix: str = "") -> None:
        """`prefix` leads from the top of `files` to the folder that the inventory's files are named from."""
        self._files, self._inventory, self._prefix = files, inventory, prefix
        self._ecosystem = ecosystem_named(inventory.ecosystem)
        self._profile, self.runtimes = self._ecosystem.load_profile(), self._ecosystem.load_runtimes()
        own = self._profile.project_folder((*inventory.roots, inventory.file)[0])
        self._folder = f"{prefix}{own}".rstrip("/")

    def choose(self, config: RepoConfig, locked_on: date | None) -> Runtime:
        """The first of: the config, version files, the CI's tests, the images, and the lockfile's time."""
        exact = [each for each in self._declared(self.runtimes.name) if re.fullmatch(r"\d+\.\d+\.\d+", each.text)]
        bound = next(iter(self.ranges + exact), None)
        runtimes, allowed = self.runtimes, bound.text if bound else ""
        if configured := self._configured(config):
            return Runtime(runtimes.name, configured, manager=self._manager(), file=self._prefix + REPO_CONFIG)
        for named in ([*self._in_version_files()][:1], self._pinned()[:1], self._in_ci, self._in_images()):
            usable = {
                series: each
                for each in reversed(named)
                if (series := runtimes.series_of(each.text))
                and numbers(series) >= numbers(runtimes.oldest)
                and runtimes.allows(allowed, series)
            }
            if usable:
                first, *others = sorted(usable, key=lambda s: (s not in runtimes.released, newest_first(s)))
                _, file, line = usable[first]
                return Runtime(runtimes.name, first, tuple(others), allowed, self._manager(), file=file, line=line)
        first, *others = self._of_its_time(locked_on or date.max, allowed)
        if runtimes.takes_latest and (suited := [s for s in runtimes.released if runtimes.allows(allowed, s)]):
            (first, *others), locked_on = suited[::-1], None
        file, at = (bound.file, bound.line) if bound else (self._prefix + self._inventory.file, None)
        return Runtime(
            runtimes.name, first, tuple(others), allowed, self._manager(), True, locked_on, file=file, line=at
        )

    def in_use(self) -> tuple[NamedRuntime, ...]:
        """Each series that the project's version files, tests in CI and images name, the oldest first."""
        runtimes, images = self.runtimes, self._in_images()
        exact = [each for each in self._declared(runtimes.name) if _is_version(each.text)]
        dockerfiles = self._read({each.file for each in images})
        only_production = {path for path, each in dockerfiles.items() if not re.search(runtimes.image_tools, each.text)}
        allowed = self.ranges[0].text if self.ranges else ""
        found = [
            NamedRuntime(series, each.file not in only_production, file=each.file, line=each.line)
            for each in dict.fromkeys([*self._in_version_files(), *exact, *self._in_ci, *images])
            if (series := runtimes.series_of(each.text)) and runtimes.allows(allowed, series)
        ]
        return tuple(sorted(found, key=lambda runtime: numbers(runtime.version)))

    def declared(self) -> tuple[NamedRuntime, ...]:
        ranges = (each for each in self.ranges if self.runtimes.scheme.is_range(each.text))
        return tuple(NamedRuntime(each.text, file=each.file, line=each.line) for each in ranges)

    @cached_property
    def ranges(self) -> list[Named]:
        """The ranges of the runtime that the project's manifests declare."""
        return [each for each in self._declared(self.runtimes.name) if not _is_version(each.text)]

    def _pinned(self) -> list[Named]:
        """The single versions that the manifests name, and the one that the lockfile says it was made with."""
        found = [each for each in self._declared(self.runtimes.name) if _is_version(each.text)]
        path = self._prefix + self._inventory.file
        if self.runtimes.lock_header and (data := self._read([path]).get(path)):
            header = data.raw[:2000].decode(errors="replace")
            made_with = re.finditer(self.runtimes.lock_header, header)
            found += [Named(match[1], path, header.count("\n", 0, match.start(1)) + 1) for match in made_with]
        return found

    def _configured(self, config: RepoConfig) -> str | None:
        tables, known = config.commands_for(self._inventory.file), [each.load_runtimes().name for each in ECOSYSTEMS]
        if unknown := [name for table in tables for name in table.runtime if name not in known]:
            raise BadInput(f"{REPO_CONFIG}: runtime.{unknown[0]} is not a runtime; write {' or '.join(known)}")
        asked = (table.runtime.get(self.runtimes.name) for table in tables)
        if (text := next(filter(None, asked), None)) is None:
            return None
        if isinstance(text, float):  # TOML reads 3.10 as 3.1
            raise BadInput(f"{REPO_CONFIG}: runtime.{self.runtimes.name} is a fraction; put the version in quotes")
        series = self.runtimes.series_of(str(text))
        if series is None or numbers(series) < numbers(self.runtimes.oldest):
            raise BadInput(
                f"{REPO_CONFIG}: runtime.{self.runtimes.name} = {text!r} is not a version that tests can run on; "
                f'write one from {self.runtimes.oldest} on, such as "{list(self.runtimes.released)[-2]}"'
            )
        return series

    def _of_its_time(self, day: date, allowed: str) -> list[str]:
        """The series that were in use on a day, the newest first, or else the nearest that the range allows."""
        runtimes = self.runtimes
        out = [series for series, released in runtimes.released.items() if released + _SETTLING <= day]
        later = [series for series in runtimes.released if series not in out]
        nearest_first = [*out[::-1], *later]
        declared = [series for series in nearest_first if runtimes.allows(allowed, series)]
        needs = [p.engines for p in self._inventory.packages.values() if p.engines and not p.optional]
        complaints = {series: sum(not runtimes.allows(spec, series) for spec in set(needs)) for series in declared}
        fewest = [series for series in declared if complaints[series] == min(complaints.values())]
        lowest = runtimes.series_of(runtimes.scheme.lowest(allowed))  # the range may allow no series of the table
        current = [series for series in fewest if series in out[-runtimes.in_use_at_once :]]
        return current or fewest[:1] or [lowest or nearest_first[0]]

    def _manager(self) -> Runtime | None:
        if self._inventory.manager != self.runtimes.manager:
            return None
        ranges = [each for each in self._declared(self.runtimes.manager) if self.runtimes.scheme.is_range(each.text)]
        named = min(ranges, key=lambda each: not _is_version(each.text), default=None)
        return Runtime(self.runtimes.manager, named.text, file=named.file, line=named.line) if named else None

    def _declared(self, tool: str) -> list[Named]:
        return [named for name, named in self._engines if name == tool and named.text.strip()]

    @cached_property
    def _engines(self) -> list[tuple[str, Named]]:
        found = []
        for path, source in self._read(inside(self._folder, name) for name in self.runtimes.manifests).items():
            with suppress(BadInput):
                engines = self._profile.read_manifest(path, source.file).engines
                found += [(engine.name, Named(engine.command[:200], path, engine.line)) for engine in engines]
        return found

    def _in_version_files(self) -> Iterator[Named]:
        """Those of the nearest folder that has any."""
        for folder in upwards(self._folder):
            found: list[Named] = []
            for path, source in self._read(inside(folder, name) for name in toolchain.VERSION_FILES).items():
                with suppress(BadInput):
                    tools = (tool for tool in toolchain.pins(path, source) if tool.name == self.runtimes.name)
                    found += [Named(tool.version or "", path, tool.line or 1) for tool in tools]
            if found:
                yield from found
                return

    @cached_property
    def _in_ci(self) -> list[Named]:
        """The versions of the jobs that test. In a subfolder's project, the files that mention it outrank the rest."""
        found: dict[bool, list[Named]] = {True: [], False: []}
        for path, source in self._read(filter(ci.is_pipeline, sorted(self._files.paths))).items():
            with suppress(BadInput):
                for job in ci.jobs_in(path, source):
                    tests = _TESTS.search(" ".join([job.name, *(command.text for command in job.commands)]))
                    for name, _, version in (runtime.partition(" ") for runtime in job.runtimes):
                        if tests and name == self.runtimes.name:
                            line = _line_of(version, source.text, job.line)
                            found[self._folder in source.text].append(Named(version, path, line))
        for is_mentioned, named in self._in_resolved_jobs():
            if all(each.text != named.text for each in found[is_mentioned]):
                found[is_mentioned].append(named)
        return found[True] or found[False]

    def _in_resolved_jobs(self) -> Iterator[tuple[bool, Named]]:
        """The versions that show only once variables, parameters and includes are filled in.

        Each comes with whether its job's files mention the project's folder.
        """
        for _, path, read_jobs in pipelines(self._files):
            with suppress(BadInput):  # the choice of a job warns of it
                jobs = [(job, versions) for job in read_jobs(self._files, path) if (versions := self._versions(job))]
                for job, versions in jobs:
                    # Whatever its commands are called, a job that runs on several versions is there to check them.
                    is_matrix = any(other.name == job.name and theirs != versions for other, theirs in jobs)
                    words = [job.name, *(f"{step.name} {step.text}" for step in job.steps)]
                    if is_matrix or _TESTS.search(" ".join(words)):
                        sources = self._read([path, job.file])
                        is_mentioned = any(self._folder in source.text for source in sources.values())
                        for version in versions:
                            file = next((name for name, each in sources.items() if version in each.text), job.file)
                            text = sources[file].text if file in sources else ""
                            start = job.line if file == job.file else None
                            yield is_mentioned, Named(version, file, _line_of(version, text, start or 1))

    def _versions(self, job: Job) -> list[str]:
        pairs = (runtime.partition(" ") for runtime in job.runtimes)
        given = [version for name, _, version in pairs if name == self.runtimes.name]
        switch = rf"(?m)^[^#\n]*\b(?:{self.runtimes.switches})(?: +-\S+)* +[\"']?v?(?P<version>\d+(?:\.\d+)*)"
        return given + [match["version"] for step in job.steps for match in re.finditer(switch, step.text)]

    def _in_images(self) -> list[Named]:
        """The base images of the project's Dockerfiles. One in a folder above counts if it mentions the project's."""
        projects = {folder_of(p) for p in self._files.paths if p.rpartition("/")[2] in self._ecosystem.project_files}
        projects |= {self._folder, ""}
        paths = sorted(p for p in self._files.paths if "ockerfile" in p or "ontainerfile" in p)
        found: list[Named] = []
        for path, source in self._read(p for p in paths if language_of(p) == "Dockerfile").items():
            owner = next(folder for folder in upwards(folder_of(path)) if folder in projects)
            if ".devcontainer" in path or role_of(path.removeprefix(f"{owner}/")) != "source":
                continue
            with suppress(BadInput):
                if owner == self._folder or (owner in upwards(self._folder) and self._folder in source.text):
                    bases = (stage for stage in stages(path, source) if stage.parent is None and stage.tag)
                    names = (self.runtimes.name, *self.runtimes.images)
                    own = (stage for stage in bases if stage.image.rpartition("/")[2] in names)
                    found += [Named(stage.tag or "", path, stage.line) for stage in own]
        return found

    def _read(self, paths: Iterable[str]) -> dict[str, SourceText]:
        present = [path for path in paths if path in self._files.paths]
        found = self._files.read_many(present, _MOST_BYTES) if present else {}
        return {path: SourceText(found[path], language_of(path)) for path in present if path in found}


def wanted(runtime: Runtime | None, at_least: str | None = None) -> Wanted:
    """A choice in the form that an ecosystem takes. `at_least` is a series that outranks it."""
    if at_least:
        return Wanted((at_least,), f">={at_least}")
    if runtime is None:
        return Wanted()
    manager = runtime.manager.version if runtime.manager else ""
    return Wanted((runtime.version, *runtime.others), runtime.allowed, manager)


def running_on(version: str, environment: Environment) -> Environment:
    """The environment, with the release that was found for its runtime."""
    return replace(environment, runtime=environment.runtime and replace(environment.runtime, used=version))


def _is_version(text: str) -> bool:
    return bool(re.fullmatch(r"v?\d+(\.\d+)*", text.strip()))


def _line_of(version: str, text: str, start: int) -> int:
    """The first line from `start` on that has a version, or else the first before it."""
    pattern = re.compile(rf"(?<![\w.@]){re.escape(version)}(?!\w|\.\d)")
    lines = [number for number, line in enumerate(text.split("\n"), 1) if pattern.search(line.partition("#")[0])]
    return min(lines, key=lambda number: (number < start, number), default=start)
