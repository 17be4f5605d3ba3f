"""Turns Compose services, Kubernetes containers and Helm values into rows of one shape."""

from collections.abc import Iterator
from typing import Any

from codegenie.gather.probes.repository import orchestration
from codegenie.gather.probes.runtime.launch import ContainerVariable, Invocation, invocation, variable
from codegenie.gather.probes.runtime.shell_syntax import split
from codegenie.gather.records import Record
from codegenie.text import nested

_COMPOSE_SECURITY = (
    "user", "privileged", "network_mode", "pid", "ipc", "cap_add", "cap_drop", "read_only", "security_opt",
)  # fmt: skip
NULL = ("null", "~")  # as text, which is how YAML's scalars are read
_POD_SECURITY = ("hostNetwork", "hostPID", "hostIPC")
_CONTEXT = ("runAsUser", "runAsNonRoot", "privileged", "allowPrivilegeEscalation", "readOnlyRootFilesystem")
_HOOKS = ("livenessProbe", "readinessProbe", "startupProbe", "lifecycle.postStart", "lifecycle.preStop")


class SecuritySetting(Record, frozen=True):
    name: str  # as its file has it
    value: str
    line: int


class ContainerMount(Record, frozen=True):
    source: str
    target: str
    line: int
    host: bool = False  # the source is a path on the host


class Deployed(Record, frozen=True):
    """A service, one container of a workload, or a file of another tool."""

    file: str
    line: int
    tool: str
    kind: str
    name: str | None = None
    namespace: str | None = None
    container: str | None = None
    image: str | None = None
    build: str | None = None  # the context
    dockerfile: str | None = None
    target: str | None = None  # the stage that is built
    version: str | None = None
    replicas: str | None = None
    ports: tuple[str, ...] = ()
    includes: tuple[str, ...] = ()  # the resources of a kustomization, or the charts that a chart depends on
    commands: dict[str, Invocation] = {}  # by field  # noqa: RUF012
    security: tuple[SecuritySetting, ...] = ()
    mounts: tuple[ContainerMount, ...] = ()
    environment: tuple[ContainerVariable, ...] = ()


def _settings(owner: Any, names: tuple[str, ...], prefix: str = "") -> list[SecuritySetting]:
    values = ((name, value) for name in names for value in nested.texts(owner, name))
    return [SecuritySetting(prefix + name, value, nested.line(value)) for name, value in values]


def _security(pod: Any, pod_context: Any, context: Any) -> tuple[SecuritySetting, ...]:
    """A container's security settings. Its own win over its pod's."""
    merged = nested.table(pod_context) | nested.table(context)
    capabilities = _settings(merged.get("capabilities"), ("add", "drop"), "capabilities.")
    return (*_settings(pod, _POD_SECURITY), *_settings(merged, _CONTEXT), *capabilities)


def _environment(container: dict[str, Any]) -> tuple[ContainerVariable, ...]:
    return tuple(variable(*entry) for entry in orchestration.environment(container))


def _compose_commands(body: dict[str, Any]) -> Iterator[tuple[str, Invocation]]:
    for key in ("entrypoint", "command"):
        if body.get(key) in NULL:
            continue
        # Compose splits a string into words, and starts no shell.
        if words := split(nested.text(body, key)) or nested.texts(body, key):
            yield key, invocation("exec", words, nested.line(body, key))
    check = nested.table(body, "healthcheck")
    test = ["CMD-SHELL", text] if (text := nested.text(check, "test")) else nested.texts(check, "test")
    if len(test) > 1:
        yield "healthcheck", invocation("exec" if test[0] == "CMD" else "shell", test[1:], nested.line(check, "test"))
    for key in ("post_start", "pre_stop"):
        for number, hook in enumerate(nested.array(body, key)):
            if words := split(nested.text(hook, "command")) or nested.texts(hook, "command"):
                yield f"{key}[{number}]", invocation("exec", words, nested.line(hook, "command"))


def _compose_mount(entry: Any) -> ContainerMount:
    source, target = nested.text(entry, "source"), nested.text(entry, "target")
    if isinstance(entry, str):
        parts = entry.replace(":-", "\0").split(":")  # `${NAME:-default}` has a colon too
        source, target = (part.replace("\0", ":-") for part in (parts[:2] if len(parts) > 1 else ("", parts[0])))
    return ContainerMount(source, target, nested.line(entry), source.startswith(("/", ".", "~", "$")))


