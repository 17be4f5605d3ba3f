"""Everything that is printed passes the redactor here."""

import json
import sys
import time
from collections.abc import Callable
from itertools import pairwise

import click
import msgspec

from codegenie.errors import Exit
from codegenie.redact import Redacted, redact, redact_values


def _write(text: Redacted, err: bool = False) -> None:
    encoding = (sys.stderr if err else sys.stdout).encoding
    click.echo(text.encode(encoding, "backslashreplace").decode(encoding), err=err)


def show(text: str) -> None:
    _write(redact(text))


def show_json(value: object) -> None:
    # Redacting the strings, and not the document, keeps it valid JSON.
    _write(Redacted(json.dumps(redact_values(msgspec.to_builtins(value)), indent=2)))


def note(text: str) -> None:
    _write(redact(text), err=True)


def progress() -> Callable[[str], None]:
    started = time.monotonic()

    def say(text: str) -> None:
        minutes, seconds = divmod(int(time.monotonic() - started), 60)
        note(f"[{minutes}:{seconds:02}] {text}")

    return say


def fail(message: str, code: Exit) -> Exit:
    note(f"error: {message}")
    # The arguments may not have been parsed, so the format is read from them directly.
    if "--format=json" in sys.argv or ("--format", "json") in pairwise(sys.argv):
        show_json({"error": message, "exit_code": code})
    return code
