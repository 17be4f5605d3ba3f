"""Decides a script's conditions where the repository's files and the job's variables are enough."""

from collections.abc import Callable, Sequence

from codegenie.environment.shell import Node
from codegenie.environment.state import ShellState

_QUESTIONS = ("command", "which", "type", "hash", "grep", "diff", "cmp", "git")

Exists = Callable[[str], bool | None]


def succeeds(node: Node, state: ShellState, exists: Exists) -> bool | None:
    """None if only running it can tell. A command that asks no question is taken to succeed."""
    results = [succeeds(part, state, exists) for part in node.parts]
    match node.kind:
        case "and":
            return results[1] if results[0] else results[0]
        case "or":
            return results[1] if results[0] is False else results[0]
        case "not":
            return None if results[0] is None else not results[0]
        case "list" | "pipe" | "subshell" if results:
            return results[-1]
        case "simple" if node.words[:1] in (("[",), ("[[",), ("test",)):
            values = [state.value(word) for word in node.words[1 : None if node.words[0] == "test" else -1]]
            return None if None in values else _test([value or "" for value in values], exists)
        case "simple" if node.words:
            return None if node.words[0] in _QUESTIONS else node.words[0] != "false"
    return True


def _test(words: Sequence[str], exists: Exists) -> bool | None:
    for operators, combine in ((("||", "-o"), any), (("&&", "-a"), all)):
        if at := next((at for at, word in enumerate(words) if at and word in operators), None):
            sides = [_test(words[:at], exists), _test(words[at + 1 :], exists)]
            return None if None in sides else combine(sides)
    match words:
        case ["!", *rest]:
            return None if (result := _test(rest, exists)) is None else not result
        case [text] | ["-n", text]:
            return bool(text)
        case ["-z", text]:
            return not text
        case ["-e" | "-f" | "-d" | "-r" | "-s" | "-x", path]:
            return exists(path)
        case [left, "=" | "==" | "-eq" | "!=" | "-ne" as operator, right]:
            is_equal = left.startswith(right[:-1]) if right.endswith("*") else left == right
            return is_equal == (operator not in ("!=", "-ne"))
    return None
