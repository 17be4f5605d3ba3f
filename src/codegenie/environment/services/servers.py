"""How each kind of server is initialised, started and given its user and database.

A server listens on a Unix socket. Whoever reaches it is trusted, so passwords matter only where a client insists.
"""

import struct
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from codegenie.environment.model import Service


class Places(NamedTuple):
    """A server's folders, as its sandbox shows them."""

    data: Path
    sockets: Path
    address: str = ""  # it also listens here, on the service's port


class Exchange(NamedTuple):
    """A request for a server that has no client program, and what its answer must hold."""

    request: bytes
    expected: bytes


@dataclass(frozen=True, kw_only=True)
class Server:
    title: str
    package: str  # in conda-forge
    usual: str  # the version for a service that names none
    below: int = 1000  # the first major version that will not do
    port: int
    socket: str  # its name in the folder of sockets
    clients: Sequence[str] = ()
    initialise: Callable[[Places], list[str]] | None = None
    start: Callable[[Service, Places], list[str]]
    is_ready: str = ""  # a client program. Without one, the server is ready once it accepts a connection
    set_up: Callable[[Service], list[str] | Exchange | None]
    client_variables: Callable[[Service, Path], Mapping[str, str]] = lambda service, socket: {}
    readable: Sequence[Path] = ()


def _quoted(text: str, mark: str) -> str:
    return mark + text.replace(mark, mark * 2) + mark


def _start_postgres(service: Service, places: Places) -> list[str]:
    settings = ["fsync=off", "synchronous_commit=off", "full_page_writes=off", "max_connections=200"]
    settings += [f"listen_addresses={places.address}", f"unix_socket_directories={places.sockets}"]
    return ["postgres", "-D", str(places.data), "-p", str(service.port), *(f"--{each}" for each in settings)]


def _set_up_postgres(service: Service) -> list[str]:
    # `sandbox` is the jobs' own user, whom psql connects as unless told otherwise.
    users = {"sandbox", service.user or "sandbox"} - {"postgres"}
    statements = [f"CREATE ROLE {_quoted(user, _NAME)} SUPERUSER LOGIN CREATEDB" for user in sorted(users)]
    owner = _quoted(service.user or "postgres", _NAME)
    databases = {"sandbox", service.database or "sandbox"} - {"postgres", "template1"}
    statements += [f"CREATE DATABASE {_quoted(name, _NAME)} OWNER {owner}" for name in sorted(databases)]
    script = 'printf "%s;\\n" "$@" | psql --no-psqlrc --set ON_ERROR_STOP=1 --username postgres postgres'
    return ["sh", "-c", script, "sh", *statements]


def _mysqld(places: Places) -> list[str]:
    # Older drivers know only the native password, and the newer kind would take the socket for a secure channel.
    loose = ["default-authentication-plugin=mysql_native_password", "authentication-policy=mysql_native_password"]
    loose += ["mysql-native-password=ON", "mysqlx=OFF", "innodb-redo-log-capacity=16M", "auto-generate-certs=OFF"]
    flags = ["--skip-log-bin", "--innodb-flush-log-at-trx-commit=0", "--innodb-use-native-aio=0", "--secure-file-priv="]
    return ["mysqld", "--no-defaults", f"--datadir={places.data}", *flags, *(f"--loose-{each}" for each in loose)]


def _start_mysql(service: Service, places: Places) -> list[str]:
    network = [f"--bind-address={places.address}", f"--port={service.port}"]
    own = [f"--socket={places.sockets}/mysqld.sock", "--performance-schema=OFF", "--character-set-server=utf8mb4"]
    return [*_mysqld(places), *own, *(network if places.address else ["--skip-networking"])]


def _set_up_mysql(service: Service) -> list[str]:
    def login(user: str, password: str | None) -> str:
        secret = _quoted(password or "", _TEXT)
        return f"{_quoted(user, _TEXT)}@localhost IDENTIFIED WITH mysql_native_password BY {secret}"

    user = service.user or "root"
    statements = ["SET sql_mode = NO_BACKSLASH_ESCAPES"]
    if service.database:
        statements.append(f"CREATE DATABASE IF NOT EXISTS {_quoted(service.database, '`')}")
    for name, password in ({"travis": None, user: service.password}).items():  # Travis CI has a user of its own name
        if name != "root":
            statements.append(f"CREATE USER {login(name, password)}")
            statements.append(f"GRANT ALL ON *.* TO {_quoted(name, _TEXT)}@localhost WITH GRANT OPTION")
    statements.append(f"ALTER USER {login('root', service.password if user == 'root' else service.root_password)}")
    return ["mysql", "--user=root", "--protocol=tcp", "--host=127.0.0.1", f"--execute={'; '.join(statements)}"]


