import pytest

from codegenie.config import REPO_CONFIG, ProjectCommands
from codegenie.environment import render
from codegenie.errors import BadInput
from tests.support.described import WORKFLOW, commands, described, services, variables, workflow

COMPOSE = """
    services:
      app:
        build: api
        environment: {URL: "postgres://db/${NAME}"}
        depends_on: [db]
      db:
        image: postgres:${VERSION:-15}
        env_file: .env
        environment: ["POSTGRES_DB=${NAME}"]
        ports: ["127.0.0.1:5433:5432"]
      cache: {image: valkey/valkey:8, command: valkey-server --requirepass pw}
      extra: {image: mongo, profiles: [extra]}
    """
COMPOSED = {"compose.yaml": COMPOSE, ".env.example": "NAME=shop\nPOSTGRES_USER=app\n"}


@pytest.mark.parametrize(
    ("command", "service"),
    [
        ("sudo apt-get install -y redis-server libpq-dev postgresql-client", ("redis", None, 6379, None, None, None)),
        ("sudo systemctl start mysql.service", ("mysql", None, 3306, None, "root", None)),
        ("redis-server --port 7000 --daemonize yes", ("redis", None, 7000, None, None, None)),
        ("docker run -d --name m -p 27018:27017 mongo:6.0", ("mongodb", "6.0", 27018, None, None, None)),
        ("docker run -e MARIADB_USER=u -e MARIADB_PASSWORD=p -d mariadb:11", ("mariadb", "11", 3306, "u", "p", None)),
        ("docker compose up -d db", ("postgresql", "15", 5433, "app", None, "shop")),
    ],
)
def test_command_declares_a_service_and_is_not_run(command, service):
    found = described({**workflow(command, "npm test"), **COMPOSED})
    assert (services(found), found.steps) == ([service], ())


def test_commands_for_a_compose_service_run_in_the_project_with_its_variables():
    ci = workflow("docker compose exec -T db createdb more", "docker compose run --rm -e A=1 app pytest -q")
    found = described({**ci, **COMPOSED}, "api/requirements.txt")
    assert (commands(found.steps), found.test.command) == (["cd .. && createdb more"], "pytest -q")
    assert variables(found).items() >= {"URL": "postgres://db/shop", "A": "1"}.items()
    assert [(each.port, each.hosts) for each in found.services] == [(5432, ("db",))]


def test_compose_up_runs_the_tests_and_no_server():
    text = "services: {web: {build: ., command: node server.js}, tests: {build: ., command: [npm, test]}}"
    found = described({**workflow("docker-compose -f ci.yml up --exit-code-from tests"), "ci.yml": text})
    assert (found.steps, found.test.command) == ((), "npm test")


def test_compose_services_start_only_for_a_project_that_uses_them():
    def names(*args, **options):
        return [service.name for service in described(*args, **options).services]

    assert names(COMPOSED, "api/requirements.txt", packages=["redis"]) == ["redis"]
    assert names({**COMPOSED, "web/a.test.js": "connect(5433)"}, "web/package-lock.json") == ["postgresql"]
    assert names(COMPOSED, "web/package-lock.json") == []
    assert names({**COMPOSED, **workflow("npm test")}, packages=["pg"]) == []


def test_a_test_file_that_is_named_after_a_driver_asks_for_its_service():
    files = {"test/redis_store_spec.js": "", "test/mongo.test.js": "", "lib/postgres.js": ""}
    found = described(files, packages=["redis", "pg"])
    assert [(each.name, each.file) for each in found.services] == [("redis", "test/redis_store_spec.js")]
    assert described({**files, **workflow("npm test")}, packages=["redis"]).services == ()


SEQUELIZE = """{
    "development": {"dialect": "postgres", "username": "dev", "database": "shop"},
    "test": {"dialect": "mysql", "host": "127.0.0.1", "username": "root", "password": "pw", "database": "shop_test"}
}"""
TYPEORM = '{"type": "postgres", "host": "%s", "port": 5433, "username": "app", "password": "pw", "database": "shop"}'


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"config/config.json": SEQUELIZE}, [("mysql", 3306, "root", "pw", "shop_test")]),
        ({"ormconfig.json.example": TYPEORM % "localhost"}, [("postgresql", 5433, "app", "pw", "shop")]),
        ({"ormconfig.json": '{"type": "postgres", "password": 1234}'}, [("postgresql", 5432, None, "1234", None)]),
        ({"ormconfig.json": TYPEORM % "db.example.com"}, []),
        ({"ormconfig.json": '{"type": "sqlite"}', "ormconfig.example.json": TYPEORM % "localhost"}, []),
        ({"ormconfig.json": TYPEORM % "localhost", **workflow("npm test")}, []),
        ({"ormconfig.json": '{"type": "mongodb"}', "config/config.json": "{"}, []),
    ],
)
def test_an_orms_settings_ask_for_their_local_database(files, expected):
    found = described(files, packages=["mysql2", "pg"]).services
    assert [(each.name, each.port, each.user, each.password, each.database) for each in found] == expected


