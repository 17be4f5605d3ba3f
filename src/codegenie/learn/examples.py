"""Takes examples from commits that upgrade a package and adapt the code."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, partial
from itertools import chain, product
from typing import NamedTuple

from codegenie.ecosystems.contract import Ecosystem
from codegenie.ecosystems.discover import discover
from codegenie.ecosystems.supported import ECOSYSTEMS, ecosystem_named
from codegenie.errors import BadInput
from codegenie.eval import history
from codegenie.learn.induce import Induced, induce
from codegenie.recipes.apply import files_using
from codegenie.recipes.example import Example, before_and_after
from codegenie.recipes.languages import grammar_of, language_for
from codegenie.recipes.resolve import ParsedProject
from codegenie.repair import editable, upgrades
from codegenie.repair.helpers import read_texts
from codegenie.repair.upgrades import Upgrade
from codegenie.repo.files import Commit
from codegenie.repo.paths import role_of
from codegenie.repo.repository import Repo
from codegenie.sandbox.host import git, try_git
from codegenie.secrets.redact import redact, short
from codegenie.text import textfile

# A commit that changes more is about something else.
_MOST_MINED_FILES = 100
_MOST_WITHOUT_A_RECIPE = 3

_Reader = Callable[[Commit, Iterable[str]], Mapping[str, textfile.TextFile]]


def from_commit(repo: Repo, name: str, origin: str | None = None) -> list[tuple[Example, Induced]]:
    """The examples in one commit. A merge stands for its whole branch. Raises BadInput if there is none."""
    named = try_git(repo.top, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
    if not named.ok or named.text.startswith("^"):
        raise BadInput(f"{repo.top} has no commit {short(name, 80)!r}; give a hash or a name that `git log` shows")
    commit, where = named.text, f"the commit {named.text[:10]} of {repo.folder}"
    if not (parent := try_git(repo.top, "rev-parse", "--verify", "--quiet", f"{commit}^")).ok:
        raise BadInput(
            f"{where} has no parent here; give a later one, or deepen the clone with `git fetch --unshallow`"
        )
    step = _Step(Repo(repo.top, repo.prefix, commit), parent.text, origin)
    if not step.projects:
        manifests = [name for ecosystem in ECOSYSTEMS if ecosystem.declared_ranges for name in ecosystem.manifests]
        raise BadInput(
            f"{where} upgrades no package in a lockfile or {' or '.join(manifests)}; give the commit that does"
        )
    if not (found := _best(step)):
        names = short(", ".join(upgrade.name for project in step.projects for upgrade in project.upgrades))
        raise BadInput(
            f"{where} changes no source file that uses {names}; tests, scripts and configuration do not count. "
            "Give one commit, or a merge, that both upgrades and adapts the code"
        )
    return found


def _best(step: "_Step") -> list[tuple[Example, Induced]]:
    """The examples that give a recipe, or else the first few."""
    found = [(example, induce(example)) for example in step.examples()]
    return [pair for pair in found if pair[1].recipe] or found[:_MOST_WITHOUT_A_RECIPE]


def from_range(repo: Repo, start: str, origin: str) -> list[Example]:
    """The examples in all that changed between `start` and the repository's commit."""
    return [example for example, _ in _best(_Step(repo, start, origin))]


def mine(repo: Repo, limit: int, say: Callable[[str], None]) -> Iterator[tuple[Example, Induced]]:
    """The examples that give a recipe, in the newest `limit` commits that change both a lockfile and code."""
    both = (s for s in history.steps(repo) if len(s.paths) <= _MOST_MINED_FILES and any(map(grammar_of, s.paths)))
    for _, each in zip(range(limit), both, strict=False):
        step = _Step(Repo(repo.top, repo.prefix, each.commit), each.parent, None, each.paths)
        for example in step.examples():
            say(f"Reading {example.title} in {each.commit[:10]}")
            if (induced := induce(example)).recipe:
                yield example, induced


class _UpgradedProject(NamedTuple):
    ecosystem: Ecosystem
    folder: str
    locked: set[str]  # the names of all its packages
    upgrades: list[Upgrade]


