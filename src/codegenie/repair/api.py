"""What an installed release offers, seen by importing it in the sandbox."""

import json
import re
from collections.abc import Collection, Iterator, Sequence

import msgspec

from codegenie.ecosystems.project import Tree
from codegenie.proof.gates import Gates
from codegenie.recipes.languages import Language
from codegenie.recipes.symbols import Symbol

_BATCH = 400
_MOST_NAMES = 40


class Described(msgspec.Struct, frozen=True):
    exists: bool | None = None
    shape: str = ""
    members: tuple[str, ...] = ()
    deprecated: bool = False


class Api:
    """Asks about symbols in the sandbox, and remembers the answers for each tree."""

    def __init__(self, checks: Gates, language: Language, folders: Sequence[str]) -> None:
        """`folders` are where code imports from, relative to the project."""
        self._gates, self._language, self._folders = checks, language, folders
        self._known: dict[tuple[Tree, Symbol], Described] = {}

    def describe(self, tree: Tree, symbols: Collection[Symbol]) -> dict[Symbol, Described]:
        asked = sorted({symbol for symbol in symbols if (tree, symbol) not in self._known})
        for batch in (asked[start : start + _BATCH] for start in range(0, len(asked), _BATCH)):
            request = {"folders": self._folders, "symbols": [symbol.steps(self._language) for symbol in batch]}
            run = self._gates.ask(tree, self._gates.runner.describe_command(json.dumps(request)))
            lines = dict(re.findall(r"(?m)^DESCRIBED (\d+) (.*)$", run.output if run else ""))
            self._known |= {(tree, symbol): _read(lines.get(str(at))) for at, symbol in enumerate(batch)}
        return {symbol: self._known[tree, symbol] for symbol in symbols}

    def exists(self, tree: Tree, symbols: Collection[Symbol]) -> dict[Symbol, bool]:
        return {
            symbol: found.exists for symbol, found in self.describe(tree, symbols).items() if found.exists is not None
        }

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


def _read(line: str | None) -> Described:
    """A package can print over the answer, or end the process before it. Then nothing is known."""
    try:
        return msgspec.json.decode(line or "{}", type=Described)
    except msgspec.DecodeError:
        return Described()
