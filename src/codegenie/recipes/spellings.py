"""Follows a recipe's JavaScript modules under other names, such as `kit/lib/kit.js` for `kit`."""

import re
from collections.abc import Iterable, Iterator

from ast_grep_py import SgNode
from msgspec.structs import replace

from codegenie.recipes import imports, syntax
from codegenie.recipes.languages import JAVASCRIPT
from codegenie.recipes.model import OptionChange, PatternRule, Recipe, RecipePart, SymbolMove
from codegenie.recipes.policy import RewritePolicy
from codegenie.recipes.resolve import SourceFile
from codegenie.recipes.symbols import Symbol
from codegenie.recipes.syntax import Edit

_IMPLIED = re.compile(r"(/index)?(\.js)?/?\Z")  # what `require` adds by itself
_BUILD_FOLDERS = r"(/(lib|dist|src|build|cjs|commonjs|esm|es|umd))*"
_BUILD_SUFFIXES = r"(\.(min|cjs|mjs|esm|umd|js))*"


class Spellings:
    """What a project calls the recipe's modules.

    A name that the new release has dropped is replaced with the recipe's. For one that still works, `recipe` has a
    copy of each part.
    """

    def __init__(self, recipe: Recipe, sources: Iterable[SourceFile], policy: RewritePolicy) -> None:
        self._original, self._policy, self._replaced = recipe, policy, dict[str, str]()
        known = sorted({symbol.module for symbol in recipe.bound() if "*" not in symbol.module})
        named = {name for source in sources for name, _ in _specifiers(source)}
        copies: list[RecipePart] = []
        for name in sorted(named.difference(known)):
            for module in (module for module in known if _main_or_own(module) == _main_or_own(name)):
                if self._must_be_replaced(name, module):
                    self._replaced.setdefault(name, module)
                elif self._is_same(name, module):
                    copies += [copy for part in recipe.parts if (copy := _respelled(part, module, name)) != part]
        self.recipe = recipe.having([*recipe.parts, *copies]) if copies else recipe

    def edits(self, source: SourceFile) -> Iterator[Edit]:
        for name, node in _specifiers(source) if self._replaced else ():
            if name in self._replaced:
                yield syntax.replacing(node, node.text().replace(name, self._replaced[name]))

    def _must_be_replaced(self, name: str, module: str) -> bool:
        """Whether the project's name has gone, and the recipe's either works or is moved by the recipe."""
        there, works = self._policy.exists(Symbol(name)), self._policy.exists(Symbol(module))
        if there is None:
            return self._policy.bold and _file(name) != _file(module)
        ends = ((Symbol.parse(move.old), Symbol.parse(move.new)) for move in self._original.moves if not move.guess)
        return not there and (bool(works) or any(old.module == module != new.module for old, new in ends))

    def _is_same(self, name: str, module: str) -> bool:
        """Whether two names lead to one file, or to two that agree on the exports that the recipe knows."""
        if _file(name) == _file(module):
            return True
        if not self._policy.exists(Symbol(name)):
            return False
        if self._policy.exists(Symbol(module)) is False:
            return True  # the example left the recipe's name because it had gone
        symbols = [*self._original.bound(), *(Symbol.parse(move.new) for move in self._original.moves)]
        exports = {each.path[:1] for each in symbols if each.module == module and "*" not in str(each)}
        paths = [path for path in exports if path and Symbol(module, path).static]
        answers = [{self._policy.exists(Symbol(each, path)) for each in (name, module)} for path in paths]
        return all(both in ({True}, {False}) for both in answers)


def _file(module: str) -> str:
    package = Symbol(module).package(JAVASCRIPT)
    return package + _IMPLIED.sub("", module.removeprefix(package), count=1)


def _main_or_own(module: str) -> str:
    """The package, if the module is named as its main file often is. Otherwise the module's own file."""
    package = Symbol(module).package(JAVASCRIPT)
    stem = re.escape(package.rpartition("/")[2].removesuffix(".js"))
    main = rf"{_BUILD_FOLDERS}(/(index|main|{stem}){_BUILD_SUFFIXES})?/?"
    return package if re.fullmatch(main, module.removeprefix(package)) else _file(module)


def _specifiers(source: SourceFile) -> Iterator[tuple[str, SgNode]]:
    """Each module that a JavaScript file loads, with the string that names it."""
    if source.language is not JAVASCRIPT:
        return
    loading = [*(each.node for each in source.scopes.statements), *filter(imports.loaded, source.scopes.calls)]
    for node in loading:
        strings = (inner for inner in syntax.walk(node) if inner.kind() in ("string", "template_string"))
        if (string := next(strings, None)) and (name := syntax.string_value(string)):
            yield name, string


def _respelled(part: RecipePart, module: str, name: str) -> RecipePart:
    def spelled(symbol: str) -> str:
        return name + symbol.removeprefix(module) if symbol.startswith(f"{module}#") else symbol

    def each_spelled(symbols: dict[str, str]) -> dict[str, str]:
        return {variable: spelled(symbol) for variable, symbol in symbols.items()}

    if isinstance(part, SymbolMove):
        return replace(part, old=spelled(part.old), new=spelled(part.new)) if spelled(part.old) != part.old else part
    if isinstance(part, PatternRule):
        bind = each_spelled(part.bind)
        return replace(part, bind=bind, uses=each_spelled(part.uses)) if bind != part.bind else part
    if isinstance(part, OptionChange) and spelled(part.of) != part.of:
        return replace(part, of=spelled(part.of), uses=each_spelled(part.uses))
    return replace(part, of=spelled(part.of))
