"""The tests that exercise a file, a folder or a package."""

from collections import deque
from collections.abc import Iterator

from codegenie.context.answers import Answer, Test, with_doubts
from codegenie.context.facts import Context
from codegenie.context.graph import Graph
from codegenie.context.queries.importers import ResolvedTarget, resolve_target
from codegenie.gather.freshness import Fresh, describe
from codegenie.gather.probes.code import definitions
from codegenie.gather.probes.repository import tests
from codegenie.gather.probes.scans import coverage
from codegenie.gather.profiles import PROFILES
from codegenie.gather.words import listed
from codegenie.repo.paths import prominence


def ask(context: Context, target: str) -> Answer[Test]:
    resolved = resolve_target(context, target)
    notes = list(resolved.notes)
    results = sorted(_by_imports(context, resolved), key=lambda test: (test.depth, prominence(test.file)))
    if (overview := context.overview(coverage.PROBE)).status == "ok" and isinstance(overview.freshness, Fresh):
        if isinstance(found := _by_coverage(context, resolved), list):
            # The report may be of some of the tests, or of one language.
            named = {test.file for test in context.derived(_named).values() if test}
            doubts = []
            if unnamed := [test.file for test in results if test.file not in named]:
                shown = listed(unnamed, 5).replace("`", "")
                doubts.append(f"these import it too, but the coverage report names none of their tests: {shown}")
            return with_doubts(Answer(found, Fresh(), "coverage", notes), doubts)
        notes.append(f"The coverage report was not used: {found}.")
    elif overview.status != "skipped":
        notes.append(f"The coverage report was not used: it is {describe(context.freshness(coverage.PROBE))}.")
    doubts = list(resolved.doubts)
    if not results and context.rows(tests.PROBE):
        doubts.append("no test file imports it, and a test that starts the program or loads it by name is not seen")
    return with_doubts(Answer(results, resolved.freshness, "import graph", notes), doubts)


def _by_coverage(context: Context, resolved: ResolvedTarget) -> list[Test] | str:
    """The tests that ran the target, or why the report cannot say. The files that import a package stand for it."""
    files = set(resolved.files) or {row.file for row in resolved.direct}
    rows = context.rows(coverage.PROBE)
    measured = [row for row in rows if row.file in files]
    if not any(row.tests for row in rows):
        return "it does not say which test ran which line"
    if not measured:
        return "it does not hold this"
    found = []
    for name in sorted({name for row in measured for name in row.tests}):
        if not (test := context.derived(_named)[name]):
            return f"the file of its test {name} is not known"
        found.append(test)
    if not found:
        return "no test that it names ran this"
    return sorted(found, key=lambda test: (prominence(test.file), test.line))


def _named(context: Context) -> dict[str, Test | None]:
    """Where each of the coverage report's tests is. Of several files of its name, one that defines it is preferred."""
    lines = {(row.file, row.name): row.line for row in context.rows_with(definitions.PROBE, "test")}

    def place(name: str) -> Test | None:
        name_alone = name.partition("[")[0] if "::" in name else name
        parts = name_alone.replace("::", ".").split(".")
        options = [
            Test(file, lines.get((file, ".".join(parts[-2:]))) or lines.get((file, parts[-1]), 1), name)
            for profile in PROFILES.values()
            for file in profile.names.test_files(context.index, name)
        ]
        return min(options, key=lambda test: test.line == 1, default=None)

    return {name: place(name) for name in {name for row in context.rows(coverage.PROBE) for name in row.tests}}


def _by_imports(context: Context, resolved: ResolvedTarget) -> Iterator[Test]:
    graph, suites = context.derived(Graph), {row.file for row in context.rows(tests.PROBE)}
    queue = deque((file, 1, 0) for file in resolved.files)
    queue += ((row.file, row.line, 1) for row in resolved.direct if row.kind != "type")
    seen = set()
    while queue:
        file, line, depth = queue.popleft()
        if file in seen:
            continue
        seen.add(file)
        if file in suites:
            yield Test(file, line, depth=depth)
        queue += ((row.file, row.line, depth + 1) for row in graph.into.get(file, ()) if row.kind != "type")
        for profile in PROFILES.values():
            queue += ((other, 1, depth + 1) for other in profile.names.also_loaded_by(context.index, file))
