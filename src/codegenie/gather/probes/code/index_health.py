"""Each index that answers rest on, and how far it can be trusted."""

from typing import Literal

from codegenie.gather.contract import Inputs, Probe, View
from codegenie.gather.freshness import Freshness, Stale
from codegenie.gather.probes.code import imports, scip
from codegenie.gather.probes.organisation import documents
from codegenie.gather.probes.repository import languages
from codegenie.gather.probes.runtime import vulnerabilities
from codegenie.gather.probes.scans import coverage
from codegenie.gather.records import Facts, Record
from codegenie.gather.words import joined, listed, plural
from codegenie.repo.paths import PROGRAMMING

_INDEXES = (imports.PROBE, scip.PROBE, coverage.PROBE, documents.PROBE, vulnerabilities.PROBE)


class IndexState(Record, frozen=True):
    probe: str
    state: Literal["fresh", "stale", "absent", "failed"]
    freshness: Freshness | None = None


class Grammars(Record, frozen=True):
    unparsed: list[str]  # languages of the source that the code probes cannot read


def _run(view: View) -> Facts[IndexState]:
    rows = []
    for probe in _INDEXES:
        overview = view.overview(probe)
        if overview.status != "ok":
            rows.append(IndexState(probe.name, "absent" if overview.status == "skipped" else "failed"))
        elif isinstance(overview.freshness, Stale):
            rows.append(IndexState(probe.name, "stale", overview.freshness))
        elif probe is documents.PROBE and not overview.count:
            rows.append(IndexState(probe.name, "absent"))
        elif overview.freshness:
            rows.append(IndexState(probe.name, "fresh", overview.freshness))
    states = {row.state: [each.probe for each in rows if each.state == row.state] for row in rows}
    unparsed = [
        row for row in view.rows(languages.PROBE) if row.name in PROGRAMMING and row.source_lines and not row.parsed
    ]
    sizes = joined((f"{row.name} ({plural(row.source_lines, 'line')})" for row in unparsed), 8)
    sentences = [
        " ".join(f"{state.capitalize()}: {listed(names)}." for state, names in states.items()),
        f"What is said of imports, definitions and calls leaves out the source in {sizes}." if unparsed else "",
    ]
    return Facts(rows, sentences, Grammars([row.name for row in unparsed]))


PROBE = Probe("index_health", "code", _run, IndexState, Grammars, Inputs(probes=(*_INDEXES, languages.PROBE)))
