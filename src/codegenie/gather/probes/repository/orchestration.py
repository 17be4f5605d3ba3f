"""Recognises Compose files and Kubernetes objects by their content, whatever their files are called."""

import re
from collections.abc import Iterator
from typing import Any

from codegenie.errors import BadInput
from codegenie.gather.contract import Select
from codegenie.gather.source import SourceText
from codegenie.text import nested

YAML = Select(languages=("YAML",))

_COMPOSE_KEYS = {"version", "name", "services", "volumes", "networks", "secrets", "configs", "include", "models"}
_SERVICE_KEYS = {
    "image", "build", "extends", "ports", "environment", "env_file", "volumes", "command", "entrypoint", "depends_on",
    "privileged", "cap_add", "network_mode", "user", "healthcheck", "deploy", "pid", "links",
}  # fmt: skip
_WITH_TEMPLATE = {
    "Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "Job", "Rollout",
    "DeploymentConfig", "Service",
}  # fmt: skip


def documents(source: SourceText) -> list[Any]:
    """A file's YAML documents. A template is not YAML until it is rendered, so it has none."""
    if re.search(r"\{\{[^{}\n]*\.(?:Values|Release|Chart)\b", source.text):
        return []
    try:
        return source.yaml
    except BadInput:
        if re.search(r"(?m)(?:^|[:-] )[ \t]*+\{[{%]", source.text):
            return []
        raise


def compose_services(source: SourceText) -> Iterator[tuple[str, dict[str, Any]]]:
    data = source.unmasked
    if b"services" not in data or not re.search(rb"(?m)^[\"']?services\W", data):
        return
    for document in documents(source):
        services = nested.table(document, "services")
        if any(_SERVICE_KEYS.intersection(nested.table(body)) for body in services.values()) and all(
            key in _COMPOSE_KEYS or key.startswith("x-") for key in document
        ):
            yield from ((name, nested.table(body)) for name, body in services.items())


def objects(source: SourceText) -> Iterator[dict[str, Any]]:
    """Each object with an `apiVersion` and a `kind`. Backstage's and OpenSLO's have them too."""
    pending = documents(source)[::-1] if b"apiVersion" in source.unmasked and b"kind" in source.unmasked else []
    while pending:
        kind = nested.text(document := pending.pop(), "kind")
        if isinstance(document, list) or kind.endswith("List"):
            pending += reversed(nested.array(document) or nested.array(document, "items"))
        elif kind and nested.text(document, "apiVersion"):
            yield document


def pod_template(document: dict[str, Any]) -> dict[str, Any]:
    """The template of the pod that an object runs, or an empty table. Knative's kind of Service runs one."""
    kind = nested.text(document, "kind")
    if kind == "CronJob":
        return nested.table(document, "spec", "jobTemplate", "spec", "template")
    if kind in _WITH_TEMPLATE:
        return nested.table(document, "spec", "template")
    return document if kind == "Pod" else {}


def containers(template: dict[str, Any]) -> list[dict[str, Any]]:
    listed = (*nested.array(template, "spec", "containers"), *nested.array(template, "spec", "initContainers"))
    return [container for container in listed if isinstance(container, dict)]


def environment(container: dict[str, Any]) -> Iterator[tuple[str, str | None, int]]:
    """The name, value and line of each variable, from a table, a list of `name=value`, or a list of tables."""
    given = container.get("environment") or container.get("env")
    for name, value in nested.table(given).items():
        yield name, nested.text(value) or None, nested.line(name)
    for entry in nested.array(given):
        if isinstance(entry, str):
            name, _, value = entry.partition("=")
            yield name, value or None, nested.line(entry)
        elif name := nested.text(entry, "name"):
            yield name, nested.text(entry, "value") or None, nested.line(name)
