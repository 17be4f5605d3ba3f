"""Takes examples from commits that upgrade a package and adapt the code."""

import posixpath
import sys
from collections.abc import Callable, Iterator, Mapping

from codegenie.ecosystems.discover import discover
from codegenie.ecosystems.javascript.manifests import MANIFEST, table
from codegenie.ecosystems.javascript.runner import parse_manifest
from codegenie.ecosystems.python.modules import distributions_of
from codegenie.ecosystems.supported import ecosystem_named
from codegenie.errors import BadInput
from codegenie.eval import history
from codegenie.learn.induce import Induced, induce
from codegenie.recipes.apply import files_using
from codegenie.recipes.example import Example, before_and_after
from codegenie.recipes.resolve import ParsedProject
from codegenie.recipes.syntax import language_of
from codegenie.repair import editable, upgrades
from codegenie.repair.upgrades import Upgrade
from codegenie.repo.files import Commit
from codegenie.repo.repository import Repo
from codegenie.sandbox.host import git, try_git
from codegenie.secrets.redact import redact, short
from codegenie.text import textfile

# A commit that changes more is about something else.
_MOST_MINED_FILES = 100
_MOST_WITHOUT_A_RECIPE = 3


def from_commit(repo: Repo, name: str, origin: str | None = None) -> list[tuple[Example, Induced]]:
    """Raises if it teaches nothing. A merge stands for its whole branch."""
    named = try_git(repo.top, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
    if not named.ok or named.text.startswith("^"):
        raise BadInput(f"{repo.top} has no commit {short(name, 80)!r}; give a hash or a name that `git log` shows")
    commit, where = named.text, f"the commit {named.text[:10]} of {repo.folder}"
    if not (parent := try_git(repo.top, "rev-parse", "--verify", "--quiet", f"{commit}^")).ok:
        raise BadInput(
            f"{where} has no parent here; give a later one, or deepen the clone with `git fetch --unshallow`"
        )
    step = _step(Repo(repo.top, repo.prefix, commit), parent.text, origin)
    if not (upgraded := list(step.upgrades())):
        raise BadInput(f"{where} upgrades no package in a lockfile or package.json; give the commit that does")
    found = [(example, induce(example)) for project in upgraded for example in step.examples(*project)]
    if not found:
        names = short(", ".join(upgrade.name for *_, listed in upgraded for upgrade in listed))
        raise BadInput(
            f"{where} changes no source file that uses {names}; tests, scripts and configuration do not count. "
            "Give one commit, or a merge, that both upgrades and adapts the code"
        )
    return _best(found)


def _best(found: list[tuple[Example, Induced]]) -> list[tuple[Example, Induced]]:
    return [pair for pair in found if pair[1].recipe] or found[:_MOST_WITHOUT_A_RECIPE]


def from_range(repo: Repo, start: str, origin: str) -> list[Example]:
    """From all that lies between `start` and the repository's commit."""
    step = _step(repo, start, origin)
    found = [(example, induce(example)) for project in step.upgrades() for example in step.examples(*project)]
    return [example for example, _ in _best(found)]


def _step(repo: Repo, parent: str, origin: str | None) -> "_Step":
    form = ("-r", "-z", "--name-only", "--relative", "--no-renames")
    return _Step(repo, parent, git(repo.folder, "diff-tree", *form, parent, repo.commit).records, origin)


def mine(repo: Repo, limit: int, say: Callable[[str], None]) -> Iterator[tuple[Example, Induced]]:
    """From the newest `limit` commits that change both a lockfile and code, those that give a recipe."""
    both = (s for s in history.steps(repo) if len(s.paths) <= _MOST_MINED_FILES and any(map(language_of, s.paths)))
    for _, each in zip(range(limit), both, strict=False):
        step = _Step(Repo(repo.top, repo.prefix, each.commit), each.parent, each.paths, None)
        for example in (example for project in step.upgrades() for example in step.examples(*project)):
            say(f"Reading {example.title} in {each.commit[:10]}")
            if (induced := induce(example)).recipe:
                yield example, induced


class _Step:
    def __init__(self, repo: Repo, parent: str, paths: list[str], origin: str | None) -> None:
        self._repo, self._paths = repo, paths
        self._origin = redact(origin or f"{repo.folder.name} at {repo.commit[:10]}")
        self._before, self._after = Commit(repo.folder, parent), Commit(repo.folder, repo.commit)

    def upgrades(self) -> Iterator[tuple[str, bool, set[str], list[Upgrade]]]:
        """For each project: its folder, whether it is Python's, all its packages, and those that were upgraded."""
        before, after = ({i.file: i for i in discover(files, ())[0]} for files in (self._before, self._after))
        seen = set()
        for file in sorted(before.keys() & after.keys()):
            if found := upgrades.between(before[file], after[file]):
                seen |= {upgrade.name for upgrade in found}
                python = before[file].ecosystem == "PyPI"
                yield upgrades.folder_of(before[file]), python, set(before[file].versions), found
        for path in self._paths:
            is_manifest = posixpath.basename(path) == MANIFEST
            if (
                found := [upgrade for upgrade in self._declared(path) if upgrade.name not in seen]
                if is_manifest
                else []
            ):
                yield posixpath.dirname(path), False, set(), found

    def _declared(self, path: str) -> Iterator[Upgrade]:
        """For a project that keeps no lockfile."""
        scheme, ranges = ecosystem_named("npm").scheme, []
        for files in (self._before, self._after):
            manifest = parse_manifest(files.read_many([path], textfile.MAX_BYTES).get(path))
            ranges.append({**table(manifest, "devDependencies"), **table(manifest, "dependencies")})
        for name in sorted(ranges[0].keys() & ranges[1].keys()):
            old, new = (scheme.lowest(listed[name]) for listed in ranges)
            if scheme.parse(old) and scheme.parse(new) and scheme.key(old) < scheme.key(new):
                yield Upgrade(name, old, new)

    def examples(self, folder: str, python: bool, packages: set[str], upgraded: list[Upgrade]) -> Iterator[Example]:
        paths = [
            path for path in self._before.paths if path.endswith(".py") == python and editable.allowed(path, folder)
        ]
        if not (touched := set(paths) & set(self._paths)):
            return
        texts = {path: file.text for path, file in editable.read(self._before, paths).items()}
        edited = {path: file.text for path, file in editable.read(self._after, touched & texts.keys()).items()}
        modules = _modules(texts, packages, upgraded) if python else {u.name: {u.name} for u in upgraded}
        for name, old, new in upgraded:
            related = files_using(texts, modules[name], python)
            if changed := {path: edited[path] for path in related if edited.get(path, texts[path]) != texts[path]}:
                before, after = before_and_after(texts, changed, related)
                yield Example(
                    ecosystem="PyPI" if python else "npm",
                    package=name,
                    old=old,
                    new=new,
                    modules=tuple(sorted(modules[name])),
                    made_by="person",
                    origin=self._origin,
                    project=self._repo.identity(folder),
                    before=before,
                    after=after,
                )


def _modules(texts: Mapping[str, str], packages: set[str], upgraded: list[Upgrade]) -> dict[str, set[str]]:
    """A module does not say which distribution it is from. One that no name accounts for may be from any that has none.

    This is only the builder's guess: a recipe is applied only where its package is seen to provide its modules.
    """
    sources = map(ParsedProject(texts).source, texts)
    named = {n.symbol.module for s in sources for each in s.scopes.statements for n in each.names if not s.is_own(n)}
    known = {package.replace("-", ""): package for package in packages}
    owners = {
        module: next(filter(None, (known.get(name.replace("-", "")) for name in distributions_of(module))), None)
        for module in named
        if module.partition(".")[0] not in sys.stdlib_module_names
    }

    def of(package: str | None) -> set[str]:
        return {module.partition(".")[0] for module, owner in owners.items() if owner == package}

    return {upgrade.name: of(upgrade.name) or of(None) for upgrade in upgraded}
