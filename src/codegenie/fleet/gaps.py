"""What is not known of a repository, and which questions each gap may hide the answer to."""

import posixpath
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from codegenie.ecosystems.supported import ECOSYSTEMS
from codegenie.fleet.packages import StoredRepo
from codegenie.repo.files import Unchecked
from codegenie.scan.render import unchecked_lines

# By OSV's name for the ecosystem, the names and endings of files that can list packages of no other.
_NOT_READ = {
    "Go": ("Gopkg.lock", "glide.lock"),
    "Maven": ("build.sbt", "ivy.xml", "project.clj", "deps.edn"),
    "RubyGems": ("Gemfile", "Gemfile.lock", "gems.locked"),
    "Packagist": ("composer.json", "composer.lock"),
    "NuGet": (
        "packages.lock.json", "packages.config", "paket.lock", "paket.dependencies", ".csproj", ".fsproj", ".vbproj",
    ),
    "Hex": ("mix.exs", "mix.lock", "rebar.config", "rebar.lock"),
    "Pub": ("pubspec.yaml", "pubspec.lock"),
    "SwiftURL": ("Package.swift", "Package.resolved"),
    "CRAN": ("renv.lock",),
    "Hackage": ("stack.yaml", "stack.yaml.lock", "cabal.project.freeze"),
}  # fmt: skip
_BY_NAME = {name: ecosystem for ecosystem, names in _NOT_READ.items() for name in names}


class Gap(NamedTuple):
    reason: str
    ecosystem: str | None = None  # None if it may hide a package of any

    def concerns(self, ecosystems: Collection[str] | None) -> bool:
        """`ecosystems` is None for a question that may be about any."""
        return self.ecosystem is None or ecosystems is None or self.ecosystem in ecosystems


def gaps_of(repo: StoredRepo) -> Iterator[Gap]:
    yield from (Gap(reason) for reason in (repo.failure, repo.side_branch) if reason)
    if repo.facts:
        yield from unchecked_gaps(repo.facts.unchecked, repo.facts.files)


def unchecked_gaps(entries: Iterable[Unchecked], known: Mapping[str, str]) -> Iterator[Gap]:
    """A package that could not be checked hides whatever it brings in. `known` has the ecosystems of some files."""
    for entry in entries:
        yield Gap(next(unchecked_lines([entry])), known.get(entry.file) or _ecosystem_of(entry.file))


def not_locked(package: str) -> str:
    return f"no file locks {package}, so an install that is in use may have any version that it allows"


def _ecosystem_of(file: str) -> str | None:
    name = posixpath.basename(file)
    for ecosystem in ECOSYSTEMS:
        if name in ecosystem.manifests or any(manager.claims(file) for manager in ecosystem.managers):
            return ecosystem.name
    return _BY_NAME.get(name) or _BY_NAME.get(posixpath.splitext(name)[1])
