"""Finds the commands that the settings of Fly, Render, Railway and Heroku run in the image of one Dockerfile."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from codegenie.context.facts import Context
from codegenie.errors import BadInput
from codegenie.gather.probes.runtime import shell_syntax
from codegenie.gather.source import SourceText
from codegenie.repo.paths import folder_of, join, role_of, upwards
from codegenie.tasks.distroless.deployments import DeployedCommand, Deployment, stage_named
from codegenie.tasks.distroless.dockerfile import Declined, Dockerfile, Words
from codegenie.text import jsontext, nested, tomltext

_OWN_COMMAND = "CMD"


class _PlatformCommand(NamedTuple):
    dockerfile: str  # from the folder of the settings
    field: str
    words: Words
    follows_entrypoint: bool
    stage: str = ""
    from_above: bool = False  # `dockerfile` may be from a folder above that of the settings


def _words(command: Any) -> Words:
    """A command that is written as a list of words, or as one text."""
    if not isinstance(command, str):
        return tuple(nested.texts(command))
    return ("/bin/sh", "-c", command) if shell_syntax.features(command) else tuple(shell_syntax.split(command))


def _settings(source: SourceText) -> Any:
    if source.language == "YAML":
        return next(iter(source.yaml), None)
    return jsontext.load(source.file) if source.language == "JSON" else tomltext.load(source.file)


def _fly(settings: Any) -> Iterator[_PlatformCommand]:
    if nested.text(settings, "build", "builder"):  # a buildpack
        return
    dockerfile, stage = (nested.text(settings, "build", key) for key in ("dockerfile", "build-target"))
    release = nested.at(settings, "deploy", "release_command")
    commands = nested.table(settings, "processes") | {"release_command": release}
    # Each run is a field's name, an entrypoint that may be empty, and a command.
    entrypoint = tuple(nested.texts(settings, "experimental", "entrypoint"))
    runs = [(field, entrypoint, _words(nested.text(text))) for field, text in commands.items() if text]
    runs.append(("command", entrypoint, _words(nested.at(settings, "experimental", "cmd"))))
    runs.append(("exec", _words(nested.at(settings, "experimental", "exec")), ()))
    for owner in (settings, nested.table(settings, "http_service"), *nested.array(settings, "services")):
        for check in nested.array(owner, "machine_checks"):
            if not nested.text(check, "image"):
                first, rest = (_words(nested.at(check, key)) for key in ("entrypoint", "command"))
                runs.append(("machine check", first, rest))
    for field, first, rest in runs:
        yield _PlatformCommand(dockerfile, field, first + rest, not first, stage)


def _render(settings: Any) -> Iterator[_PlatformCommand]:
    projects = nested.array(settings, "projects")
    environments = [each for project in projects for each in nested.array(project, "environments")]
    groups = [settings, nested.table(settings, "ungrouped"), *environments]
    for service in (service for group in groups for service in nested.array(group, "services")):
        if "docker" in (nested.text(service, "runtime"), nested.text(service, "env")):
            root, path = nested.text(service, "rootDir") or ".", nested.text(service, "dockerfilePath") or "Dockerfile"
            for field in ("dockerCommand", "preDeployCommand", "initialDeployHook"):
                # Render is described both as replacing CMD and as replacing ENTRYPOINT, so both must work.
                words = _words(nested.text(service, field))
                yield from (_PlatformCommand(f"{root}/{path}", field, words, follows) for follows in (True, False))


def _railway(settings: Any) -> Iterator[_PlatformCommand]:
    """A Dockerfile's path is from the service's root, which only Railway's dashboard knows."""
    for part in (settings, *nested.table(settings, "environments").values()):
        path = nested.text(part, "build", "dockerfilePath") or nested.text(settings, "build", "dockerfilePath")
        for field in ("startCommand", "preDeployCommand"):
            for text in nested.texts(part, "deploy", field) or nested.texts(settings, "deploy", field):
                yield _PlatformCommand(path, field, _words(text), False, from_above=bool(path))


def _heroku(settings: Any) -> Iterator[_PlatformCommand]:
    """Heroku starts each of these through a shell, and also the CMD of an image that has no ENTRYPOINT."""
    processes = nested.table(settings, "run") | {"release": nested.at(settings, "release")}
    for name, process in processes.items():
        image = nested.at(settings, "build", "docker", nested.text(process, "image") or name)
        dockerfile = nested.text(image) or nested.text(image, "dockerfile")
        if dockerfile and (text := nested.text(process) or " ".join(nested.texts(process, "command"))):
            yield _PlatformCommand(dockerfile, name, ("/bin/sh", "-c", text), False, nested.text(image, "target"))
    for name, image in nested.table(settings, "build", "docker").items():
        if not processes.get(name):
            dockerfile = nested.text(image) or nested.text(image, "dockerfile")
            yield _PlatformCommand(dockerfile, _OWN_COMMAND, (), True, nested.text(image, "target"))


_READERS = {"fly": _fly, "render": _render, "railway": _railway, "heroku": _heroku}
_SETTINGS = re.compile(
    r"(?:^|/)(fly(?:[.-][\w.-]+)?\.toml|fly\.(?:json|yaml)|render\.yaml|railway(?:[.-][\w.-]+)?\.(?:json|toml)|heroku\.yml)$"
)


def _dockerfile(context: Context, settings: str, command: _PlatformCommand) -> str | None:
    folders = upwards(folder_of(settings)) if command.from_above else [folder_of(settings)]
    paths = (join(folder, command.dockerfile or "Dockerfile") for folder in folders)
    return next((path for path in paths if path and path in context.files), None)


def of_image(context: Context, file: Dockerfile) -> Iterator[Deployment]:
    """The platforms' deployments of a Dockerfile's image. Raises Declined for settings that cannot be read."""
    for path in context.paths:
        if not (name := _SETTINGS.search(path)) or role_of(path) != "source":
            continue
        source, reader = context.source(path), _READERS[re.split(r"[.-]", name[1])[0]]
        try:
            commands = list(reader(_settings(source)))
        except BadInput as error:
            raise Declined(path, 1, f"What it runs in the image is not known, as {error}.") from error
        for command in commands:
            if _dockerfile(context, path, command) != file.path:
                continue
            if command.field == _OWN_COMMAND:
                yield Deployment(stage_named(file, command.stage), [], needs_entrypoint_at=path)
            elif command.words:
                line = source.line_at(max(0, source.text.find(command.words[-1])))
                use = DeployedCommand(path, line, command.field, command.words, command.follows_entrypoint)
                yield Deployment(stage_named(file, command.stage), [use])
