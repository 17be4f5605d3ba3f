"""Tells which service an image, a set-up action or a command starts, and with which user, database and port."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from codegenie.environment.ci.job import Container
from codegenie.environment.model import Service
from codegenie.text import nested


class ServiceKind(NamedTuple):
    port: int
    names: str  # a pattern for the names of its images, packages and system units
    words: str  # a pattern for how variables, URLs and matrices name it


KINDS = {
    "postgresql": ServiceKind(
        5432, r"postgres(ql)?(-?\d+|-server|-contrib)?|postgis|pgvector|timescaledb(-ha)?", r"postg(res|is)|pgsql|\bpg"
    ),
    "mysql": ServiceKind(3306, r"mysqld?(-server\S*)?|percona(-server)?", "mysql|mariadb"),
    "mariadb": ServiceKind(3306, r"mariadb(-server\S*)?", "mysql|mariadb"),
    "redis": ServiceKind(6379, r"(redis|valkey)(-server|-stack|-stack-server)?", "redis|valkey"),
    "mongodb": ServiceKind(27017, r"mongo(d|db)?(-org|-org-server|-server|-community-server)?", "mongo"),
}
CLIENTS = ("psql", "createdb", "createuser", "dropdb", "pg_restore", "mysql", "mysqladmin", "mariadb", "redis-cli",
           "mongo", "mongosh", "mongoimport", "mongorestore")  # fmt: skip

_USER = r"(POSTGRES|POSTGRESQL|MYSQL|MARIADB|MONGO_INITDB_ROOT|MONGODB(_ROOT)?)_USER(NAME)?"
_PASSWORD = r"(POSTGRES|POSTGRESQL|MYSQL|MARIADB|MONGO_INITDB_ROOT|MONGODB(_ROOT)?|REDIS|VALKEY)_PASSWORD"
_DATABASE = r"(POSTGRES|POSTGRESQL|MYSQL|MARIADB|MONGO_INITDB|MONGODB)_(DB|DATABASE)"
VARIABLE_PREFIXES = {
    "postgresql": "POSTGRES",
    "mysql": "MYSQL",
    "mariadb": "MYSQL",
    "redis": "REDIS",
    "mongodb": "MONGODB",
}
_SWITCH = re.compile(r"-[ditP]+|--(detach|rm|interactive|tty|init|privileged|read-only|no-deps|build|no-TTY|no-tty"
                     r"|service-ports|use-aliases|quiet-pull|remove-orphans|publish-all)|-T|-[ditT]+")  # fmt: skip


def kind_of(image: str) -> str | None:
    name = re.split(r"[:@]", image.partition("@")[0].rpartition("/")[2])[0].removesuffix(".service")
    return next((kind for kind, about in KINDS.items() if re.fullmatch(about.names, name)), None)


def service_of(container: Container, wanted: str) -> Service | None:
    """`wanted` is the text of the tests' variables, which tells which of a server's ports and users they use."""
    if not (kind := kind_of(container.image)):
        return None

    def given(pattern: str) -> str | None:
        own = (name for name in container.variables if re.search(KINDS[kind].words, name.lower()))
        return next((container.variables[name] for name in own if re.fullmatch(pattern, name)), None) or None

    user, password = given(_USER), given(_PASSWORD)
    if kind in ("mysql", "mariadb") and (not user or (re.search(r"\broot\b", wanted) and user not in wanted)):
        user, password = None, given(r"\w+_ROOT_PASSWORD")
    if required := re.search(r"--requirepass[ =]['\"]?([^\s'\"]+)", container.command):
        password = required[1]
    hosts = tuple(dict.fromkeys(host for host in container.hosts if re.fullmatch(r"[A-Za-z][\w.-]{0,62}", host)))
    by_name = any(re.search(rf"(?m)(?:[@=]|//){re.escape(host)}(?::\d|/|$)", wanted) for host in hosts)
    tag = container.image.partition("@")[0].rpartition("/")[2].partition(":")[2]
    version = re.search(r"pg(\d+)", tag) or re.match(r"v?(\d+(?:\.\d+){0,2})", tag)
    return Service(
        name=kind,
        port=_port(container, kind, published=not by_name),
        version=version[1] if version else None,
        hosts=hosts,
        user=user,
        password=password,
        root_password=given(r"(MYSQL|MARIADB)_ROOT_PASSWORD") if user else None,
        database=given(_DATABASE) or (user if kind == "postgresql" and user != "postgres" else None),
        file=container.file,
        line=container.line,
    )


def _port(container: Container, kind: str, published: bool) -> int:
    option = re.search(r"(?:--port[ =]|(?<!\S)-p )(\d+)", container.command)
    variable = container.variables.get({"postgresql": "PGPORT", "mysql": "MYSQL_TCP_PORT"}.get(kind, ""))
    inner = option[1] if option else variable or str(KINDS[kind].port)
    mapped = (parts[-2] for port in container.ports if (parts := port.partition("/")[0].split(":"))[1:][-1:] == [inner])
    chosen = next(mapped, inner) if published else inner
    return int(chosen) if re.fullmatch(r"\d{1,5}", chosen) and 0 < int(chosen) < 65536 else KINDS[kind].port


def set_up_by_action(uses: str, inputs: Mapping[str, object], file: str, line: int) -> Container | None:
    """The server of an action such as `someone/setup-postgres`. These actions name their inputs much alike."""
    kind = next(filter(None, map(kind_of, re.split(r"[-_]", uses.lower().rpartition("/")[2]))), None)
    if kind is None or re.search(r"client|cli\b|shell|tools|backup|dump|atlas", uses):
        return None

    def given(pattern: str) -> str:
        named = (key for key in inputs if re.search(rf"(?i)(?:^|[-_ ])(?:{pattern})$", key) and "container" not in key)
        return nested.text(inputs, next(named, ""))

    endings = {"USER": "user(name)?", "PASSWORD": "(?<!root.)password", "ROOT_PASSWORD": "root.password"}
    variables = {
        f"{VARIABLE_PREFIXES[kind]}_{name}": given(key) for name, key in (endings | {"DB": "db|database"}).items()
    }
    return Container(f"{kind}:{given('version')}", file, line, (), variables, command=f"--port {given('port')}")


def started_by(words: Sequence[str], file: str, line: int | None) -> Iterator[Container]:
    """The servers that a command installs or starts on the CI machine itself."""
    program, names = words[0], list[str]()
    if program in ("apt", "apt-get", "apk", "yum", "dnf", "snap") and {"install", "add"} & set(words):
        names = [word.partition("=")[0] for word in words[1:]]
    elif program in ("systemctl", "service") and {"start", "restart", "--now"} & set(words):
        names = list(words[1:])
    elif "start" in words and program not in CLIENTS:
        names = [program.replace("pg_ctlcluster", "postgresql").replace("pg_ctl", "postgresql")]
    if program in ("redis-server", "valkey-server", "mongod", "mysqld") and "--version" not in words:
        yield Container(program, file, line, command=" ".join(words))
    for name in filter(kind_of, names):
        version = re.search(r"-(\d[\d.]*)$", name)
        # On GitHub's machines, MySQL's root has the password `root`.
        variables = {"MYSQL_ROOT_PASSWORD": "root"} if file.startswith(".github/") else {}
        yield Container(f"{name}:{version[1] if version else ''}", file, line, variables=variables)


class Invocation(NamedTuple):
    """The words of `docker run`, `docker exec` or their like in Compose."""

    options: dict[str, list[str]]
    subject: str  # an image, a container or a service
    command_at: int

    @classmethod
    def of(cls, words: Sequence[str], at: int) -> "Invocation":
        options: dict[str, list[str]] = {}
        while at < len(words) and words[at].startswith("-"):
            flag, joined, value = words[at].partition("=")
            if attached := re.fullmatch(r"(-[pe])(\w.*)", words[at]):
                flag, value = attached.groups()
            elif not joined and not _SWITCH.fullmatch(flag):
                at += 1
                value = "".join(words[at : at + 1])
            options.setdefault(flag, []).append(value)
            at += 1
        return cls(options, "".join(words[at : at + 1]), at + 1)

    def given(self, *flags: str) -> list[str]:
        return [value for flag in flags for value in self.options.get(flag, ())]

    def variables(self, outer: Mapping[str, str]) -> dict[str, str]:
        pairs = (text.partition("=") for text in self.given("-e", "--env"))
        return {name: value if joined else outer.get(name, "") for name, joined, value in pairs}
