"""Reads the POMs of one build from the repository: the top one, its modules, and the parents beside them."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from codegenie.ecosystems import documents
from codegenie.ecosystems.maven import pom, versions
from codegenie.ecosystems.maven.activation import Invocation, split_arguments
from codegenie.ecosystems.maven.effective import Model, Models, Values, pom_path
from codegenie.ecosystems.maven.pom import Pom, Profile
from codegenie.repo.files import Files, Unchecked
from codegenie.repo.paths import folder_of, inside, upwards

CONFIG = ".mvn/maven.config"


class Poms:
    """The repository's POMs, each parsed once."""

    def __init__(self, files: Files) -> None:
        self.files, self._parsed = files, dict[str, Pom | None]()

    def get(self, path: str) -> Pom | None:
        """Raises Unreadable."""
        if path not in self._parsed:
            file = documents.text(self.files, path) if path in self.files.paths else None
            with documents.blaming(path):
                self._parsed[path] = pom.read(file, is_local=True) if file else None
        return self._parsed[path]

    def modules_of(self, found: Pom) -> Iterator[str]:
        """Those of every profile, since a build may turn any of them on."""
        values = Values(found.body.properties)
        for part in (found.body, *found.profiles):
            yield from (pom_path(found.file, values.fill(module)) for module in part.modules)

    @cached_property
    def _folders(self) -> set[str]:
        return {above for folder in set(map(folder_of, self.files.paths)) for above in upwards(folder)}

    def exists(self, folder: str, written: str) -> bool:
        path = posixpath.normpath(posixpath.join(folder, re.sub(r"^\$\{(project\.)?basedir\}", ".", written)))
        return path in self.files.paths or path in self._folders


@dataclass
class Reactor:
    poms: Poms
    file: str
    modules: dict[str, Pom] = field(default_factory=dict)  # by file, the top one first
    problems: list[Unchecked] = field(default_factory=list)

    @classmethod
    def read(cls, poms: Poms, file: str) -> "Reactor":
        reactor, queue = cls(poms, file), {file: file}
        for path in (pending := [file]):
            with documents.noting(reactor.problems):
                if (found := poms.get(path)) is None:
                    cause = f"its module {path} does not exist" if path != file else "it has been deleted"
                    reactor.problems.append(Unchecked(queue[path], None, cause))
                    continue
                reactor.modules[path] = found
                new = dict.fromkeys((each for each in poms.modules_of(found) if each not in queue), path)
                queue |= new
                pending += new
        return reactor

    def invocation(self, base: Invocation) -> Invocation:
        """With the options in the nearest `.mvn` folder. Raises Unreadable."""
        paths = (inside(folder, CONFIG) for folder in upwards(folder_of(self.file)))
        path = next((path for path in paths if path in self.poms.files.paths), None)
        config = documents.text(self.poms.files, path) if path else None
        given = Invocation().given(split_arguments(config.readable) if config else [])
        return Invocation(base.jdk, {**given.defined, **base.defined}, given.chosen | base.chosen)

    def repositories(self) -> list[tuple[str, str]]:
        found = {each.file: each for module in self.modules.values() for each in self.lineage(module)}.values()
        return [
            (id, Values(each.body.properties).fill(url))
            for each in found
            for part in (each.body, *each.profiles)
            for id, url in part.repositories
        ]

    def models(self, models: Models, properties: Mapping[str, str]) -> dict[str, Model]:
        """The model of each module, by file. `properties` are those of the user's settings."""
        found, invocation = {}, models.invocation.defining(properties)
        for path, module in self.modules.items():
            lineage = self.lineage(module)
            parts = [part for each in reversed(lineage) for part in self._parts(each, path, invocation)]
            found[path] = models.build(lineage, parts, invocation.defined)
        models.reactor = {model.pin: model for model in found.values()}
        return found

    def _parts(self, found: Pom, module: str, invocation: Invocation) -> list[Profile]:
        active = invocation.active(found.profiles, lambda path: self.poms.exists(folder_of(module), path))
        return [found.body, *active]

    def lineage(self, module: Pom) -> list[Pom]:
        """A module, and those of its parents that are in the repository."""
        found = [module]
        while (parent := self._parent(found[-1])) and parent not in found:
            found.append(parent)
        return found

    def _parent(self, child: Pom) -> Pom | None:
        if (wanted := child.parent) is None:
            return None
        beside = None
        with documents.noting(self.problems):
            beside = self.poms.get(pom_path(child.file, child.parent_path)) if child.parent_path else None
        for each in filter(None, (beside, *self.modules.values())):
            if (each.group, each.artifact) == (wanted.group, wanted.artifact):
                version = Values(each.body.properties).fill(each.version)
                if wanted.version in (each.version, "") or "${" in version or versions.accepts(wanted.version, version):
                    return each
        return None
