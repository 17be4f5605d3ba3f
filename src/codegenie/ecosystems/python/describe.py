"""Runs in a project's environment, given `{"symbols": [[NAME, ...], ...]}`, and prints a line about each.

It must run on any Python 3, and imports nothing of ours.
"""

import importlib
import inspect
import json
import sys
import warnings


def describe(steps: "list[str]") -> "dict[str, object]":
    value: object = None
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        for count, step in enumerate(steps, 1):
            name = ".".join(steps[:count])
            del warned[:]
            if count > 1 and hasattr(value, step):
                value = getattr(value, step)
                continue
            try:
                value = importlib.import_module(name)
            except ImportError as error:
                if error.name != name:
                    raise
                return {"exists": False}
    try:
        shape = str(inspect.signature(value)) if callable(value) else type(value).__name__
    except (TypeError, ValueError):  # a compiled function has no signature
        shape = "callable"
    return {
        "exists": True,
        "shape": shape[:200],
        "members": [name for name in dir(value) if not name.startswith("_")][:1000],
        "deprecated": bool(warned) or "deprecat" in str(getattr(value, "__doc__", "")).lower(),
    }


if __name__ == "__main__":
    for at, symbol in enumerate(json.loads(sys.argv[1])["symbols"]):
        try:
            found = describe(symbol)
        except Exception as error:  # noqa: BLE001  importing a package can raise anything
            found = {"error": repr(error)[:200]}
        print("\nDESCRIBED", at, json.dumps(found), flush=True)
