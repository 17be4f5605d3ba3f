"""Holds the uses of changed packages against their releases, and remembers the verdicts."""

import posixpath
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from codegenie.ecosystems.model import Pin
from codegenie.ecosystems.project import Installed, Mistyped, Tree
from codegenie.proof.gates import Gates
from codegenie.uses import judge
from codegenie.uses.api import Api, Question
from codegenie.uses.find import Use
from codegenie.uses.judge import Judged

_MOST_LISTED = 12


class Subject(NamedTuple):
    """One upgrade, as some code meets it. Trees that agree on it share the verdicts."""

    old: Pin
    new: Pin
    company: frozenset[Pin]  # the other new releases that may change what it offers
    deep: bool  # no declared range vouches for it, so members and options are looked for too
    parent: str | None = None  # the location of the package on which it is forced; None for the project's own code


class Checked(NamedTuple):
    subject: Subject
    uses: list[Judged]
    within: Pin | None = None  # the parent

    @property
    def broken(self) -> list[Judged]:
        return [each for each in self.uses if each.verdict == "broken"]

    @property
    def complaint(self) -> str:
        broken = self.broken
        lines = [f"  {each.use} {each.note}" for each in broken[:_MOST_LISTED]]
        more = [f"  and {len(broken) - _MOST_LISTED} more"] if len(broken) > _MOST_LISTED else []
        code = self.within.name if self.within else "the project's code"
        return "\n".join([f"{self.subject.new} breaks {code}:", *lines, *more])


class Code(NamedTuple):
    """The code that uses a package."""

    uses: Sequence[Use]
    folders: Callable[[Use], tuple[str, str]]  # from which a use imports with the old release, and with the new
    within: Pin | None = None


class Checker:
    def __init__(self, gates: Gates, api: Api, start: Tree, folder: str) -> None:
        """`folder` is the project's, from which the runner names files."""
        self._gates, self._api, self._start, self._folder = gates, api, start, folder
        self._known: dict[tuple[Subject, Hashable], Checked] = {}
        self._not_installed: set[tuple[Subject, Tree]] = set()
        self._mistyped_before: dict[str, list[Mistyped]] = {}

    def check(
        self,
        tree: Tree,
        subjects: Collection[Subject],
        code_of: Callable[[Subject, Installed], Code],
        sources: dict[str, bytes],
        version: Hashable,
    ) -> list[Checked]:
        """`sources` are the repaired files, and `version` tells one state of the code from another."""
        unknown = [s for s in subjects if (s, version) not in self._known and (s, tree) not in self._not_installed]
        if unknown:
            installed = self._gates.steps.install(tree).installed
            present = set(installed.pins.values()) if installed else set()
            self._not_installed |= {(subject, tree) for subject in unknown if subject.new not in present}
            found = {
                subject: code_of(subject, installed) for subject in unknown if installed and subject.new in present
            }
            self._known |= {(each.subject, version): each for each in self._judged(tree, found, sources)}
        known = (self._known.get((subject, version)) for subject in subjects)
        return [each for each in known if each and (each.uses or each.within)]

    def _judged(self, tree: Tree, found: dict[Subject, Code], sources: dict[str, bytes]) -> Iterator[Checked]:
        """Asks all that it can of the new tree first, since going back to the old one takes an install."""
        pairs = [(subject, use) for subject, code in found.items() for use in code.uses]

        def question(subject: Subject, use: Use, side: int) -> Question:
            return Question(
                use.symbol, (found[subject].folders(use)[side],), use.form, judge.words_of(use, subject.deep)
            )

        at_run_time = [(subject, use) for subject, use in pairs if use.kind != "type"]
        answers = self._api.ask(tree, [question(*pair, 1) for pair in at_run_time])
        new = {pair: answers[question(*pair, 1)] for pair in at_run_time}
        typed = [(subject, use) for subject, use in pairs if subject.deep and not subject.parent]
        mistyped = self._mistyped(tree, typed, sources)
        doubted = [
            (subject, use) for subject, use in at_run_time if judge.needs_old(use, new[subject, use], subject.deep)
        ]
        answers = self._api.ask(self._start, [question(*pair, 0) for pair in doubted])
        old = {pair: answers[question(*pair, 0)] for pair in doubted}
        for subject, code in found.items():
            verdicts = []
            for use in code.uses:
                pair = subject, use
                verdict = judge.judge(use, new[pair], old.get(pair), subject.deep) if pair in new else None
                if pair in mistyped and not (verdict and verdict.verdict == "broken"):
                    verdict = Judged(use, "broken", f"no longer fits its types: {mistyped[pair]}", by_types=True)
                # An import is no use of its own, unless it fails where its uses do not say so.
                if verdict and (use.kind != "import" or verdict.verdict == "broken"):
                    verdicts.append(verdict)
            told = {
                (each.use.path, each.use.symbol)
                for each in verdicts
                if each.use.kind != "import" and each.verdict == "broken"
            }
            kept = [
                each for each in verdicts if each.use.kind != "import" or (each.use.path, each.use.symbol) not in told
            ]
            yield Checked(subject, kept, code.within)

    def _mistyped(
        self, tree: Tree, pairs: list[tuple[Subject, Use]], sources: dict[str, bytes]
    ) -> dict[tuple[Subject, Use], str]:
        """The compiler's complaint about each use, if its file had fewer complaints of that kind before."""
        errors = self._type_errors(tree, {use.path for _, use in pairs}, sources)
        on_uses = [error for error in errors if any(u.path == error.file and error.line in u.lines for _, u in pairs)]
        files = {error.file for error in on_uses} - self._mistyped_before.keys()
        before = self._type_errors(self._start, files, {})
        self._mistyped_before |= {file: [error for error in before if error.file == file] for file in files}
        more = Counter((error.file, error.code) for error in errors)
        more -= Counter((error.file, error.code) for each in self._mistyped_before.values() for error in each)
        found = {}
        for error in (error for error in on_uses if more[error.file, error.code]):
            around = [pair for pair in pairs if pair[1].path == error.file and error.line in pair[1].lines]
            found[min(around, key=lambda pair: len(pair[1].lines))] = error.message
        return found

    def _type_errors(self, tree: Tree, paths: Collection[str], sources: dict[str, bytes]) -> list[Mistyped]:
        names = {posixpath.relpath(path, self._folder or "."): path for path in paths}
        errors = self._gates.runner.type_errors(partial(self._gates.ask, tree, scripts=False, sources=sources), names)
        return [error._replace(file=names[error.file]) for error in errors if error.file in names]
