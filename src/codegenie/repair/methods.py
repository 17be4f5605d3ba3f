"""Renames a method that a failing test shows to be gone from a value which no import leads to."""

import re
from collections.abc import Collection, Iterator
from functools import partial

from ast_grep_py import SgNode

from codegenie.recipes import syntax
from codegenie.recipes.resolve import ParsedProject
from codegenie.recipes.symbols import CALLED, Symbol
from codegenie.repair import leads
from codegenie.repair.contract import Breakage
from codegenie.repair.workspace import Repair, Texts, Workspace

# As pytest and unittest print it, with the place after or before the error.
_MISSING = re.compile(r"AttributeError: '([\w.]+)' object has no attribute '(\w+)'")
_PLACE = re.compile(r"""([\w./-]+\.py)(?::|", line )(\d+)""")


def repairs_for(failure: str, breakage: Breakage, workspace: Workspace, earlier: Texts) -> Iterator[tuple[str, Repair]]:
    """Each method's repair. Only the lines of the failure are edited, since only there is the value's class known."""
    places = [(path, int(line)) for name, line in _PLACE.findall(failure) for path in earlier if _is_same(path, name)]
    for owner, old in dict.fromkeys(_MISSING.findall(failure)):
        lines = frozenset((path, line) for path, line in places if _renamed(earlier, old, "_", {(path, line)}))
        for upgrade in breakage.upgrades if lines else ():
            modules = workspace.modules(upgrade.name)
            classes = [Symbol(module, (owner.rpartition(".")[2],)) for module in sorted(modules)]
            if len(names := set(_replacements([each.then(CALLED, old) for each in classes], breakage, workspace))) == 1:
                new = names.pop()
                edit = partial(_renamed, old=old, new=new, lines=lines)
                yield old, Repair(upgrade, edit, "derived", f"{owner}.{old} -> {new}")
                break


def still_called(names: Collection[str], texts: Texts) -> Iterator[str]:
    """A sentence for each further place that has one of the methods, and so may break unseen."""
    for path in (path for path in sorted(texts) if any(name in texts[path] for name in names)):
        for name in _attributes(texts, path):
            if name.text() in names:
                yield f"`{name.text()}` is also used at {path}:{name.range().start.line + 1}, where no test failed."


def _attributes(texts: Texts, path: str) -> Iterator[SgNode]:
    found = ParsedProject(texts).source(path).root.find_all(kind="attribute") if path.endswith(".py") else []
    return filter(None, (node.field("attribute") for node in found))


def _is_same(path: str, named: str) -> bool:
    return f"/{path}".endswith(f"/{named}")


def _replacements(methods: list[Symbol], breakage: Breakage, workspace: Workspace) -> Iterator[str]:
    """The names that the old release gives for a method, and that the new release has."""
    for method, then in workspace.api.describe(workspace.start, methods).items():
        names = [name.rpartition(".")[2] for name in leads.named_in(then.advice)]
        others = [Symbol(method.module, (*method.path[:-1], name)) for name in names if name.isidentifier()]
        exists = workspace.api.exists(breakage.tree, others)
        yield from (other.path[-1] for other in others if exists.get(other))


def _renamed(texts: Texts, old: str, new: str, lines: Collection[tuple[str, int]]) -> Texts:
    made = {}
    for path in {path for path, _ in lines} & texts.keys():
        names = _attributes(texts, path)
        found = [name for name in names if name.text() == old and (path, name.range().start.line + 1) in lines]
        if len(found) == len({name.range().start.line for name in found}) > 0:  # of two on a line, either may be it
            made[path] = syntax.splice(texts[path], [syntax.replacing(name, new) for name in found])
    return made