class _Step:
    """What changed between two commits."""

    def __init__(self, repo: Repo, parent: str, origin: str | None, paths: list[str] | None = None) -> None:
        form = ("-r", "-z", "--name-only", "--relative", "--no-renames")
        self._repo, self._paths = repo, paths or git(repo.folder, "diff-tree", *form, parent, repo.commit).records
        self._origin = redact(origin or f"{repo.folder.name} at {repo.commit[:10]}")
        self._before, self._after = Commit(repo.folder, parent), Commit(repo.folder, repo.commit)
        self.projects = list(self._projects())

    def _projects(self) -> Iterator[_UpgradedProject]:
        before, after = ({i.file: i for i in discover(files, ())[0]} for files in (self._before, self._after))
        seen = set()
        for file in sorted(before.keys() & after.keys()):
            if found := upgrades.between(old := before[file], after[file]):
                seen |= {upgrade.name for upgrade in found}
                ecosystem = ecosystem_named(old.ecosystem)
                yield _UpgradedProject(ecosystem, upgrades.folder_of(old), set(old.versions), found)
        for path, ecosystem in product(self._paths, ECOSYSTEMS):
            if found := [upgrade for upgrade in self._declared(ecosystem, path) if upgrade.name not in seen]:
                yield _UpgradedProject(ecosystem, posixpath.dirname(path), set(), found)

    def _declared(self, ecosystem: Ecosystem, path: str) -> Iterator[Upgrade]:
        """The upgrades that a manifest shows, for a project that keeps no lockfile."""
        if not (ecosystem.declared_ranges and posixpath.basename(path) in ecosystem.manifests):
            return
        scheme, sides = ecosystem.scheme, (self._before, self._after)
        before, after = (ecosystem.declared_ranges(s.read_many([path], textfile.MAX_BYTES).get(path)) for s in sides)
        for name in sorted(before.keys() & after.keys()):
            old, new = scheme.lowest(before[name]), scheme.lowest(after[name])
            if scheme.parse(old) and scheme.parse(new) and scheme.key(old) < scheme.key(new):
                yield Upgrade(name, old, new)

    def examples(self) -> Iterator[Example]:
        return chain.from_iterable(map(self._examples_of, self.projects))

    def _examples_of(self, project: _UpgradedProject) -> Iterator[Example]:
        """A tool's plugin, or a library for tests, has only source that a repair may not edit. That still teaches."""
        source, folder = project.ecosystem.load_layout().SOURCE, project.folder
        paths = [path for path in self._before.paths if re.search(source, path) and grammar_of(path)]
        free = [path for path in paths if editable.allowed(path, folder)]
        if found := list(self._examples_in(project, free, editable.read)):
            return iter(found)
        return self._examples_in(project, [path for path in paths if _is_library(path, folder)], read_texts)

    def _examples_in(self, project: _UpgradedProject, paths: list[str], read: _Reader) -> Iterator[Example]:
        ecosystem, folder, locked, upgraded = project
        if not (touched := set(paths) & set(self._paths)):
            return
        texts = {path: file.text for path, file in read(self._before, paths).items()}
        edited = {path: file.text for path, file in read(self._after, touched & texts.keys()).items()}
        imported = cache(partial(_imported_modules, texts))
        for name, old, new in upgraded:
            # A guess will do: a recipe is applied only where its package is seen to provide its modules.
            modules = ecosystem.load_profile().names.guess_modules(name, locked, imported)
            related = files_using(texts, modules, language_for(ecosystem.name))
            if changed := {path: edited[path] for path in related if edited.get(path, texts[path]) != texts[path]}:
                before, after = before_and_after(texts, changed, related)
                yield Example(
                    ecosystem=ecosystem.name,
                    package=name,
                    old=old,
                    new=new,
                    modules=tuple(sorted(modules)),
                    made_by="person",
                    origin=self._origin,
                    project=self._repo.identity(folder),
                    before=before,
                    after=after,
                )


def _is_library(path: str, folder: str) -> bool:
    inner = posixpath.relpath(path, folder or ".")
    return inner.startswith(("lib/", "src/")) and role_of(inner) == "source"


def _imported_modules(texts: Mapping[str, str]) -> set[str]:
    sources = map(ParsedProject(texts).source, texts)
    return {n.symbol.module for s in sources for each in s.scopes.statements for n in each.names if not s.is_own(n)}
