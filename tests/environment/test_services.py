import socket
from contextlib import closing, contextmanager

import psutil
import pytest

from codegenie.config import SandboxSettings
from codegenie.ecosystems.conda import Channel
from codegenie.environment.model import Environment, Service
from codegenie.environment.trial import furnished
from codegenie.errors import Unavailable
from codegenie.sandbox.box import open_sandbox
from codegenie.sandbox.grants import Grants
from codegenie.sandbox.job import Job, Limits
from codegenie.sandbox.network import dial, held_socket
from tests.support.tools import MICROVM


@contextmanager
def trial(box, *services, channel="conda-forge", forward=()):
    """Gives a function that runs a shell command as a job of one trial."""
    grants = Grants.parse(SandboxSettings(forward=forward))
    with box.view() as bare, furnished(bare, Environment(services=services), box, grants, Channel(channel)) as view:

        def shell(command):
            run = box.run(grants.extend(Job(["sh", "-ec", command], view)))
            assert run.ok, run.output
            return run.output.split()

        yield shell


@pytest.fixture
def box():
    with open_sandbox("bwrap", Limits(seconds=120)) as opened:
        yield opened


def servers():
    names = {"postgres", "mysqld", "redis-server", "mongod"}
    return [child for child in psutil.Process().children(recursive=True) if child.name() in names]


@pytest.mark.slow
def test_postgres_has_the_named_user_and_is_fresh_for_each_trial(box, conda_forge):
    service = Service("postgresql", 5433, "13", ("db",), 'o"dd', "pw", database="my app; x")
    named = """psql -At -U 'o"dd' -d 'my app; x'"""
    with trial(box, service) as shell:
        shell(f"{named} -h db -p 5432 -c 'create table kept (n int)'; psql -U postgres -c 'create database travis'")
        assert shell(f"{named} -h localhost -p 5433 -c 'select count(*) from kept'") == ["0"]
        assert shell("psql -Atc 'show server_version'")[0].startswith("13.")
        assert shell("pg_config --version")[0] == "PostgreSQL"
    with pytest.raises(KeyboardInterrupt), trial(box, service) as shell:
        assert shell(f"{named} -c \"select to_regclass('kept') is null\"") == ["t"]
        assert servers()
        raise KeyboardInterrupt
    assert not servers()


@pytest.mark.slow
def test_mysql_has_the_named_user_and_is_fresh_for_each_trial(box, conda_forge):
    service = Service("mariadb", 3307, "10.6", ("db",), "app", "it's\\", database="shop")
    with trial(box, service) as shell:
        shell("mysql -u root -e 'create table shop.kept (n int)'")
        assert shell("""MYSQL_PWD="it's\\\\" mysql -N -h db -u app shop -e 'show tables'""") == ["kept"]
    with trial(box, service) as shell:
        assert shell("mysql -N -h 127.0.0.1 -P 3307 -u root shop -e 'show tables'") == []


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["bwrap", "gvisor", MICROVM, "none"])
def test_redis_is_fresh_for_each_trial_in_each_kind_of_sandbox(kind, conda_forge):
    with closing(socket.create_server(("127.0.0.1", 0))) as free:
        port = free.getsockname()[1]
    with open_sandbox(kind, Limits()) as box:
        with trial(box, Service("redis", port, password="pw")) as shell:
            assert shell(f"redis-cli -p {port} get a")[0] == "NOAUTH"
            assert shell(f"REDISCLI_AUTH=pw redis-cli -p {port} incr a") == ["1"]
        with trial(box, Service("redis", port, user="app", password="pw")) as shell:
            assert shell(f"REDISCLI_AUTH=pw redis-cli --user app -p {port} incr a") == ["1"]
            assert shell("redis-server --version")[0] == "Redis"
    assert not servers()


@pytest.mark.slow
def test_mongodb_has_the_named_user_and_is_fresh_for_each_trial(box, conda_forge):
    for address in ("mongo", "localhost:27018"):
        with trial(box, Service("mongodb", 27018, "4.2.1", ("mongo",), "root", "pw")) as shell:
            login = f"mongo --quiet mongodb://root:pw@{address}/app?authSource=admin"
            assert shell(f"{login} --eval 'db.a.insertOne({{}}); db.a.count()'")[-1] == "1"


def test_a_forwarded_port_stands_in_for_the_service(box, server):
    port = server.url.rpartition(":")[2]
    with trial(box, Service("redis", 6379, hosts=("cache",)), channel="", forward=(f"6379:127.0.0.1:{port}",)) as shell:
        ask = "import http.client as h; c = h.HTTPConnection('cache:6379'); c.request('GET', '/'); print(c.getresponse().status)"  # noqa: E501
        assert shell(f'python3 -c "{ask}"') == ["404"]


def test_a_service_that_cannot_be_had_names_the_cause_and_the_way_out(box):
    service = Service("redis", 6379, file="ci.yml", line=7)
    with pytest.raises(Unavailable) as raised, trial(box, service, channel=""):
        pass
    assert all(part in str(raised.value) for part in ("ci.yml:7", "downloads are off", "`services.redis = false`"))


def test_a_socket_that_is_swapped_for_a_link_is_not_followed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with socket.socket(socket.AF_UNIX) as own, socket.socket(socket.AF_UNIX) as other:
        for listener, name in ((own, "own"), (other, "other")):
            listener.bind(name)
            listener.listen()
        with held_socket(tmp_path / "own") as held:
            (tmp_path / "own").unlink()
            (tmp_path / "own").symlink_to("other")
            with dial(held, None) as connection:
                assert connection.getpeername() == "own"
        with pytest.raises(ConnectionError), held_socket(tmp_path / "own"):
            pass
