"""The signals that the code handles. As PID 1, a process ignores any signal that it has no handler for."""

import re
from collections.abc import Iterator

from codegenie.gather.contract import Probe, View
from codegenie.gather.probes.code import syntax
from codegenie.gather.probes.code.syntax import Node, argument, calls, line, text
from codegenie.gather.records import Facts, Record, in_source
from codegenie.gather.source import SourceText
from codegenie.gather.words import joined, place, quoted

_Site = tuple[int, str]
_SIGNAL = r"\bSIG[A-Z][A-Z12]{1,6}\b"


class Handler(Record, frozen=True):
    file: str
    line: int
    signal: str


def _handled(call: Node) -> Iterator[_Site]:
    """The signals that a call handles. One may be named in the call, or in the list of a loop round it."""
    first, outer = argument(call), call.parent
    named = text(first)
    while first and first.type == "identifier" and not re.search(_SIGNAL, named) and outer:
        if outer.type in ("for_in_statement", "for_statement", "call_expression"):
            named = text(outer.child_by_field_name("right") or outer.child_by_field_name("function"))
        outer = outer.parent
    return ((line(call), name) for name in re.findall(_SIGNAL, named))


def _javascript(source: SourceText) -> Iterator[_Site]:
    if b"SIG" in source.data:
        for name in ("on", "once", "addListener", "prependListener"):
            yield from (site for call, on in calls(source, name) if on.startswith("process") for site in _handled(call))


def _python(source: SourceText) -> Iterator[_Site]:
    if b"SIG" in source.data:
        for name in ("signal", "add_signal_handler"):
            yield from (site for call, _ in calls(source, name) for site in _handled(call))


_PER_FILE = syntax.per_file(list[_Site], _javascript, _python)


def _run(view: View) -> Facts[Handler]:
    rows = [Handler(path, *site) for path, sites in view.readings(_PER_FILE).items() for site in sites]
    own = (f"{quoted(row.signal)} at {place(row.file, row.line)}" for row in in_source(rows))
    handled = joined(own, 4)
    return Facts(rows, [f"The source handles {handled}." if handled else "No signal handler was seen in the source."])


PROBE = Probe("signals", "runtime", _run, Handler, per_file=_PER_FILE)
