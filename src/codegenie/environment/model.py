"""The environment in which a project is tested, with the file that each part of it came from."""

import msgspec


class Part(msgspec.Struct, frozen=True, kw_only=True):
    file: str | None = None  # None if no file names it
    line: int | None = None

    @property
    def origin(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file or ""


class Runtime(Part, frozen=True):
    name: str
    version: str


class Service(Part, frozen=True):
    name: str  # postgresql, mysql, mariadb, redis or mongodb
    port: int  # the one that the tests connect to
    version: str | None = None  # such as "13" or "4.2.1"; the nearest that can be had is started
    hosts: tuple[str, ...] = ()  # its names besides localhost, such as "db"
    user: str | None = None  # an administrator, besides the server's usual one
    password: str | None = None  # the user's, or with no user that of the usual administrator
    database: str | None = None  # made empty, if the server needs that


class Variable(Part, frozen=True):
    name: str
    value: str


class Step(Part, frozen=True):
    command: str  # for /bin/sh, in the project's folder


class Environment(msgspec.Struct, frozen=True, kw_only=True):
    runtime: Runtime | None = None
    services: tuple[Service, ...] = ()
    variables: tuple[Variable, ...] = ()
    installs: tuple[Step, ...] = ()  # how the test job installs packages. These are read by a manager, and never run
    steps: tuple[Step, ...] = ()  # these run in order, after the install and before the tests
    test: Step | None = None  # None leaves the test command to the project's manifest
