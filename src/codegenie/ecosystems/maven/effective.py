"""Builds a POM's effective model as Maven does: profiles, parents, properties, imported BOMs, then management."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from codegenie.ecosystems.maven import versions
from codegenie.ecosystems.maven.activation import Invocation
from codegenie.ecosystems.maven.pom import LEVELS, Dependency, Place, Pom, Profile, java_range
from codegenie.ecosystems.maven.repository import Repository
from codegenie.ecosystems.model import Pin, Refused

NOT_ASKED = "is read only by `scan` and `fix`, and never for a test's fixture"
REFERENCE = re.compile(r"\$\{([^{}]+)\}")
_LONGEST_VALUE = 1000
_MOST_LEVELS = 40


class Need(NamedTuple):
    """A dependency or a managed one with its properties filled in, and where its version comes from."""

    dependency: Dependency
    written: Dependency  # the entry that has the version; for one from a BOM, the entry that imports the BOM
    bom: Pin | None = None  # the BOM that it was imported from


class Values:
    """The properties of one model."""

    def __init__(self, values: Mapping[str, str]) -> None:
        self._values, self._filled = values, dict[str, str]()

    def fill(self, text: str, depth: int = 0) -> str:
        """A reference that is unknown, circular or too long stays as it is."""
        if "${" not in text:
            return text

        def value(found: re.Match[str]) -> str:
            if (name := found[1]) in self._values and name not in self._filled and depth < _MOST_LEVELS:
                filled = self.fill(self._values[name], depth + 1)
                self._filled.setdefault(name, filled if len(filled) <= _LONGEST_VALUE else found[0])
            return self._filled.get(name, found[0])

        return REFERENCE.sub(value, text[: 10 * _LONGEST_VALUE]).strip()

    def filled(self, raw: Dependency) -> Dependency:
        texts = (raw.group, raw.artifact, raw.version, raw.type, raw.classifier, raw.scope, raw.optional)
        if not raw.exclusions and "${" not in "".join(texts):
            return raw
        group, artifact, version, type, classifier, scope, optional = map(self.fill, texts)
        exclusions = tuple((self.fill(a), self.fill(b)) for a, b in raw.exclusions)
        return Dependency(group, artifact, version, type, classifier, scope, optional, exclusions, raw.place)


@dataclass(eq=False)
class Model:
    models: "Models"
    lineage: Sequence[Pom]  # itself, and then its parents
    parts: Sequence[Profile]  # the bodies and active profiles of those, the weakest first
    overrides: Mapping[str, str]  # the properties that come from outside any POM
    problems: list[str] = field(default_factory=list)  # the parents and BOMs that could not be read

    @property
    def pom(self) -> Pom:
        return self.lineage[0]

    @cached_property
    def properties(self) -> dict[str, str]:
        return {name: value for part in self.parts for name, value in part.properties.items()}

    @cached_property
    def values(self) -> Values:
        pom = self.pom
        own = {"groupId": pom.group, "artifactId": pom.artifact, "version": pom.version, "packaging": pom.packaging}
        if parent := pom.parent:
            own |= {"parent.groupId": parent.group, "parent.artifactId": parent.artifact}
            own["parent.version"] = parent.version
        prefixed = {f"{prefix}.{name}": value for prefix in ("project", "pom") for name, value in own.items()}
        # `<version>${project.version}</version>` would otherwise hide a property of that name.
        prefixed = {name: value for name, value in prefixed.items() if value != f"${{{name}}}"}
        system = {**self.models.invocation.system, **self.models.invocation.defined}
        return Values(own | system | self.properties | dict(self.overrides) | prefixed)

    @cached_property
    def pin(self) -> Pin:
        return Pin(self.values.fill(f"{self.pom.group}:{self.pom.artifact}"), self.values.fill(self.pom.version))

    @property
    def java(self) -> str | None:
        """The range of Java that it is compiled for, as far as the repository says so."""
        own = [pom.level for pom in self.lineage if pom.file]
        own += [self.properties[name] for name in LEVELS if self.place_of(name)]
        return next(filter(None, (java_range(self.values.fill(level)) for level in own)), None)

    def place_of(self, name: str) -> Place | None:
        """Where the repository defines a property, if that definition is the one in force."""
        part = next((part for part in reversed(self.parts) if name in part.properties), None)
        return part.places.get(name) if part and name not in self.overrides else None

    @cached_property
    def entries(self) -> list[Need]:
        """Its own and its inherited management, with the imports not yet replaced."""
        return self._merged(managed=True)

    @cached_property
    def declared(self) -> list[Need]:
        """Its own and its inherited dependencies, as they are written."""
        return self._merged(managed=False)

    @property
    def imports(self) -> list[Need]:
        return [need for need in self.entries if need.dependency.scope == "import" and need.dependency.type == "pom"]

    @cached_property
    def managed(self) -> dict[str, Need]:
        return self._managed(())

    def _managed(self, importers: tuple[Pin, ...]) -> dict[str, Need]:
        """Its own entries outrank imported ones, and an earlier import a later one."""
        if "managed" in self.__dict__:
            return self.managed
        found = {need.dependency.key: need for need in reversed(self.entries) if need.dependency.scope != "import"}
        self.models.prefetch(Pin(need.dependency.name, need.dependency.version) for need in self.imports)
        for need in self.imports:
            try:
                pin = self.models.settle(need.dependency.name, need.dependency.version)
                if pin in importers or len(importers) > _MOST_LEVELS:
                    raise Refused(f"the BOM {pin} imports itself")
                bom = self.models.of(pin, is_overridden=bool(self.overrides))
            except Refused as refusal:
                self.problems.append(str(refusal))
                continue
            for key, entry in bom._managed((*importers, pin)).items():
                if key not in found:
                    found[key] = entry if bom.pom.file and entry.written.place else Need(entry[0], need.written, pin)
            self.problems += bom.problems
        self.__dict__["managed"] = found
        return found

    @cached_property
    def needs(self) -> list[Need]:
        """Its dependencies, with what management adds to them."""
        found = []
        for need in self.declared:
            own = need.dependency
            if entry := self.managed.get(own.key):
                own = replace(
                    own,
                    version=own.version or entry.dependency.version,
                    scope=own.scope or entry.dependency.scope,
                    exclusions=own.exclusions or entry.dependency.exclusions,
                )
            found.append((need if need.dependency.version or not entry else entry)._replace(dependency=own))
        return found

    def _merged(self, managed: bool) -> list[Need]:
        """A child's entries come before its parent's, and a profile's after those of its own POM."""
        found: dict[str, Dependency] = {}
        active = set(map(id, self.parts))
        for pom in self.lineage:
            own: dict[str, Dependency] = {}
            for part in (pom.body, *(each for each in pom.profiles if id(each) in active)):
                own |= {each.key: each for each in (part.managed if managed else part.dependencies)}
            found |= {key: each for key, each in own.items() if key not in found}
        return [Need(self.values.filled(each), each) for each in found.values()]


