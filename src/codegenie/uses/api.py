"""What an installed release offers, seen by importing it in the sandbox. Each ecosystem has a `describe` script."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Literal, NamedTuple

import msgspec

from codegenie.ecosystems.project import Tree
from codegenie.proof.gates import Gates
from codegenie.recipes.languages import Language
from codegenie.recipes.symbols import Symbol

_BATCH = 300
_MOST_NAMES = 40
_SECONDS = 180  # importing a package may start something that never ends
_UNBUILT = re.compile(r"(?i)\.node\b|bindings|native|binary|install|build|generate|Cannot find module '[./]")

Form = Literal["", "require", "import", "module"]
"""How a JavaScript file loads a package. A compiler may turn `import` into `require`, but not in a `module`."""


class Question(NamedTuple):
    symbol: Symbol
    folders: tuple[str, ...] = ()  # from which it is imported, relative to the project; by default, any workspace
    form: Form = ""
    words: tuple[str, ...] = ()  # members and options that no import shows, to be looked for in the release's code


class Parameter(NamedTuple):
    name: str
    kind: int  # as `inspect.Parameter` numbers them
    required: bool


class Described(msgspec.Struct, frozen=True):
    exists: bool | None = None
    error: str = ""  # what the release says if it lacks the symbol, or why it could not be loaded
    missing_at: int = 0  # the first of the symbol's steps that is not there
    kind: Literal["", "module", "class", "function", "value"] = ""
    modules: int = 1  # how many of the first steps are modules
    shape: str = ""
    constant: str = ""  # the value of a number or a string
    parameters: tuple[Parameter, ...] | None = None
    wrapped: bool = False  # a decorator may take more than those
    esm_only: bool = False
    own_words: tuple[str, ...] = ()  # those asked about that the package's own code has
    options: tuple[str, ...] = ()  # those that it reads as options
    words: tuple[str, ...] | None = None  # those that it, its dependencies or the language have

    # Only with `detail`. An address is a module and its members.
    members: tuple[str, ...] = ()
    name: str = ""  # a function's own
    deprecated: bool = False
    advice: tuple[str, ...] = ()  # what its warnings and documentation say of a replacement
    synonyms: tuple[tuple[str, str], ...] = ()  # each option that was asked about, with one that stands in for it
    same: tuple[tuple[str, ...], ...] = ()  # other addresses of the same thing
    namesakes: tuple[tuple[str, ...], ...] = ()  # if it is missing, the addresses of things that have its name


class Api:
    """Asks about symbols in the sandbox, and remembers the answers for each tree."""

    def __init__(self, gates: Gates, language: Language, folders: Sequence[str]) -> None:
        """`folders` are where code imports from, relative to the project."""
        self._gates, self._language, self._folders = gates, language, folders
        self._known: dict[tuple[Tree, Question, bool], Described] = {}

    def ask(self, tree: Tree, questions: Collection[Question], detail: bool = False) -> dict[Question, Described]:
        """Install scripts take long, so they are run only for a package that does not load without them."""
        if asked := sorted({each for each in questions if (tree, each, detail) not in self._known}):
            answers = self._answers(tree, asked, detail, scripts=False)
            installed = self._gates.steps.install(tree).installed
            if installed and installed.has_scripts:
                unloaded = [each for each, found in answers.items() if _UNBUILT.search(found.error)]
                answers |= self._answers(tree, unloaded, detail, scripts=True)
            self._known |= {(tree, each, detail): found for each, found in answers.items()}
        return {each: self._known[tree, each, detail] for each in questions}

    def describe(self, tree: Tree, symbols: Collection[Symbol]) -> dict[Symbol, Described]:
        return {each.symbol: found for each, found in self.ask(tree, list(map(Question, symbols)), True).items()}

    def exists(self, tree: Tree, symbols: Collection[Symbol]) -> dict[Symbol, bool]:
        answers = self.ask(tree, list(map(Question, symbols)))
        return {each.symbol: found.exists for each, found in answers.items() if found.exists is not None}

    def changes(self, old: Tree, new: Tree, used: Collection[Symbol]) -> Iterator[str]:
        """Says what has changed in the symbols that a project uses, and in the modules and objects that hold them."""
        holders = {Symbol(s.module, s.path[:-1]) for s in used} | {Symbol(s.package(self._language)) for s in used}
        after = self.describe(new, {*used, *holders})
        before = self.describe(old, after)
        for symbol in sorted(after):
            then, now = before[symbol], after[symbol]
            if then.exists and now.exists is False:
                yield f"{symbol} is gone."
            elif then.exists and now.exists and then.shape != now.shape:
                yield f"{symbol} was `{then.shape}`, and is now `{now.shape}`."
            for verb, one, other in (("gained", now, then), ("lost", then, now)) if then.exists and now.exists else ():
                if names := [name for name in one.members if name not in other.members]:
                    yield f"{symbol} {verb}: {', '.join(names[:_MOST_NAMES])}."

    def _answers(self, tree: Tree, asked: list[Question], detail: bool, scripts: bool) -> dict[Question, Described]:
        answers: dict[Question, Described] = {}
        for batch in (asked[start : start + _BATCH] for start in range(0, len(asked), _BATCH)):
            questions = [
                {
                    "steps": symbol.steps(self._language),
                    "folders": folders or self._folders,
                    "form": form,
                    "words": words,
                }
                for symbol, folders, form, words in batch
            ]
            command = self._gates.runner.describe_command(json.dumps({"detail": detail, "questions": questions}))
            run = self._gates.ask(tree, f"timeout -s KILL {_SECONDS} {command}", scripts)
            lines = dict(re.findall(r"(?m)^DESCRIBED (\d+) (.*)$", run.output if run else ""))
            answers |= {question: _read(lines.get(str(at))) for at, question in enumerate(batch)}
        return answers


def _read(line: str | None) -> Described:
    """A package can print over the answer, or end the process before it. Then nothing is known."""
    try:
        return msgspec.json.decode(line or "{}", type=Described)
    except msgspec.DecodeError:
        return Described()
