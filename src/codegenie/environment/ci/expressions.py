"""Evaluates GitHub's `${{ }}` expressions.

YAML scalars arrive as text, so `false` and `'false'` are one value, and values are compared by their text.
"""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

EXPRESSION = re.compile(r"\$\{\{((?:'[^']*'|[^'}]|\}(?!\}))*+)\}\}")
_TOKEN = re.compile(r"'(?:[^']|'')*'|-?\d[\d.]*|[\w-]+|[=!<>]=|&&|\|\||\S")
_PRECEDENCE = {"||": 1, "&&": 2, "==": 3, "!=": 3, "<": 4, "<=": 4, ">": 4, ">=": 4}
_LONGEST = 100_000

Context = Mapping[str, Any]
"""Values by the name of their context. A function stands for a table that has every key."""


def evaluate(expression: str, context: Context) -> Any:
    """An expression's value. One that is not valid has none, like a name that is not set."""
    try:
        return _Evaluator(_TOKEN.findall(expression), context).binary(1)
    except (IndexError, ValueError, TypeError, RecursionError):
        return None


def fill(text: str, context: Context) -> str:
    return EXPRESSION.sub(lambda found: as_text(evaluate(found[1], context)), text)[:_LONGEST]


def resolve(value: Any, context: Context) -> Any:
    """A YAML value. If it is one expression, that may give a list or a table."""
    if isinstance(value, str) and "${{" in value:
        whole = EXPRESSION.fullmatch(value.strip())
        result = evaluate(whole[1], context) if whole else None
        return result if isinstance(result, dict | list) else fill(value, context)
    return value


def holds(condition: str, context: Context) -> bool:
    """Whether an `if:` lets its step run. What depends on an earlier step's output does, unless that is a cache's."""
    if not condition or re.search(r"\b(steps|needs)\.[\w-]+\.outputs\.(?!cache-hit)", condition):
        return True
    return is_true(evaluate(EXPRESSION.sub(r"(\1)", condition), context))


def is_true(value: Any) -> bool:
    return as_text(value) not in ("", "false", "0")


def as_text(value: Any) -> str:
    if value is None or callable(value):
        return ""
    return str(value) if isinstance(value, str) else json.dumps(value, default=str)


def _folded(value: Any) -> str:
    return as_text(value).lower()


def _equal(left: Any, right: Any) -> bool:
    return _folded(left) == _folded(right) or (left in (None, False) and right in (None, False))


def _ordered(operator: str, left: Any, right: Any) -> bool:
    a, b = (tuple(map(int, re.findall(r"\d{1,9}", as_text(side)))) for side in (left, right))
    return {"<": a < b, "<=": a <= b, ">": a > b, ">=": a >= b}[operator]


def _contains(whole: Any, part: Any) -> bool:
    return any(_equal(item, part) for item in whole) if isinstance(whole, list) else _folded(part) in _folded(whole)


def _format(text: str, *values: Any) -> str:
    pattern = r"\{\{|\}\}|\{(\d+)\}"
    return re.sub(pattern, lambda m: as_text(values[int(m[1])]) if m[1] else m[0][0], text, count=20)[:_LONGEST]


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "contains": _contains,
    "startswith": lambda whole, part: _folded(whole).startswith(_folded(part)),
    "endswith": lambda whole, part: _folded(whole).endswith(_folded(part)),
    "format": _format,
    "join": lambda items, by=",": as_text(by).join(map(as_text, items)) if isinstance(items, list) else items,
    "tojson": lambda value: json.dumps(value, default=str),
    "fromjson": lambda text: json.loads(as_text(text), parse_float=str, parse_int=str),
    "hashfiles": lambda *patterns: "hash",
    "success": lambda: True,
    "always": lambda: True,
    "failure": lambda: False,
    "cancelled": lambda: False,
}


def _member(owner: Any, key: str) -> Any:
    if callable(owner):
        return owner(key)
    if isinstance(owner, list):
        return owner[int(key)] if key.isdecimal() and int(key) < len(owner) else None
    members = owner.items() if isinstance(owner, Mapping) else ()
    return next((value for name, value in members if name.lower() == key.lower()), None)


class _Evaluator:
    def __init__(self, tokens: list[str], context: Context) -> None:
        self._left, self._context = ["", *reversed(tokens)], context

    def _accept(self, token: str) -> bool:
        return self._left[-1] == token and bool(self._left.pop())

    def binary(self, lowest: int) -> Any:
        value = self._operand()
        while _PRECEDENCE.get(self._left[-1], 0) >= lowest:
            operator = self._left.pop()
            other = self.binary(_PRECEDENCE[operator] + 1)
            if operator in ("&&", "||"):
                value = other if is_true(value) == (operator == "&&") else value
            elif operator in ("==", "!="):
                value = _equal(value, other) == (operator == "==")
            else:
                value = _ordered(operator, value, other)
        return value

    def _operand(self) -> Any:
        if self._accept("!"):
            return not is_true(self._operand())
        value = self._atom(self._left.pop())
        while self._left[-1] in (".", "["):
            if self._left.pop() == ".":
                value = _member(value, self._left.pop())
            else:
                value = _member(value, as_text(self.binary(1)))
                self._accept("]")
        return value

    def _atom(self, token: str) -> Any:
        if token == "(":
            value = self.binary(1)
            self._accept(")")
            return value
        if self._accept("("):
            arguments = []
            while not self._accept(")"):
                arguments.append(self.binary(1))
                self._accept(",")
            return _FUNCTIONS[token.lower()](*arguments) if token.lower() in _FUNCTIONS else None
        if token.startswith("'"):
            return token[1:-1].replace("''", "'")
        if re.match(r"-?\d", token):
            return token
        return {"true": True, "false": False}.get(token, _member(self._context, token))
