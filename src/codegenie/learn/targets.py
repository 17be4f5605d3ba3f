"""The repositories that candidates are tried on, and a bench's cases as repositories."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from codegenie.agents import trees
from codegenie.ecosystems.discover import discover
from codegenie.ecosystems.supported import subject_of
from codegenie.errors import BadInput
from codegenie.eval import settings
from codegenie.eval.bench import Bench
from codegenie.eval.settings import CaseSettings, Split
from codegenie.learn import examples
from codegenie.recipes.example import Example
from codegenie.recipes.languages import grammar_of
from codegenie.repo.files import Commit
from codegenie.repo.repository import Repo
from codegenie.sandbox.host import WITHOUT_USER_CONFIG, git

# With a fixed author and date, a case is the same commit every time.
_FIXED_AUTHOR = WITHOUT_USER_CONFIG | {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in {"NAME": "codegenie", "EMAIL": "codegenie@localhost", "DATE": "2000-01-01T00:00:00Z"}.items()
}


class Target(msgspec.Struct, frozen=True):
    name: str
    folder: bytes
    commit: str
    advisories: tuple[bytes, ...]
    as_of: str | None = None

    def open(self) -> Repo:
        now = Repo.open(Path(os.fsdecode(self.folder)))
        return Repo(now.top, now.prefix, self.commit)

    def subjects(self) -> set[str]:
        inventories = discover(Commit(Path(os.fsdecode(self.folder)), self.commit), ())[0]
        return {subject_of(inventory.ecosystem, name) for inventory in inventories for name in inventory.versions}


class PassInputs(NamedTuple):
    targets: dict[Target, set[str]]  # each with the packages that it has
    examples: list[Example]
    warnings: list[str]


def gather(repos: Sequence[Path], advisories: Sequence[Path], bench: Bench | None, scratch: Path) -> PassInputs:
    """Of a bench, takes the training cases as examples and the validation cases as targets, and opens no other."""
    own, taught, warnings = tuple(os.fsencode(path.resolve()) for path in advisories), [], []
    targets = [Target(str(repo.folder), os.fsencode(repo.folder), repo.commit, own) for repo in map(Repo.open, repos)]
    for case, given in _cases(bench, "validation") if bench else ():
        repo = _committed(case, scratch)
        folders = [folder for folder in (case / "advisories", case.parents[1] / "advisories") if folder.exists()]
        places = tuple(os.fsencode(folder.resolve()) for folder in folders[:1]) or own
        as_of = given.as_of.isoformat() if given.as_of else None
        targets.append(Target(f"case {case.name}", os.fsencode(repo.folder), repo.commit, places, as_of))
    for case, _ in _cases(bench, "train") if bench else ():
        patch = (case / "expected/reference.patch").resolve()
        if not patch.is_file():
            continue
        try:
            repo = _committed(case, scratch)
            git(repo.top, "apply", "--whitespace=nowarn", str(patch), env=_FIXED_AUTHOR)
            _commit(repo.top)
            if any(map(grammar_of, git(repo.top, "diff-tree", "-r", "-z", "--name-only", "HEAD^", "HEAD").records)):
                taught += [e for e, _ in examples.from_commit(Repo.open(repo.top), "HEAD", f"case {case.name}")]
        except BadInput as error:
            warnings.append(f"The case {case.name} gave no example: {error}")
    return PassInputs({target: target.subjects() for target in targets}, taught, warnings)


def _cases(bench: Bench, split: Split) -> Iterator[tuple[Path, CaseSettings]]:
    for folder in (bench.folder / "cases" / name for name in bench.ids()):
        if (given := settings.load(folder / "case.toml", CaseSettings)).split == split:
            yield folder, given


def _committed(case: Path, scratch: Path) -> Repo:
    (folder := scratch / case.name).mkdir()
    trees.copy(case / "input", folder)
    git(folder, "init", "--quiet", "--template=", env=_FIXED_AUTHOR)
    _commit(folder)
    return Repo.open(folder)


def _commit(folder: Path) -> None:
    git(folder, "add", "--all", "--force", env=_FIXED_AUTHOR)
    git(folder, "commit", "--quiet", "--allow-empty", "--message=The case", env=_FIXED_AUTHOR)
