"""Places where the code decides at run time what to load or call, which the import graph cannot follow."""

from collections.abc import Iterator
from typing import Literal

from codegenie.gather.contract import Probe, View
from codegenie.gather.probes.code import syntax
from codegenie.gather.probes.code.syntax import argument, calls, line, literal, text, words
from codegenie.gather.records import Facts, Record, in_source
from codegenie.gather.source import SourceText
from codegenie.gather.words import places, plural

Kind = Literal["computed-import", "evaluation", "reflection"]
_Site = tuple[int, Kind, str]
_NOT_LITERAL = r"\s*\((?!\s*(?:'[^'\n]*'|\"[^\"\n]*\")\s*\))"
_NOUNS = {"computed-import": "computed import", "evaluation": "evaluation", "reflection": "reflective call"}


class Dynamic(Record, frozen=True):
    file: str
    line: int
    kind: Kind
    through: str


def _javascript(source: SourceText) -> Iterator[_Site]:
    for name in ("require", "import"):
        for word in words(source, name, _NOT_LITERAL):
            call = word.parent if word.is_named else word.parent and word.parent.parent
            if call and call.type == "call_expression" and (given := argument(call)) and literal(given) is None:
                yield line(call), "computed-import", name
    data = source.data
    if b"import.meta.glob" in data:
        for word in words(source, "glob", "[(<]"):
            if text(word.parent) == "import.meta.glob":
                yield line(word), "computed-import", "import.meta.glob"
    if b"require.context" in data:
        for call, on in calls(source, "context"):
            if on == "require":
                yield line(call), "computed-import", "require.context"
    for name in ("eval", "Function"):
        for call, on in calls(source, name):
            if on in ("", "window", "globalThis"):
                yield line(call), "evaluation", name
    if b"vm'" in data or b'vm"' in data:
        for name in ("runInContext", "runInNewContext", "runInThisContext", "compileFunction"):
            yield from ((line(call), "evaluation", f"vm.{name}") for call, _ in calls(source, name))
    for word in words(source, "Reflect", r"\."):
        yield line(word), "reflection", text(word.parent)[:40]
    yield from ((line(call), "reflection", "Proxy") for call, on in calls(source, "Proxy") if not on)


def _python(source: SourceText) -> Iterator[_Site]:
    for name in ("import_module", "__import__", "spec_from_file_location", "entry_points", "run_module", "run_path"):
        for call, _ in calls(source, name):
            if name not in ("import_module", "__import__") or literal(argument(call)) is None:
                yield line(call), "computed-import", name
    for name in ("eval", "exec"):
        yield from ((line(call), "evaluation", name) for call, on in calls(source, name) if not on)
    for name in ("getattr", "setattr", "delattr"):
        for call, on in calls(source, name):
            if not on and literal(argument(call, 1)) is None:
                yield line(call), "reflection", name
    yield from ((line(call), "reflection", "globals") for call, on in calls(source, "globals") if not on)


_PER_FILE = syntax.per_file(list[_Site], _javascript, _python)


def _run(view: View) -> Facts[Dynamic]:
    rows = [Dynamic(path, *site) for path, sites in view.readings(_PER_FILE).items() for site in sites]
    own = in_source(rows)
    count = plural(len(own), "place") if own else "No place"
    sentences = [f"{count} in the source where run time decides what is loaded or called."]
    for kind, noun in _NOUNS.items():
        if chosen := [row for row in own if row.kind == kind]:
            sentences.append(f"{plural(len(chosen), noun)}: {places(chosen, 3)}.")
    return Facts(rows, sentences)


PROBE = Probe("dynamic", "code", _run, Dynamic, per_file=_PER_FILE)
