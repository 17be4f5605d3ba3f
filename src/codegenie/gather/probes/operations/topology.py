"""Services and the edges between them, from Compose, Kubernetes and Backstage files."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, Literal

from msgspec.structs import replace

from codegenie.gather.contract import PerFile, Probe, View
from codegenie.gather.probes.repository import orchestration
from codegenie.gather.probes.runtime.launch import may_be_secret
from codegenie.gather.records import Facts, Record
from codegenie.gather.source import SourceText
from codegenie.gather.words import joined, listed, plural, quoted, tally
from codegenie.repo.paths import folder_of, role_of
from codegenie.text import nested

_RELATIONS = ("dependsOn", "dependencyOf", "providesApis", "consumesApis", "subcomponentOf")
_ENTITIES = ("Component", "API", "Resource", "System", "Domain")
_ROUTES = ("Ingress", "HTTPRoute", "GRPCRoute", "TCPRoute", "TLSRoute")
_NAMES_A_HOST = r"(?i)(?:host(?:name)?|addr(?:ess)?|server|url|uri|endpoint|broker|node|service|upstream)(?:e?s)?$"


class ServiceEdge(Record, frozen=True):
    kind: str
    to: str
    line: int
    through: str | None = None  # the variable that names the host


class ServiceNode(Record, frozen=True):
    file: str
    line: int
    source: Literal["Compose", "Kubernetes", "Backstage"]
    kind: str
    name: str
    namespace: str | None = None
    owner: str | None = None
    system: str | None = None
    edges: tuple[ServiceEdge, ...] = ()


class _UnlinkedNode(Record, frozen=True):
    """A node, with what is needed to find its edges to those in other files."""

    node: ServiceNode
    hosts: tuple[ServiceEdge, ...] = ()  # they may lie outside the repository
    aliases: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    selector: tuple[str, ...] = ()


def _hosts(container: dict[str, Any]) -> Iterator[ServiceEdge]:
    """The hosts that variables name. A bare word counts only under a name such as DB_HOST, and not POSTGRES_USER."""
    for name, value, line in orchestration.environment(container):
        is_host = re.search(_NAMES_A_HOST, name)
        if value and (is_host or not may_be_secret(name)):
            for piece in re.split(r"[\s,;]+", re.sub(r"\$\{\w+:?-([^${}]*)\}", r"\1", value)):
                address = piece.partition("://")[2] or piece
                host = re.fullmatch(r"([A-Za-z][\w.-]*)(:[\d$].*)?", address.partition("/")[0].rpartition("@")[2])
                if host and (is_host or host[2] or "://" in piece):
                    yield ServiceEdge("host", host[1], line, name)


def _edges(kind: str, names: list[str]) -> list[ServiceEdge]:
    return [ServiceEdge(kind, name, nested.line(name)) for name in names]


def _compose(name: str, body: dict[str, Any]) -> _UnlinkedNode:
    edges = _edges("depends_on", [*nested.texts(body, "depends_on"), *nested.table(body, "depends_on")])
    edges += (replace(edge, to=edge.to.partition(":")[0]) for edge in _edges("links", nested.texts(body, "links")))
    aliases = [
        alias for network in nested.table(body, "networks").values() for alias in nested.texts(network, "aliases")
    ]
    aliases += [*nested.texts(body, "container_name"), *nested.texts(body, "hostname")]
    node = ServiceNode("", nested.line(name), "Compose", "service", name, edges=tuple(edges))
    return _UnlinkedNode(node, tuple(_hosts(body)), tuple(aliases))


def _backends(spec: Any) -> Iterator[str]:
    backends = [nested.at(spec, "defaultBackend"), nested.at(spec, "backend")]
    for rule in nested.array(spec, "rules"):
        backends += (nested.at(path, "backend") for path in nested.array(rule, "http", "paths"))
        backends += nested.array(rule, "backendRefs")
    for each in backends:
        yield from (
            nested.texts(each, "service", "name") or nested.texts(each, "serviceName") or nested.texts(each, "name")
        )


def _pairs(labels: dict[str, Any]) -> tuple[str, ...]:
    return tuple(f"{key}={nested.text(value)}" for key, value in labels.items())


def _object(document: dict[str, Any]) -> _UnlinkedNode | None:
    kind, spec, name = document["kind"], document.get("spec"), nested.text(document, "metadata", "name")
    namespace = nested.text(document, "metadata", "namespace") or None
    node = ServiceNode("", nested.line(name), "Kubernetes", kind, name, namespace)
    if document["apiVersion"].startswith("backstage.io/"):
        edges = tuple(edge for key in _RELATIONS for edge in _edges(key, nested.texts(spec, key)))
        owner, system = nested.text(spec, "owner") or None, nested.text(spec, "system") or None
        node = replace(node, source="Backstage", owner=owner, system=system, edges=edges)
        return _UnlinkedNode(node) if kind in _ENTITIES else None
    if template := orchestration.pod_template(document):
        hosts = tuple(edge for container in orchestration.containers(template) for edge in _hosts(container))
        return _UnlinkedNode(node, hosts, labels=_pairs(nested.table(template, "metadata", "labels")))
    if kind == "Service" and document["apiVersion"] == "v1":
        node = replace(node, edges=tuple(_edges("externalName", nested.texts(spec, "externalName"))))
        return _UnlinkedNode(node, selector=_pairs(nested.table(spec, "selector")))
    routes = tuple(_edges("routes", list(_backends(spec))))
    return _UnlinkedNode(replace(node, edges=routes)) if kind in _ROUTES else None


def _read(source: SourceText) -> list[_UnlinkedNode]:
    found = [_compose(name, body) for name, body in orchestration.compose_services(source)]
    return found + [each for each in map(_object, orchestration.objects(source)) if each and each.node.name]


_PER_FILE = PerFile(orchestration.YAML, list[_UnlinkedNode], lambda view: _read)


def _scope(node: ServiceNode) -> tuple[str, str]:
    """The group in which names resolve: a folder's Compose files, or the Kubernetes files of one role."""
    return node.source, folder_of(node.file) if node.source == "Compose" else role_of(node.file)