def compose_service(name: str, body: dict[str, Any]) -> Deployed:
    ports = (
        nested.text(port) or ":".join(filter(None, (nested.text(port, "published"), nested.text(port, "target"))))
        for port in (*nested.array(body, "ports"), *nested.array(body, "expose"))
    )
    return Deployed(
        "",
        nested.line(name),
        "Compose",
        "service",
        name,
        image=nested.text(body, "image") or None,
        build=(nested.text(body, "build") or nested.text(body, "build", "context") or ".") if "build" in body else None,
        dockerfile=nested.text(body, "build", "dockerfile") or None,
        target=nested.text(body, "build", "target") or None,
        replicas=nested.text(body, "deploy", "replicas") or nested.text(body, "scale") or None,
        ports=tuple(filter(None, ports)),
        commands=dict(_compose_commands(body)),
        security=tuple(_settings(body, _COMPOSE_SECURITY)),
        mounts=tuple(map(_compose_mount, nested.array(body, "volumes"))),
        environment=_environment(body),
    )


def _pod_commands(container: dict[str, Any]) -> Iterator[tuple[str, Invocation]]:
    if words := [*nested.texts(container, "command"), *nested.texts(container, "args")]:
        key = "command" if "command" in container else "args"
        yield key, invocation("exec", words, nested.line(container, key))
    for hook in _HOOKS:
        if words := nested.texts(action := nested.table(container, *hook.split("."), "exec"), "command"):
            yield hook, invocation("exec", words, nested.line(action, "command"))


def _pod_mounts(pod: dict[str, Any], container: dict[str, Any]) -> Iterator[ContainerMount]:
    hosts = {nested.text(each, "name"): nested.text(each, "hostPath", "path") for each in nested.array(pod, "volumes")}
    for mount in nested.array(container, "volumeMounts"):
        path = hosts.get(name := nested.text(mount, "name"))
        yield ContainerMount(path or name, nested.text(mount, "mountPath"), nested.line(path or mount), bool(path))


def workload(document: dict[str, Any]) -> Iterator[Deployed]:
    template = orchestration.pod_template(document)
    pod = nested.table(template, "spec")
    for container in orchestration.containers(template) or ([{}] if template else []):
        yield Deployed(
            "",
            nested.line(container or document),
            "Kubernetes",
            document["kind"],
            nested.text(document, "metadata", "name") or None,
            nested.text(document, "metadata", "namespace") or None,
            nested.text(container, "name") or None,
            nested.text(container, "image") or None,
            replicas=nested.text(document, "spec", "replicas") or None,
            ports=tuple(filter(None, (nested.text(p, "containerPort") for p in nested.array(container, "ports")))),
            commands=dict(_pod_commands(container)),
            security=_security(pod, pod.get("securityContext"), container.get("securityContext")),
            mounts=tuple(_pod_mounts(pod, container)),
            environment=_environment(container),
        )


def helm_values(path: str, values: dict[str, Any], name: str = "") -> Iterator[Deployed]:
    """A row for the top table, and for each below it with an image or security settings, by `helm create`'s keys."""
    parts = (nested.text(values, "image", key) for key in ("registry", "repository"))
    image = nested.text(values, "image") or "/".join(filter(None, parts))
    for key, sign in (("tag", ":"), ("digest", "@")):
        if image and (text := nested.text(values, "image", key)):
            image += sign + text
    context = values.get("containerSecurityContext") or values.get("securityContext")
    security = _security(values, values.get("podSecurityContext"), context)
    replicas = nested.text(values, "replicaCount") or nested.text(values, "replicas")
    if not name or image or security or replicas:
        yield Deployed(
            path,
            nested.line(values),
            "Helm",
            "values",
            name or None,
            image=image or None,
            replicas=replicas or None,
            ports=(*nested.texts(values, "service", "port"), *nested.texts(values, "containerPort")),
            commands=dict(_pod_commands(values)),
            security=security,
            environment=_environment(values),
        )
    for key, value in values.items():
        if isinstance(value, dict) and key not in ("image", "env"):
            yield from helm_values(path, value, f"{name}.{key}" if name else key)
