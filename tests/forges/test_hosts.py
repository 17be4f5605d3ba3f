"""Where a token may go."""

import pytest

from codegenie.config import ForgeSettings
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
