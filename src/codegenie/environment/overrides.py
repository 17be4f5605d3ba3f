"""Applies what the repository's config says of a project's steps, variables, services and test command."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from msgspec.structs import asdict, replace

from codegenie.config import REPO_CONFIG, ProjectCommands, RepoConfig, ServiceSettings
from codegenie.environment.containers import KINDS
from codegenie.environment.model import Environment, Service, Step, Variable
from codegenie.environment.variables import may_be_set
from codegenie.errors import BadInput


@dataclass(frozen=True)
class Overrides:
    config: RepoConfig
    lockfile: str
    file: str  # the config's path from the top of the repository
    text: str
    flags: ProjectCommands

    @property
    def _tables(self) -> Sequence[ProjectCommands]:
        """The most specific comes last."""
        return [*reversed(self.config.commands_for(self.lockfile)), self.flags]

    @property
    def ci_job(self) -> str | bool:
        return next((table.ci_job for table in reversed(self._tables) if table.ci_job is not None), True)

    @property
    def variable_names(self) -> set[str]:
        return {name for table in self._tables if isinstance(table.variables, dict) for name in table.variables}

    @property
    def keeps_variables(self) -> bool:
        return all(table.variables is not False for table in self._tables)

    def apply(self, environment: Environment) -> Environment:
        """Raises BadInput."""
        for table in self._tables:
            if table.setup_command is not None:  # it takes the place of the steps that were found
                environment = replace(environment, steps=tuple(s for s in environment.steps if s.file == self.file))
            if table.steps not in (None, True):
                listed = table.steps if isinstance(table.steps, tuple) else ()
                environment = replace(environment, steps=tuple(Step(c, **self._place(table, "steps")) for c in listed))
            if table.test_command:
                environment = replace(environment, test=Step(table.test_command, **self._place(table, "test_command")))
            variables, services = self._variables(table, environment), self._services(table, environment)
            environment = replace(environment, variables=variables, services=services)
        return environment

    def _variables(self, table: ProjectCommands, environment: Environment) -> tuple[Variable, ...]:
        found = {variable.name: variable for variable in environment.variables if table.variables is not False}
        for name, value in table.variables.items() if isinstance(table.variables, dict) else ():
            if not may_be_set(name, str(value)):
                raise BadInput(f"{REPO_CONFIG}: a repository cannot set the variable {name!r}; remove it, or use --env")
            found.pop(name, None)
            if value is not False:
                text = "true" if value is True else str(value)
                found[name] = Variable(name, text, **self._place(table, re.escape(name)))
        return tuple(found.values())

    def _services(self, table: ProjectCommands, environment: Environment) -> tuple[Service, ...]:
        found = [] if table.services is False else list(environment.services)
        for name, given in table.services.items() if isinstance(table.services, dict) else ():
            old = next((service for service in found if service.name == name), Service(name, KINDS[name].port))
            found = [service for service in found if service.name != name]
            if given is not False:
                fields = asdict(given) if isinstance(given, ServiceSettings) else {}
                new = replace(old, **{k: v for k, v in fields.items() if v is not None}, **self._place(table, name))
                found = [*(service for service in found if service.port != new.port), new]
        return tuple(found)

    def _place(self, table: ProjectCommands, key: str) -> dict[str, Any]:
        """The file and line of a key. The TOML parser gives no lines, so the key is looked for below its table."""
        if table is self.flags:
            return {}
        title = next((name for name, each in self.config.project.items() if each is table), None)
        header = re.search(rf"""project\s*\.\s*["']?{re.escape(title)}""", self.text) if title else None
        pattern = re.compile(rf"""(?m)^[^#\n]*?(?<![\w-]){key}["']?\s*[=.\]]""")
        found = pattern.search(self.text, self.text.rfind("\n", 0, header.start()) + 1 if header else 0)
        return {"file": self.file, "line": self.text.count("\n", 0, found.start()) + 1 if found else None}
