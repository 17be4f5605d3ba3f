"""OpenVEX 0.2.0. The product of a statement is the project, and the package is its subcomponent."""

import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence

from codegenie import __version__
from codegenie.ecosystems.model import Pin
from codegenie.scan.findings import Finding
from codegenie.scan.formats import purls
from codegenie.scan.formats.results import Results, advisory_url
from codegenie.text.jsontext import Object

# Each status, with the field that holds its text.
_STATUSES = {
    None: ("under_investigation", "status_notes"),
    "affected": ("affected", "action_statement"),
    "not_affected": ("not_affected", "impact_statement"),
}


def document(results: Results) -> Object | None:
    """The document, or None if there is nothing to state: the schema allows none without a statement."""
    statements = list(_statements(results))
    if not statements:
        return None
    return {
        "@context": "https://openvex.dev/ns/v0.2.0",
        "@id": uuid.uuid4().urn,
        "author": f"The maintainers of {results.name}",
        "timestamp": results.timestamp,
        "version": 1,
        "tooling": f"codegenie {__version__}",
        "statements": statements,
    }


def _statements(results: Results) -> Iterator[Object]:
    products = defaultdict(list)
    for inventory in results.inventories:
        _, product = purls.project(inventory, results.name, results.revision)
        for file in inventory.lockfiles:
            products[file].append(product)
    claims = [
        *((f, [f.version], *_STATUSES[status], text) for f, status, text in results.claims()),
        *((f, versions, "fixed", "status_notes", note) for f, versions, note in results.fixed),
    ]
    present = {(p, name) for f in (*results.open, *results.ignored) for p in products[f.file] for name in f.names}
    stated = set()
    # Where two files of a product disagree, the first claim stands, which is the weaker.
    for finding, versions, status, field, text in claims:
        for product in products[finding.file]:
            key = (product, finding.id, finding.package, *versions)
            if key in stated or (status == "fixed" and any((product, name) in present for name in finding.names)):
                continue
            stated.add(key)
            yield _statement(finding, product, versions) | {"status": status} | ({field: text} if text else {})


def _statement(finding: Finding, product: str, versions: Sequence[str]) -> Object:
    parts = [{"@id": purls.purl(finding.ecosystem, Pin(finding.package, version))} for version in versions]
    return {
        "vulnerability": {
            "@id": advisory_url(finding.id),
            "name": finding.id,
            "description": finding.summary,
            "aliases": finding.aliases,
        },
        "products": [{"@id": product, **({"subcomponents": parts} if parts else {})}],
    }