EXAMPLE = """
    # a comment
    export A=example  # another
    B="two\\nlines"
    C=${A}-c
    EMPTY=
    NODE_ENV=development
    KEY=<your key>
    SWITCH=true
    REDIS_URL=redis://localhost
    PATH=/nowhere
    """


def test_example_is_copied_and_gives_its_variables():
    found = described({".env.sample": EXAMPLE})
    assert commands(found.steps) == ["cp .env.sample .env"]
    expected = {"A": "example", "B": "two\nlines", "C": "example-c", "SWITCH": "true", "REDIS_URL": "redis://localhost"}
    assert (variables(found), found.variables[0].origin) == (expected, ".env.sample:3")


def test_example_yields_to_ci_and_to_the_files_that_the_tests_load():
    found = described({".env.example": EXAMPLE, ".env.test": "B=1", **workflow("A=ci npm test")})
    assert (variables(found), found.steps) == ({"A": "ci", "C": "example-c"}, ())
    assert variables(described({".env.example": EXAMPLE, **workflow("cp .env.ci .env", "npm test")})) == {}


def test_usual_steps_are_taken_without_ci():
    texts = {".gitignore": "config.py", "app/config.example.py": "", "manage.py": "", "other.example.py": ""}
    found = described({**texts, "site/settings.py": "B = 'ManifestStaticFilesStorage'"}, "requirements.txt")
    assert commands(found.steps) == [
        "cp app/config.example.py app/config.py",
        "python manage.py collectstatic --noinput",
    ]


JOB = workflow("docker run -d -e POSTGRES_USER=app postgres:13\ndocker run -d redis", "A=0 touch a", "A=1 B=2 npm test")


def test_config_overrides_each_part_and_a_project_outranks_the_top():
    config = """\
variables = { A = "top", B = false, N = 3 }
steps = ["touch top"]
services.redis = false

[project."."]
steps = ["touch own"]
test_command = "jest own"
services.postgresql.port = 5555
services.mongodb = true
"""
    found = described({**JOB, REPO_CONFIG: config})
    assert variables(found) == {"A": "top", "N": "3"}
    assert [(s.command, s.origin) for s in found.steps] == [("touch own", f"{REPO_CONFIG}:6")]
    assert (found.test.command, found.test.line, found.services[0].line) == ("jest own", 7, 8)
    assert services(found) == [
        ("postgresql", "13", 5555, "app", None, "app"),
        ("mongodb", None, 27017, None, None, None),
    ]


@pytest.mark.parametrize("part", ["steps", "variables", "services"])
def test_config_turns_one_part_off(part):
    found = described({**JOB, REPO_CONFIG: f"{part} = false"})
    assert [name for name in ("steps", "variables", "services") if not getattr(found, name)] == [part]


def test_step_keeps_its_own_value_unless_the_user_gives_one():
    assert commands(described(JOB).steps) == ["export A=0 && touch a"]
    assert commands(described(JOB, given={"A"}).steps) == ["touch a"]


def test_setup_command_takes_the_place_of_cis_steps():
    assert described({**JOB, REPO_CONFIG: 'setup_command = "touch a"'}).steps == ()
    assert described(JOB, flags=ProjectCommands(setup_command="")).steps == ()


def test_config_names_the_job_or_none():
    texts = {".gitlab-ci.yml": "unit: {script: jest a}\ne2e: {script: jest b}"}
    assert described({**texts, REPO_CONFIG: 'ci_job = "e2e"'}).test.command == "jest b"
    assert described({**texts, REPO_CONFIG: "ci_job = false"}).test is None


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('variables.PATH = "/x"', "cannot set the variable 'PATH'"),
        ('variables.HTTPS_PROXY = "x"', "cannot set the variable"),
        ('ci_job = "absent"', "no job for Linux has that name"),
    ],
)
def test_wrong_config_is_refused(line, message):
    with pytest.raises(BadInput, match=message):
        described({**JOB, REPO_CONFIG: line})


def test_a_file_that_cannot_be_read_costs_only_what_needs_it():
    text = """
        on: push
        jobs:
          e2e: {steps: [{run: docker compose up -d}]}
          unit: {services: {cache: {image: "redis:6"}}, steps: [{run: npm test}]}
    """
    found = described({WORKFLOW: text, "compose.yaml": "a: [", ".env.example": b"\xff\xfeA"})
    assert (found.job.name, [service.name for service in found.services]) == ("unit", ["redis"])
    assert ["the job e2e" in found.warnings[0], ".env.example" in found.warnings[1]] == [True, True]


def test_short_passwords_are_masked_in_names_and_commands():
    example = "JWT_SECRET_PROD=hunter\nDBPASS=hunter\nPASSWORD_LENGTH=8\n"
    steps = workflow("mysql -uroot -phunter -e 'create database a'", "curl -u me:hunter host.example", "npm test")
    text = "\n".join(render.lines(render.masked(described(steps | {".env.example": example})), whole=True))
    assert "hunter" not in text
    assert all(part in text for part in ("JWT_SECRET_PROD=", "PASSWORD_LENGTH=8", "create database a", "host.example"))
