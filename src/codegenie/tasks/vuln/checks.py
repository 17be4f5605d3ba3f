"""Sets up one project's gates from the flags, the settings and the environment that its repository describes."""

import hashlib
import posixpath
from functools import partial

from codegenie import __version__
from codegenie.ecosystems.project import Project, Tree, WorkArea
from codegenie.environment.diagnose import cause_of
from codegenie.environment.model import Environment
from codegenie.environment.trial import furnished
from codegenie.proof.baseline import Commands
from codegenie.proof.gates import Gates
from codegenie.proof.remembered import Remembered
from codegenie.proof.steps import StepRunner
from codegenie.repo.files import Changed
from codegenie.tasks.request import Request


def open_gates(request: Request, project: Project, area: WorkArea, environment: Environment, untouched: Tree) -> Gates:
    file = untouched.inventory.file

    def diagnose(failure: str) -> str | None:
        cause = cause_of(environment, failure)
        return cause.sentence(posixpath.dirname(file)) if cause else None

    furnish = partial(furnished, environment=environment, box=area.box, grants=area.grants, channel=area.channel)
    steps = StepRunner(project.runner, area.box, area.checkout, area.prefix, furnish, diagnose)
    commands = _commands(request, file, environment)
    return Gates(steps, untouched, commands, _remembered(request, area, [file, commands, environment]))


def _remembered(request: Request, area: WorkArea, conditions: list[object]) -> Remembered | None:
    """None if the tests can reach something outside the commit, which may change between runs."""
    grants = request.grants
    if grants.routes or grants.readable or grants.writable or not area.box.isolated or isinstance(area.files, Changed):
        return None
    repo = request.repo
    settings = [__version__, repo.commit, repo.prefix, area.box.kind, request.limits, sorted(grants.env.items())]
    return Remembered(hashlib.sha256(repr([*settings, *conditions]).encode()).hexdigest(), request.now)


def _commands(request: Request, lockfile: str, environment: Environment) -> Commands:
    """A flag wins over the repository's config, and that over the user's."""
    options, configured = request.options, request.config.commands_for(lockfile)

    def first(*commands: str | None) -> str | None:
        return next((command for command in commands if command is not None), None)

    return Commands(
        test=first(options.test_command, *(c.test_command for c in configured)) or None,
        build=first(options.build_command, *(c.build_command for c in configured)),
        setup=first(options.setup_command, *(c.setup_command for c in configured), request.user.sandbox.setup_command),
        install_scripts=not options.no_install_scripts,
        steps=tuple(step.command for step in environment.steps),
        job_test=environment.test.command if environment.test else None,
    )
