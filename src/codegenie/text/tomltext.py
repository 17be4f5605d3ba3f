"""Reads TOML files, and sets one value without touching the rest."""

import re
import tomllib
from typing import Any

from codegenie.errors import BadInput
from codegenie.text.jsontext import Object
from codegenie.text.textfile import MAX_DEPTH, TextFile

APPEND = "+"
"""Starts the last key of a path that adds an item to an array."""

# tomllib needs memory that grows with the square of a dotted key's length.
_LONG_KEY = re.compile(
    rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.){{0,999}}+"|'[^'\n]{{0,999}}+')[ \t]*+){{{MAX_DEPTH}}}"""
)


def load(file: TextFile) -> Object:
    file.check_values(",[{=")
    if _LONG_KEY.search(file.text):
        raise file.too_deep()
    try:
        return tomllib.loads(file.readable)
    except ValueError as error:
        raise file.syntax_error("TOML", error) from error
    except RecursionError as error:
        raise file.too_deep() from error


def check_version(table: Object, name: str, version: int) -> None:
    if table.get("version", version) != version:
        raise BadInput(
            f"{name} has version {table['version']!r} and this codegenie reads version {version}; "
            "upgrade codegenie or correct the number"
        )


def with_value(file: TextFile, path: tuple[str, ...], value: str) -> str:
    """The text with a string replaced, in its own quotes, or appended. Arrays are indexed by number."""
    import tomlkit
    from tomlkit.items import InlineTable, String

    crlf = "\r\n" in file.text and file.text.count("\r\n") == file.text.count("\n")
    document = tomlkit.parse(file.text.replace("\r\n", "\n") if crlf else file.text)
    node: Any = document
    for depth, key in enumerate(path[:-1]):
        if isinstance(node, dict) and key not in node:
            table = tomlkit.inline_table() if isinstance(node, InlineTable) else tomlkit.table(depth < len(path) - 3)
            node[key] = [] if depth == len(path) - 2 else table
        node = node[int(key) if isinstance(node, list) else key]
    if path[-1].startswith(APPEND):
        node.append(value)
    else:
        place = int(path[-1]) if isinstance(node, list) else path[-1]
        old = node[place]
        literal = isinstance(old, String) and old.as_string().startswith("'") and "'" not in value
        node[place] = tomlkit.string(value, literal=literal)
    text = document.as_string()
    text = text if file.text.endswith("\n") else text.rstrip("\n")
    return text.replace("\n", "\r\n") if crlf else text
