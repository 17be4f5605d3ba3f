"""The environment in which a project is tested, with the file that each part of it came from."""

from datetime import date
from pathlib import Path

import msgspec

from codegenie.ecosystems.commands import CHECKOUT, CHECKOUT_VARIABLE


class Part(msgspec.Struct, frozen=True, kw_only=True):
    file: str | None = None  # None if no file names it
    line: int | None = None

    @property
    def origin(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file or ""


class Runtime(Part, frozen=True):
    name: str  # such as node or python
    version: str  # a series, such as "20" or "3.12"
    others: tuple[str, ...] = ()  # the series that suit as well, if the machine has one of them
    allowed: str = ""  # the range that the project declares
    manager: "Runtime | None" = None  # the release of the runtime's own package manager, if a file names one
    guessed: bool = False  # no file names it, so it is one of the lockfile's time
    locked_on: date | None = None  # that time
    used: str | None = None  # the release that the tests ran on


class NamedRuntime(Part, frozen=True):
    """A series that the project runs on, or a range that it declares."""

    version: str
    development: bool = True  # its development packages run there too


class Service(Part, frozen=True):
    name: str  # postgresql, mysql, mariadb, redis or mongodb
    port: int  # the one that the tests connect to
    version: str | None = None  # such as "13" or "4.2.1"; the nearest that can be had is started
    hosts: tuple[str, ...] = ()  # its names besides localhost, such as "db"
    user: str | None = None  # an administrator, besides the server's usual one
    password: str | None = None  # the user's, or with no user that of the usual administrator
    root_password: str | None = None  # the usual administrator's, where there is a user too
    database: str | None = None  # made empty, if the server needs that


class Variable(Part, frozen=True):
    name: str
    value: str


class Step(Part, frozen=True):
    command: str  # for /bin/sh, in the project's folder


class PassedOver(Part, frozen=True):
    """A command of the test job that is not run."""

    command: str
    reason: str


class TestJob(Part, frozen=True):
    name: str


class Environment(msgspec.Struct, frozen=True, kw_only=True):
    runtime: Runtime | None = None
    runs_on: tuple[NamedRuntime, ...] = ()  # the oldest first
    declares: tuple[NamedRuntime, ...] = ()
    services: tuple[Service, ...] = ()
    variables: tuple[Variable, ...] = ()
    installs: tuple[Step, ...] = ()  # how the test job installs packages. These are read by a manager, and never run
    steps: tuple[Step, ...] = ()  # these run in order, after the install and before the tests
    test: Step | None = None  # None leaves the test command to the project's manifest
    job: TestJob | None = None  # the one that the steps and the test command come from
    passed_over: tuple[PassedOver, ...] = ()
    warnings: tuple[str, ...] = ()  # of files that could not be read

    def values(self, checkout: Path, home: Path) -> dict[str, str]:
        """The variables for a trial whose tree and home folder are at these paths."""
        found = {variable.name: variable.value.replace("${HOME}", str(home)) for variable in self.variables}
        found = {name: value.replace(CHECKOUT, str(checkout)) for name, value in found.items()}
        return found | {CHECKOUT_VARIABLE: str(checkout)}
