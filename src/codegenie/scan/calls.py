"""Says of each finding whether the project's code reaches it, where its ecosystem can tell."""

from collections.abc import Sequence
from typing import TypeVar

from msgspec.structs import replace

from codegenie.advisories.index import Index
from codegenie.ecosystems.contract import Flaw, Lookups
from codegenie.ecosystems.fixtures import is_fixture
from codegenie.ecosystems.model import Inventory
from codegenie.ecosystems.supported import ecosystem_named
from codegenie.errors import Unavailable
from codegenie.scan.findings import Finding, Scan

Found = TypeVar("Found", bound=Finding)


def with_calls(scan: Scan, inventories: Sequence[Inventory], index: Index, lookups: Lookups) -> Scan:
    calls: dict[tuple[str, str, str, str], tuple[str, ...]] = {}
    warnings = []
    for inventory in inventories:
        if not (find_calls := ecosystem_named(inventory.ecosystem).find_calls) or is_fixture(inventory.file):
            continue
        flaws = {f: _flaw(f, index) for f in (*scan.findings, *scan.ignored) if f.file in inventory.lockfiles}
        try:
            reached = find_calls(lookups, inventory, list(dict.fromkeys(flaws.values()))) if flaws else {}
        except Unavailable as error:
            warnings.append(f"{inventory.file}: it is not known which flaws are reached: {str(error).rstrip('.')}.")
            continue
        calls |= {(f.file, *f.pin, f.id): reached[flaw] for f, flaw in flaws.items() if flaw in reached}

    def marked(findings: Sequence[Found]) -> list[Found]:
        pairs = ((f, calls.get((f.file, *f.pin, f.id))) for f in findings)
        return [f if chain is None else replace(f, reached=bool(chain), reached_by=chain) for f, chain in pairs]

    lists = {name: marked(getattr(scan, name)) for name in ("findings", "ignored", "expired")}
    return replace(scan, **lists, warnings=scan.warnings + warnings)


def _flaw(finding: Finding, index: Index) -> Flaw:
    known = index.vulnerabilities(finding.ecosystem, finding.package)
    records = (record for each in known if finding.id in each.names for record in each.matching(finding.version))
    imports = [each for record in records for each in record.imports]
    symbols = tuple(dict.fromkeys((each.path, tuple(each.symbols)) for each in imports))
    return Flaw(finding.pin, finding.id, symbols, frozenset(system for each in imports for system in each.goos))
