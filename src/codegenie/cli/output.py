"""Everything that is printed passes the redactor here."""

import json
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import TYPE_CHECKING, TextIO

import click
import msgspec

from codegenie.errors import Exit
from codegenie.secrets.redact import Redacted, redact, redact_values

if TYPE_CHECKING:
    from codegenie.scan.formats.results import Results


def _write(text: Redacted, err: bool = False) -> None:
    encoding = (sys.stderr if err else sys.stdout).encoding
    click.echo(text.encode(encoding, "backslashreplace").decode(encoding), err=err)


def show(text: str) -> None:
    _write(redact(text))


def show_exact(text: Redacted) -> None:
    """Prints text that has been counted against a budget: as UTF-8, with nothing added."""
    click.echo(text.encode(), nl=False)


def show_json(value: object) -> None:
    # Redacting the strings, and not the document, keeps it valid JSON.
    _write(Redacted(json.dumps(redact_values(msgspec.to_builtins(value)), indent=2)))


def show_as(output_format: str, value: object, text: str) -> None:
    """Prints a command's result: `value` for --format json, and otherwise `text`."""
    if output_format == "json":
        show_json(value)
    else:
        show(text)


def show_json_list(value: object, name: str, items: Iterable[object]) -> None:
    """Prints a document whose last field, `name`, is a list too long to hold in memory. In `value` it is empty."""
    head = json.dumps(redact_values(msgspec.to_builtins(value)), indent=2).removesuffix("]\n}")
    assert head.endswith(f'"{name}": [')
    for item in items:
        _write(Redacted(head))
        head = ","
        _write(Redacted(json.dumps(redact_values(msgspec.to_builtins(item)))))
    _write(Redacted("]}" if head == "," else head + "]}"))


def show_standard(name: str, results: "Results") -> None:
    from codegenie.scan.render import unchecked_lines

    document = _standard_document(name, results)
    warn([*results.warnings, *(f"not checked: {line}" for line in unchecked_lines(results.unchecked))])
    for line in results.notes:
        note(line)
    if document is None:
        note(f"There is no finding to make a statement about, and {name} has no empty document, so none is printed.")
    else:
        show_json(document)


def _standard_document(name: str, results: "Results") -> object:
    if name == "sarif":  # it needs no package URLs, whose library is slow to import
        from codegenie.scan.formats import sarif

        return sarif.document(results)
    from codegenie.scan.formats import cyclonedx, openvex

    return cyclonedx.document(results) if name == "cyclonedx" else openvex.document(results)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        note(f"warning: {warning}")


def note(text: str) -> None:
    _write(redact(text), err=True)


def progress() -> Callable[[str], None]:
    started = time.monotonic()

    def say(text: str) -> None:
        minutes, seconds = divmod(int(time.monotonic() - started), 60)
        note(f"[{minutes}:{seconds:02}] {text}")

    return say


def fail(message: str, code: Exit) -> Exit:
    with _unless_unread(sys.stderr):
        note(f"error: {message}")
    # The arguments may not have been parsed, so the format is read from them directly.
    if "--format=json" in sys.argv or ("--format", "json") in pairwise(sys.argv):
        with _unless_unread(sys.stdout):
            show_json({"error": message, "exit_code": code})
    return code


@contextmanager
def _unless_unread(stream: TextIO) -> Iterator[None]:
    """Ctrl-C ends a whole pipeline, and a hang-up its terminal. Only the exit code can then tell of the error."""
    try:
        yield
    except OSError:
        with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), stream.fileno())  # Python flushes the stream again as it exits