def _may_be_in(node: ServiceNode, namespace: str | None) -> bool:
    """Whether a node may be in the namespace. An object without a namespace gets one when it is applied."""
    return not namespace or node.namespace in (None, namespace)


def _linked(found: list[_UnlinkedNode]) -> Iterator[ServiceNode]:
    by_host, by_label = defaultdict(list), defaultdict(list)
    for each in found:
        if each.node.kind.lower() == "service":
            for host in (each.node.name, *each.aliases):
                by_host[_scope(each.node), host].append(each.node)
        for label in each.labels:
            by_label[_scope(each.node), label].append(each)
    for each in found:
        node, scope, edges = each.node, _scope(each.node), list(each.node.edges)
        for edge in each.hosts:
            name, namespace = edge.to, node.namespace
            if node.source == "Kubernetes" and (dotted := re.fullmatch(r"([^.]+)\.([^.]+)(\.svc(?:\..*)?)?", name)):
                name, namespace = dotted[1], dotted[2]
                if not dotted[3] and all(other.namespace != namespace for other in by_host[scope, name]):
                    continue  # a domain, such as redis.io
            targets = (other for other in by_host[scope, name] if _may_be_in(other, namespace))
            edges += (replace(edge, to=other.name) for other in targets if other.name != node.name)
        for other in min((by_label[scope, label] for label in each.selector), key=len, default=[]):
            if set(each.selector) <= set(other.labels) and _may_be_in(other.node, node.namespace):
                edges.append(ServiceEdge("selects", f"{other.node.kind}/{other.node.name}", node.line))
        yield replace(node, edges=tuple(dict.fromkeys(edges)))


def _run(view: View) -> Facts[ServiceNode]:
    readings = view.readings(_PER_FILE).items()
    rows = list(_linked([replace(f, node=replace(f.node, file=path)) for path, found in readings for f in found]))
    rows.sort(key=lambda row: (role_of(row.file) != "source", -len(row.edges)))
    if not rows:
        return Facts(rows, ["No service is described in Compose, Kubernetes or Backstage files."])
    # A service may be described in several files, and reach another in several ways.
    graph: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for row in rows:
        graph[*_scope(row), row.namespace or "", row.kind, row.name] += (edge.to for edge in row.edges)
    counts = joined(f"{count:,} from {source}" for source, count in tally(node[0] for node in graph).items())
    edges = plural(sum(len(set(targets)) for targets in graph.values()), "edge")
    lines = {
        f"{quoted(name)} ({source} {kind}) is linked to {listed(targets)}.": None
        for (source, *_, kind, name), targets in list(graph.items())[:50]
        if targets
    }
    return Facts(rows, [f"A service graph of {plural(len(graph), 'node')} ({counts}) and {edges}.", *list(lines)[:5]])


PROBE = Probe("topology", "operations", _run, ServiceNode, per_file=_PER_FILE)