def _start_redis(service: Service, places: Places) -> list[str]:
    network = ["--bind", places.address, "--port", str(service.port)] if places.address else ["--port", "0"]
    own = ["--unixsocket", f"{places.sockets}/redis.sock", "--dir", str(places.data), "--save", ""]
    return ["redis-server", *network, *own]


def _set_up_redis(service: Service) -> list[str] | None:
    if not service.password:
        return None
    rights = ["on", "resetpass", f">{service.password}", "allkeys", "allchannels", "allcommands"]
    return ["redis-cli", "-e", "-p", str(service.port), "ACL", "SETUSER", service.user or "default", *rights]


def _start_mongo(service: Service, places: Places) -> list[str]:
    addresses = ",".join(filter(None, [f"{places.sockets}/mongod.sock", places.address]))
    own = ["--nounixsocket", "--wiredTigerCacheSizeGB=0.25", "--setParameter=diagnosticDataCollectionEnabled=false"]
    return ["mongod", f"--dbpath={places.data}", f"--bind_ip={addresses}", f"--port={service.port}", "--quiet", *own]


def _set_up_mongo(service: Service) -> Exchange | None:
    """Makes the user in `admin`, as the official image does. Later releases come with no shell to do that."""
    if not (service.user and service.password):
        return None
    command = {"createUser": service.user, "pwd": service.password, "roles": ["root"], "$db": "admin"}
    body = bytes(5) + _bson(command)
    return Exchange(struct.pack("<4i", 16 + len(body), 1, 0, 2013) + body, b"\x01ok\0" + struct.pack("<d", 1))  # OP_MSG


def _bson(document: Mapping[str, str | Sequence[str]]) -> bytes:
    body = b""
    for key, value in document.items():
        if isinstance(value, str):
            body += b"\x02%s\0%s%s\0" % (key.encode(), struct.pack("<i", len(value.encode()) + 1), value.encode())
        else:
            body += b"\x04%s\0%s" % (key.encode(), _bson({str(place): item for place, item in enumerate(value)}))
    return struct.pack("<i", len(body) + 5) + body + b"\0"


_NAME, _TEXT = '"', "'"
_INITDB = ["initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C.UTF-8", "-N"]
_MYSQL = Server(
    title="MySQL",
    package="mysql",
    usual="8.0",
    below=9,  # it has no native password
    port=3306,
    socket="mysqld.sock",
    clients=("mysql", "mysqladmin", "mysqldump", "mysqlimport", "mysql_config", "mysql_tzinfo_to_sql"),
    initialise=lambda places: [*_mysqld(places), "--initialize-insecure"],
    start=_start_mysql,
    set_up=_set_up_mysql,
    # To MySQL's own library, `localhost` means the socket.
    client_variables=lambda service, socket: {"MYSQL_UNIX_PORT": str(socket), "MYSQL_TCP_PORT": str(service.port)},
)
SERVERS = {
    "postgresql": Server(
        title="PostgreSQL",
        package="postgresql",
        usual="16",
        port=5432,
        socket=".s.PGSQL.{port}",
        clients=("psql", "pg_isready", "pg_config", "pg_dump", "pg_restore", "createdb", "createuser", "dropdb"),
        initialise=lambda places: [*_INITDB, str(places.data)],
        start=_start_postgres,
        is_ready="pg_isready",
        set_up=_set_up_postgres,
        client_variables=lambda service, socket: {"PGHOST": "localhost", "PGPORT": str(service.port)},
    ),
    "mysql": _MYSQL,
    "mariadb": _MYSQL,  # conda-forge has no MariaDB server
    "redis": Server(
        title="Redis",
        package="redis-server",
        usual="7",
        port=6379,
        socket="redis.sock",
        clients=("redis-cli", "redis-server"),  # many suites start a server of their own
        start=_start_redis,
        set_up=_set_up_redis,
    ),
    "mongodb": Server(
        title="MongoDB",
        package="mongodb",
        usual="6.0",
        port=27017,
        socket="mongod.sock",
        clients=("mongo",),
        start=_start_mongo,
        set_up=_set_up_mongo,
        readable=(Path("/sys/devices/system/cpu"),),
    ),
}
