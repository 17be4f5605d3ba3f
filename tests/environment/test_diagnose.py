import tomllib

import msgspec
import pytest

from codegenie.config import RepoConfig
from codegenie.environment.diagnose import cause_of
from codegenie.environment.model import Environment, PassedOver, Runtime, Service, Step, Variable

ENVIRONMENT = Environment(
    runtime=Runtime("node", "20"),
    services=(Service("postgresql", 5433, database="app"),),
    variables=(Variable("IS_SET", "1"),),
    steps=(Step("mkdir a"),),
    passed_over=(PassedOver("typedoc --json api.json", "it builds documentation", file="ci.yml", line=3),),
)


@pytest.mark.parametrize(
    ("failure", "line"),
    [
        ("Error: connect ECONNREFUSED 127.0.0.1:6379", "services.redis = true"),
        ("localhost:27017: [Errno 111] Connection refused", "services.mongodb = true"),
        ('server at "localhost" (::1), port 5432 failed: Connection refused', "services.postgresql.port = 5432"),
        ('FATAL: database "app_test" does not exist', 'services.postgresql.database = "app_test"'),
        ('could not translate host name "db" to address', 'services.postgresql.hosts = ["db"]'),
        ("Error: spawn redis-server ENOENT", "services.redis = true"),
        ("sh: 1: convert: not found", 'test_command = "COMMAND"'),
        ("os.environ[\"API_URL\"]\nKeyError: 'API_URL'", 'variables.API_URL = "VALUE"'),
        ('Config validation error: "MONGODB_URL" is required', 'variables.MONGODB_URL = "VALUE"'),
        ("Set the SECRET_KEY environment variable", 'variables.SECRET_KEY = "VALUE"'),
        ("code: 'ERR_OSSL_EVP_UNSUPPORTED'", 'runtime.node = "16"'),
        ('The engine "node" is incompatible with this module. Expected version ">=22"', 'runtime.node = "22"'),
        ("ENOENT: no such file or directory, open './api.json'", 'steps = ["mkdir a", "typedoc --json api.json"]'),
    ],
)
def test_cause_has_a_line_that_the_config_accepts(failure, line):
    cause = cause_of(ENVIRONMENT, failure)
    assert cause.line == line
    assert cause.sentence("api").endswith(f'.codegenie/config.toml, under [project."api"]: {line}')
    assert msgspec.convert(tomllib.loads(line), RepoConfig) != RepoConfig()


def test_outside_host_is_the_users_to_allow():
    cause = cause_of(ENVIRONMENT, "getaddrinfo EAI_AGAIN api.service.internal")
    assert cause.line is None
    assert "--allow-host api.service.internal" in cause.sentence()


@pytest.mark.parametrize(
    "failure",
    [
        "AssertionError: expected MAX_SIZE to be 3",
        "KeyError: 'SOME_KEY'",
        "ReferenceError: SOME_NAME is not defined",
        "IS_SET is required",
        "connect ECONNREFUSED 127.0.0.1:5433",
        "connect ECONNREFUSED 127.0.0.1:38211",
        "getaddrinfo ENOTFOUND nowhere.invalid",
        "SyntaxError: Unexpected token '?'",
        "GET /users: not found",
        "ENOENT: no such file or directory, open 'other.json'",
    ],
)
def test_unclear_failure_gets_no_guess(failure):
    assert cause_of(ENVIRONMENT, failure) is None
