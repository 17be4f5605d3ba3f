"""Decides whether the commands that deployments run in the old image will also run in the new one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from codegenie.gather.probes.repository.deployed import Deployed
from codegenie.gather.probes.runtime import shell_syntax
from codegenie.gather.probes.runtime.shell_syntax import inline_script, program
from codegenie.secrets.redact import short
from codegenie.tasks.distroless import start, system
from codegenie.tasks.distroless.deployments import DeployedCommand
from codegenie.tasks.distroless.dockerfile import Declined, Words
from codegenie.tasks.distroless.leftovers import Leftovers, within
from codegenie.tasks.distroless.service import Service
from codegenie.tasks.distroless.start import Start
from codegenie.tasks.distroless.targets import Target
from codegenie.tasks.report import Blocker

_ANY_COMMAND = ("any-program", "any-argument")


@dataclass(frozen=True)
class Overrides:
    commands: list[Words]  # in full, each from its program on
    programs: list[str]  # that the new image must have, by name or by path
    without_entrypoint: bool  # a command that takes CMD's place names its own program
    blockers: list[Blocker]


def of_service(service: Service, started: Start, target: Target) -> Overrides:
    commands, blockers = list[Words](), list[Blocker]()
    relying, standalone = list[DeployedCommand](), list[DeployedCommand]()
    own = [each for each in service.deployments if each.stage is service.file.final]
    for use in dict.fromkeys(use for each in own for use in each.uses):
        try:
            if use.follows_entrypoint and (words := _as_arguments(service, started, use)):
                commands.append(words)
                relying.append(use)
            else:
                _check_program(service, started, target, use)
                commands.append(use.words)
                standalone.append(use)
        except Declined as declined:
            blockers.append(declined.blocker)
    if without_entrypoint := any(use.follows_entrypoint for use in standalone):
        cure = f"start it with {target.runtime}, as the other commands do"
        blockers += [_declined(use, f"relies on the base's ENTRYPOINT; {cure}").blocker for use in relying]
        reason = (
            "It gives CMD to a shell unless the image has an ENTRYPOINT, and other commands need an image with none; "
            "start those with an entrypoint of their own."
        )
        blockers += [Blocker(each.needs_entrypoint_at, 1, reason) for each in own if each.needs_entrypoint_at]
    blockers += [blocker for each in own for row in each.rows for blocker in _of_account(service, row, target)]
    return Overrides(commands, [use.words[0] for use in standalone], without_entrypoint, blockers)


def _of_account(service: Service, row: Deployed, target: Target) -> Iterator[Blocker]:
    """The settings that count on the old image's user."""
    for setting in row.security:
        if setting.name == "user" and not re.match(r"\d|\$|root\b", setting.value):
            reason = f"The new image has no account {short(setting.value)}; give the number {target.user}."
            yield Blocker(row.file, setting.line, reason)
    for mount in row.mounts:
        if within(mount.target, "/root") and not Leftovers(service).has(mount.target):
            reason = f"It mounts {mount.target}, and only root may enter /root; set ENV HOME=/home/app, and use that."
            yield Blocker(row.file, mount.line, reason)


def _declined(use: DeployedCommand, what: str) -> Declined:
    text = inline_script(use.words) or " ".join(use.words)
    return Declined(use.file, use.line, f"The {use.field} `{short(text, 80)}` {what}.")


def _followed(service: Service, use: DeployedCommand, words: Words) -> Start:
    try:
        return start.Follower(service, use.file, use.line, can_expand=True).follow(words)
    except Declined as declined:
        raise _declined(use, f"cannot be kept: {declined.blocker.reason.rstrip('.')}") from declined


def _as_arguments(service: Service, started: Start, use: DeployedCommand) -> Words | None:
    """The whole command, if the new ENTRYPOINT takes these words as the old one did. None if they name a program."""
    entrypoint = start.entrypoint_of(service.file)
    if not entrypoint:
        words = start.after_base_entrypoint(service.file.final, use.words)
        return words if words != use.words else None
    if not started.words:  # the ENTRYPOINT is a blocker already
        return None
    if started.kept is not None and not started.expanded:
        words = (*started.words[: len(started.words) - started.kept], *use.words)
        if _followed(service, use, (*entrypoint, *use.words)).words == words:
            return words
    elif (wrapper := _followed(service, use, (*entrypoint, *_ANY_COMMAND))).words == _ANY_COMMAND:
        if wrapper.supervised and program(use.words) not in system.HANDLE_SIGTERM:
            cure = "handle SIGTERM in the program, and take the init out of ENTRYPOINT"
            raise _declined(use, f"is stopped through {wrapper.through[0]}, which the target lacks; {cure}")
        return None
    raise _declined(use, "is read by an ENTRYPOINT that cannot stay; override the entrypoint with the whole command")


def _check_program(service: Service, started: Start, target: Target, use: DeployedCommand) -> None:
    """Raises Declined unless the new image has the program that the command starts."""
    name, runtime = use.words[0], target.runtime
    if (script := inline_script(use.words)) is not None:
        inner = dict.fromkeys(program(words) for words, _ in shell_syntax.started(script))
        missing = " and ".join(["a shell", *(each for each in inner if each not in (runtime, "exit"))][:2])
    elif indirect := [word for word in use.words[:3] if program([word]) in system.THROUGH_A_SHELL]:
        missing = f"{indirect[0]} and a shell"
    elif use.words[:2] == ("node", "--run"):
        missing = "a shell"
    elif name in ("node", target.program) if runtime == "node" else _is_in_environment(service, started, name):
        return
    else:
        missing = name
    raise _declined(use, f"needs {missing}, which the new image lacks; write it as a list that starts with {runtime}")


def _is_in_environment(service: Service, started: Start, path: str) -> bool:
    """Whether the virtual environment has this program: Python, or one that a Python package installs."""
    name = program([path])
    if "/" in path and not re.search(r"(?:^|/)\.?v?env/bin/[^/]+$", path):
        return False
    if name in ("python", "python3") or name in system.PYTHON_PROGRAMS:
        return True
    if name in system.SYSTEM_PROGRAMS or system.is_spare(name):
        return False
    manifests = service.manifests("python", started.workdir)
    declared = {each.name for row in manifests for each in row.requires}
    declared |= {each.name for row in manifests for each in row.programs}
    return name in declared or name == program(started.words) or any(name == each for _, each in service.pip_installs())
