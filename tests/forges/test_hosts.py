"""Where a token may go."""

import pytest

from codegenie.config import ForgeSettings
from codegenie.errors import BadInput
from codegenie.forges import hosts


@pytest.mark.parametrize(
    ("url", "place"),
    [
        ("https://git.example/forge/o/r.git", ("https://git.example/forge/api/v1", "o/r")),
        ("ssh://git@git.example:2222/o/r.git", ("https://git.example/forge/api/v1", "o/r")),
        ("git@github.com:o/r.git", ("https://api.github.com", "o/r")),
        ("https://GitHub.com/o/r/", ("https://api.github.com", "o/r")),
        ("http://github.com/o/r", None),
        ("https://github.com.example/o/r", None),
        ("https://git.example/forge/../r", None),
        ("https://git.example/other/o/r", None),
    ],
)
def test_a_url_is_on_a_forge_only_where_the_config_says(url, place):
    found = hosts.locate(url, [ForgeSettings("forgejo", "https://git.example/forge/")])
    assert (found and (found[0].api, found[1])) == place


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("https://gitlab.com/acme/platform/tools/app.git", "acme/platform/tools/app"),
        ("git@gitlab.com:acme/platform/app.git", "acme/platform/app"),
        ("ssh://git@gitlab.com:22/acme/platform/app", "acme/platform/app"),
        ("https://gitlab.com/groups/acme/platform/", "acme/platform"),
        ("https://gitlab.com/acme/app/-/tree/main", None),
        ("https://gitlab.com/acme/../app", None),
        ("https://github.com/acme/platform/app", None),
    ],
)
def test_only_gitlab_has_groups_within_groups(url, name):
    found = hosts.locate(url, [])
    assert (found and (found[0].api, found[1])) == (name and ("https://gitlab.com/api/v4", name))


@pytest.mark.parametrize(
    ("forges", "environment", "token"),
    [
        ([], {}, "the-token"),
        ([], {"CI_SERVER_URL": "https://gitlab.com"}, "the-token"),
        ([ForgeSettings("gitlab", "https://git.example", None, "OTHER")], {}, "the-token"),
        ([ForgeSettings("gitlab", "https://git.example")], {}, ""),
        ([], {"CI_SERVER_URL": "https://git.example"}, ""),
        ([], {"GITLAB_HOST": "git.example"}, ""),
    ],
)
def test_gitlab_com_gets_no_token_that_is_meant_for_another_gitlab(monkeypatch, forges, environment, token):
    for name, value in {"GITLAB_TOKEN": "the-token", "CI_SERVER_URL": "", "GITLAB_HOST": "", **environment}.items():
        monkeypatch.setenv(name, value)
    assert hosts.locate("https://gitlab.com/acme/app", forges)[0].token == token


def test_a_job_with_no_other_token_is_told_that_its_own_will_not_do(monkeypatch):
    monkeypatch.setenv("CI_JOB_TOKEN", "of-the-job")
    with pytest.raises(BadInput, match=r"CI_JOB_TOKEN can neither .* in UNSET"):
        hosts.Host(ForgeSettings("gitlab", "https://git.example", None, "UNSET")).require_token()