class Models:
    """The models of one build. `reactor` has those of the repository's own modules."""

    def __init__(self, repository: Repository | None, invocation: Invocation) -> None:
        self.repository, self.invocation = repository, invocation
        self.reactor: dict[Pin, Model] = {}
        self._remote: dict[tuple[Pin, bool], Model] = {}

    def with_empty_reactor(self, invocation: Invocation | None = None) -> "Models":
        """For another state of the repository's files, or other profiles. What came from elsewhere is shared."""
        other = Models(self.repository, invocation or self.invocation)
        other._remote = self._remote
        return other

    def of(self, pin: Pin, is_overridden: bool = False) -> Model:
        """Raises Refused. A -D outranks the properties of the build's own BOMs, but not those of a dependency."""
        if pin in self.reactor:
            return self.reactor[pin]
        overrides = self.invocation.defined if is_overridden else {}
        if (key := (pin, bool(overrides))) not in self._remote:
            self._remote[key] = self.build([self._fetch(pin)], [], overrides)
        return self._remote[key]

    def build(self, lineage: list[Pom], parts: list[Profile], overrides: Mapping[str, str]) -> Model:
        """Completes a lineage with the parents from elsewhere. `parts` are those of the repository's own POMs."""
        problems = []
        try:
            while parent := lineage[-1].parent:
                if len(lineage) > _MOST_LEVELS:
                    raise Refused(f"the parents of {parent.name} form a circle")
                lineage.append(self._fetch(self.settle(parent.name, parent.version)))
        except Refused as refusal:
            problems.append(str(refusal))
        remote = [pom for pom in reversed(lineage) if not pom.file]
        exists = (lambda path: False) if lineage[0].file else None
        invocation = self.invocation.defining(overrides)
        inherited = [part for pom in remote for part in (pom.body, *invocation.active(pom.profiles, exists))]
        return Model(self, lineage, [*inherited, *parts], overrides, problems)

    def settle(self, name: str, spec: str, bounds: Iterable[str] = ()) -> Pin:
        """The release that a version, a range, LATEST or RELEASE stands for. Raises Refused."""
        if unknown := REFERENCE.search(f"{name}:{spec}"):
            raise Refused(f"{unknown[0]} is not defined; give it a value with -D in .mvn/maven.config or MAVEN_ARGS")
        if not spec:
            raise Refused(f"{name} has no version, and nothing that was read manages one")
        if not is_floating(spec):
            return Pin(name, spec)
        if spec[0] == "[" and "," not in spec:
            return Pin(name, spec.strip("[ ]"))
        ranges = [spec, *bounds] if versions.is_bracketed(spec) else bounds
        listed = [pin.version for pin in self.reactor if pin.name == name]
        if not listed:
            if self.repository is None:
                raise Refused(f"the list of releases of {name} {NOT_ASKED}")
            listed = [each for each in self.repository.listing(name).versions if not each.endswith("-SNAPSHOT")]
        for version in reversed(listed):
            if all(versions.satisfies(version, each) for each in ranges):
                return Pin(name, version)
        raise Refused(f"no release of {name} is in {' and '.join(dict.fromkeys([spec, *bounds]))}")

    def prefetch(self, pins: Iterable[Pin]) -> None:
        """Fetches these POMs and their parents, a generation at a time."""
        wanted = [pin for pin in pins if pin not in self.reactor and (pin, False) not in self._remote]
        for _ in range(_MOST_LEVELS):
            if not (self.repository and (wanted := [pin for pin in wanted if versions.parse(pin.version)])):
                return
            self.repository.prefetch(wanted)
            wanted = list(dict.fromkeys(self._parents(wanted)))

    def _parents(self, pins: Iterable[Pin]) -> Iterator[Pin]:
        for pin in pins:
            with suppress(Refused):  # it is raised again for whoever needs that POM
                if parent := self._fetch(pin).parent:
                    yield Pin(parent.name, parent.version)

    def _fetch(self, pin: Pin) -> Pom:
        if self.repository is None:
            raise Refused(f"the POM of {pin} {NOT_ASKED}")
        return self.repository.pom(pin)


def is_floating(spec: str) -> bool:
    return versions.is_bracketed(spec) or spec in ("LATEST", "RELEASE")


def pom_path(file: str, relative: str) -> str:
    """The POM that a module's or a parent's path leads to."""
    path = posixpath.normpath(posixpath.join(posixpath.dirname(file), relative.replace("\\", "/")))
    return path if path.endswith(".xml") else posixpath.normpath(f"{path}/pom.xml")
