"""Looks into YAML, JSON and TOML values of any shape without raising, and finds the lines of YAML ones."""

from typing import Any


def at(owner: Any, *keys: str) -> Any:
    for key in keys:
        owner = owner.get(key) if isinstance(owner, dict) else None
    return owner


def table(owner: Any, *keys: str) -> dict[str, Any]:
    return value if isinstance(value := at(owner, *keys), dict) else {}


def array(owner: Any, *keys: str) -> list[Any]:
    return value if isinstance(value := at(owner, *keys), list) else []


def text(owner: Any, *keys: str) -> str:
    return value if isinstance(value := at(owner, *keys), str) else ""


def texts(owner: Any, *keys: str) -> list[str]:
    """The strings in a value that may be one string or a list of them."""
    value = at(owner, *keys)
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str) and item]


def line(value: Any, key: str | None = None) -> int:
    """The line of a table's key, or else the first line of the value."""
    if isinstance(value, dict | list):
        named = (name for name in value if name == key) if isinstance(value, dict) else iter(())
        return line(next(named, None) or next(iter(value), None))
    return getattr(value, "line", 1)
