"""Reads a project's test environment from the repository's own files, and runs nothing."""

import posixpath
from collections.abc import Collection
from datetime import date

from msgspec.structs import replace

from codegenie.config import REPO_CONFIG, ProjectCommands, RepoConfig
from codegenie.ecosystems.commands import read_text
from codegenie.ecosystems.model import Inventory
from codegenie.environment import declared
from codegenie.environment.candidates import Candidate, choose
from codegenie.environment.model import Environment, TestJob
from codegenie.environment.overrides import Overrides
from codegenie.environment.plan import plan
from codegenie.environment.runtime import RuntimeFacts
from codegenie.environment.scope import Scope
from codegenie.environment.variables import remember_secrets
from codegenie.errors import BadInput
from codegenie.repo.files import Files

_NO_FLAGS = ProjectCommands()


def describe(
    files: Files,
    inventory: Inventory,
    config: RepoConfig,
    prefix: str = "",
    given: Collection[str] = (),
    flags: ProjectCommands = _NO_FLAGS,
    locked_on: date | None = None,
) -> Environment:
    """Raises BadInput if the config is wrong.

    `files` are the whole repository's, and `prefix` leads to the folder that the inventory and the config are of.
    `given` has the variables that the user sets, and `flags` the commands. The lockfile last changed `locked_on`.
    """
    facts = RuntimeFacts(files, inventory, prefix)
    runtime = facts.choose(config, locked_on)
    scope = Scope(files, prefix, inventory, runtime.version)
    path = posixpath.join(prefix, REPO_CONFIG)
    written = read_text(files, path) if files.is_plain(path) else None
    overrides = Overrides(config, inventory.file, path, written.text if written else "", flags)
    job = overrides.ci_job
    chosen, warnings = choose(scope, job if isinstance(job, str) else None) if job else (None, [])
    found = Environment()
    if chosen:
        named = {name for action in chosen.actions for name in action.variables if not overrides.keeps_variables}
        found = plan(chosen.actions, scope, {*given, *overrides.variable_names, *named})
        found = replace(found, job=TestJob(chosen.job.name, file=chosen.job.file, line=chosen.job.line))
    try:
        found = _with_declared(found, scope, chosen, overrides.keeps_variables)
    except BadInput as error:
        warnings.append(f"its Compose services and example variables are not read: {error}")
        found = replace(found, services=tuple(declared.started_by_job(chosen, found.variables)) if chosen else ())
    found = overrides.apply(found)
    remember_secrets({variable.name: variable.value for variable in found.variables})
    variables = tuple(variable for variable in found.variables if variable.name not in given)
    found = replace(found, runtime=runtime, runs_on=facts.in_use(), declares=facts.declared())
    return replace(found, variables=variables, warnings=tuple(warnings))


def _with_declared(job: Environment, scope: Scope, chosen: Candidate | None, uses_example: bool) -> Environment:
    """Adds the services, and what the file of example variables has."""
    path = declared.example_of(scope) if uses_example else None
    examples = declared.example_variables(scope, path, job) if path else []
    services = declared.services(scope, chosen, job.variables, examples)
    copy = []
    if chosen and chosen.is_ci:
        examples = declared.beside_ci(examples, services)
    else:
        copy = [*(declared.copy_step(scope, path, job) if path else ()), *declared.usual_steps(scope)]
    return replace(job, services=tuple(services), variables=(*job.variables, *examples), steps=(*copy, *job.steps))
