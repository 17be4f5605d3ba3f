"""Matches a path against thousands of CODEOWNERS patterns at once, a name at a time, without backtracking.

pathspec follows .gitignore, so its `docs/*` also matches docs/a/b.md. The codeowners package gives no owner where a
GitLab section names the default. One RE2 set of whole patterns takes seconds on a large repository.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache

from codegenie.errors import BadInput

ANY_FOLDERS = "**"
_WILDCARDS = {"*": ".*", "?": "."}


@dataclass(eq=False)
class _Node:
    following: "dict[str, _Node]" = field(default_factory=dict)
    ending: list[int] = field(default_factory=list)
    repeats: bool = False


def _globs(parts: Iterable[str]) -> Callable[[str], list[str]]:
    """Makes a function that gives the parts that match a name."""
    import re2

    wild = sorted({part for part in parts if re.search(r"[*?\\]", part)} - {ANY_FOLDERS})
    options = re2.Options()
    options.max_mem, options.log_errors, options.dot_nl = 64 << 20, False, True
    globs = re2.Set.FullMatchSet(options)
    try:
        for part in wild:
            pieces = re.findall(r"\*+|\\?.", part)
            globs.Add("".join(_WILDCARDS.get(piece[0]) or re2.escape(piece[-1]) for piece in pieces))
        globs.Compile()
    except re2.error as error:
        raise BadInput("its patterns are too complex to match; simplify them") from error
    return cache(lambda name: [name, *(wild[number] for number in globs.Match(name.encode()) or ())])


def _with_skips(nodes: list[_Node]) -> set[_Node]:
    """The nodes, and those that follow them by a `**` that stands for no folder."""
    for node in nodes:
        if skipped := node.following.get(ANY_FOLDERS):
            nodes.append(skipped)
    return set(nodes)


def matcher(patterns: Sequence[Sequence[str]]) -> Callable[[str], list[int]]:
    """Makes a function from a path to the indexes of the patterns that match. A pattern has a glob for each name."""
    root, matching = _Node(), _globs(part for parts in patterns for part in parts)
    for number, parts in enumerate(patterns):
        node = root
        for part in parts:
            if not (node.repeats and part == ANY_FOLDERS):
                node = node.following.setdefault(part, _Node(repeats=part == ANY_FOLDERS))
        node.ending.append(number)

    def step(nodes: set[_Node], name: str) -> set[_Node]:
        parts = matching(name)
        reached = [node.following[part] for node in nodes for part in parts if part in node.following]
        return _with_skips(reached + [node for node in nodes if node.repeats])

    @cache
    def inside(folder: str) -> set[_Node]:
        nodes = _with_skips([root])
        for name in filter(None, folder.split("/")):
            nodes = step(nodes, name)
        return nodes

    def match(path: str) -> list[int]:
        folder, _, name = path.rpartition("/")
        return sorted([number for node in step(inside(folder), name) for number in node.ending])

    return match
