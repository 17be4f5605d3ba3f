"""The tests that exercise a file, a folder or a package."""

from collections import deque
from collections.abc import Iterator

from codegenie.context.adapters import TESTS
from codegenie.context.answers import Answer, Test
from codegenie.context.facts import Context
from codegenie.context.graph import Graph
from codegenie.context.queries.importers import Subject, subject
from codegenie.gather.freshness import Fresh, describe
from codegenie.gather.paths import prominence
from codegenie.gather.probes.code import definitions
from codegenie.gather.probes.repository import tests
from codegenie.gather.probes.scans import coverage


def ask(context: Context, target: str) -> Answer[Test]:
    about = subject(context, target)
    notes = list(about.notes)
    if (head := context.head(coverage.PROBE)).status == "ok" and isinstance(head.freshness, Fresh):
        if isinstance(found := _by_coverage(context, about), list):
            return Answer(found, Fresh(), "coverage", notes)
        notes.append(f"The coverage report was not used: {found}.")
    elif head.status != "skipped":
        notes.append(f"The coverage report was not used: it is {describe(context.freshness(coverage.PROBE))}.")
    results = sorted(_by_imports(context, about), key=lambda test: (test.depth, prominence(test.file)))
    if not results and not about.notes:
        notes.append(
            "No test file imports it. A test that starts the program, or loads it by a computed name, is not seen."
        )
    return Answer(results, about.freshness, "import graph", notes)


def _by_coverage(context: Context, about: Subject) -> list[Test] | str:
    """Or why not. A package is not measured, so the files that import it stand for it."""
    files = set(about.files) or {row.file for row in about.direct}
    rows = context.rows(coverage.PROBE)
    measured = [row for row in rows if row.file in files]
    if not any(row.tests for row in rows):
        return "it does not say which test ran which line"
    if not measured:
        return "it does not hold this"
    found = []
    for name in sorted({name for row in measured for name in row.tests}):
        if not (file := next(filter(None, (adapter.test_file(context, name) for adapter in TESTS)), None)):
            return f"the file of its test {name} is not known"
        defined = context.derived(_lines).get(file, {})
        function = name.replace("::", ".").split(".")
        found.append(Test(file, defined.get(".".join(function[-2:])) or defined.get(function[-1], 1), name))
    if not found and any(row.covered for row in measured):
        return "only importing ran this, and no named test"
    return sorted(found, key=lambda test: (prominence(test.file), test.line))


def _lines(context: Context) -> dict[str, dict[str, int]]:
    found: dict[str, dict[str, int]] = {}
    for row in context.rows_with(definitions.PROBE, "test"):
        found.setdefault(row.file, {})[row.name] = row.line
    return found


def _by_imports(context: Context, about: Subject) -> Iterator[Test]:
    graph, suites = context.derived(Graph), {row.file for row in context.rows(tests.PROBE)}
    queue = deque((file, 1, 0) for file in about.files)
    queue += ((row.file, row.line, 1) for row in about.direct if row.kind != "type")
    seen = set()
    while queue:
        file, line, depth = queue.popleft()
        if file in seen:
            continue
        seen.add(file)
        if file in suites:
            yield Test(file, line, depth=depth)
        queue += ((row.file, row.line, depth + 1) for row in graph.into.get(file, ()) if row.kind != "type")
        queue += ((other, 1, depth + 1) for adapter in TESTS for other in adapter.run_with(context, file))
