"""A CycloneDX 1.6 bill of materials, with the dependency graph and the vulnerabilities."""

import uuid
from collections import defaultdict
from collections.abc import Iterator

from codegenie import __version__
from codegenie.ecosystems.model import Inventory, Package, Pin
from codegenie.scan.findings import Finding
from codegenie.scan.formats import purls
from codegenie.scan.formats.results import Results, advisory_url
from codegenie.scan.render import one_line, unchecked_lines
from codegenie.text.jsontext import Object

_REPOSITORY = "repository"
_MAX_VERSION = 1024  # the schema's limit
_STATES = {None: "in_triage", "affected": "exploitable", "not_affected": "not_affected"}


class _Components:
    """The components and their graph. Each project has its own, as two can resolve one package differently."""

    def __init__(self) -> None:
        self.components: dict[str, Object] = {}
        self.graph: dict[str, set[str]] = defaultdict(set)
        self.locked: dict[tuple[str, Pin], set[str]] = defaultdict(set)
        self.projects: dict[str, set[str]] = defaultdict(set)

    def add(self, inventory: Inventory, results: Results) -> None:
        pin, url = purls.project(inventory, results.name, results.revision)
        self.components[inventory.file] = _component("application", inventory.file, pin, url)
        for file in inventory.lockfiles:
            self.projects[file].add(inventory.file)
        root = purls.root_of(inventory)
        refs = {
            place: inventory.file if package is root else self._add_package(inventory, package)
            for place, package in inventory.packages.items()
        }
        for edge in inventory.edges:
            if edge.child is not None and edge.parent in refs:
                self.graph[refs[edge.parent]].add(refs[edge.child])
        # Workspaces, and what a flat list of pins names, belong to the project though no edge says so.
        needed = {edge.child for edge in inventory.edges}
        self.graph[inventory.file] |= {ref for place, ref in refs.items() if place not in needed}

    def _add_package(self, inventory: Inventory, package: Package) -> str:
        url = purls.purl(inventory.ecosystem if package.source == "registry" else purls.GENERIC, package.pin)
        ref = f"{inventory.file}#{url}"
        component = self.components.setdefault(
            ref, _component("library", ref, package.pin, url) | {"scope": "excluded"}
        )
        if package.location in inventory.production:
            component["scope"] = "required"
        if package.source == "registry":
            for file in package.files or [inventory.file]:
                self.locked[file, package.pin].add(ref)
        return ref


def document(results: Results) -> Object:
    bom = _Components()
    for inventory in results.inventories:
        bom.add(inventory, results)
    for finding in (*results.open, *results.ignored):
        if finding.malware:  # malware runs wherever it is installed, and readers may skip what is `excluded`
            for ref in bom.locked[finding.file, finding.pin]:
                bom.components[ref]["scope"] = "required"
    projects = {inventory.file for inventory in results.inventories}
    if len(projects) == 1:
        subject = bom.components.pop(*projects)
    else:
        pin = Pin(results.name, "")
        subject = _component("application", _REPOSITORY, pin, purls.purl(purls.GENERIC, pin, results.revision))
        bom.graph[_REPOSITORY] = projects
    remarks = {"not-checked": unchecked_lines(results.unchecked), "warning": results.warnings, "note": results.notes}
    return {
        "$schema": "http://cyclonedx.org/schema/bom-1.6.schema.json",
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "serialNumber": uuid.uuid4().urn,
        "version": 1,
        "metadata": {
            "timestamp": results.timestamp,
            "tools": {"components": [{"type": "application", "name": "codegenie", "version": __version__}]},
            "component": subject,
            "properties": [{"name": f"codegenie:{kind}", "value": text} for kind in remarks for text in remarks[kind]],
        },
        "components": list(bom.components.values()),
        "dependencies": [
            {"ref": ref, "dependsOn": sorted(bom.graph[ref] - {ref})} for ref in (subject["bom-ref"], *bom.components)
        ],
        "compositions": [{"aggregate": "incomplete", "assemblies": [subject["bom-ref"]]}] if results.unchecked else [],
        "vulnerabilities": list(_vulnerabilities(results, bom)),
    }


def _component(kind: str, ref: str, pin: Pin, url: str) -> Object:
    version = {"version": one_line(pin.version, _MAX_VERSION)} if pin.version else {}
    return {"type": kind, "bom-ref": ref, "name": pin.name, **version, "purl": url}


def _vulnerabilities(results: Results, bom: _Components) -> Iterator[Object]:
    """One entry for each advisory and package, unless its findings differ in what is said about them."""
    groups: dict[tuple[object, ...], tuple[Object, set[str]]] = {}
    states: dict[tuple[str, str], str] = {}
    for finding, status, detail in results.claims():
        state = _STATES[status]
        # A finding that has left the lockfile and lives on, as in a committed bundle, is the project's own.
        locked = bom.locked[finding.file, finding.pin] or bom.projects[finding.file]
        # Where two files disagree about a component, the first claim stands, which is the weaker.
        refs = {ref for ref in locked if states.setdefault((ref, finding.id), state) == state}
        if refs:
            key = (finding.id, finding.package, finding.severity, finding.fixed_in, state, detail)
            groups.setdefault(key, (_vulnerability(finding, state, detail), set()))[1].update(refs)
    return (entry | {"affects": [{"ref": ref} for ref in sorted(refs)]} for entry, refs in groups.values())


def _vulnerability(finding: Finding, state: str, detail: str) -> Object:
    advice = {"recommendation": f"Upgrade {finding.package} to {finding.fixed_in}."} if finding.fixed_in else {}
    return {
        "id": finding.id,
        "source": _source(finding.id),
        "references": [{"id": alias, "source": _source(alias)} for alias in finding.aliases],
        "ratings": [{"severity": finding.severity}],
        "description": finding.summary,
        **advice,
        "analysis": {"state": state, **({"detail": detail} if detail else {})},
    }


def _source(advisory: str) -> Object:
    return {"name": "OSV", "url": advisory_url(advisory)}
