"""Links to release notes."""

import pytest

from codegenie.ecosystems.javascript import notes as javascript
from codegenie.ecosystems.python import notes as python

HUB = "https://github.com/acme/kit"


@pytest.mark.parametrize(
    ("repository", "files", "expected"),
    [
        ("acme/kit", [], f"{HUB}/releases"),
        ("gitlab:acme/kit", [], "https://gitlab.com/acme/kit/-/releases"),
        ({"url": "git+ssh://git@github.com/acme/kit.git"}, ["History.md"], f"{HUB}/blob/HEAD/History.md"),
        (
            {"url": f"{HUB}.git", "directory": "packages/a"},
            ["CHANGELOG.md"],
            f"{HUB}/blob/HEAD/packages/a/CHANGELOG.md",
        ),
        ({"url": HUB, "directory": "a) [b](c"}, ["CHANGELOG.md"], None),
        ("https://forge.invalid/acme/kit", [], None),
        (["acme/kit"], [], None),
    ],
)
def test_a_javascript_package_links_to_its_changelog_or_its_releases(repository, files, expected):
    assert javascript.release_notes({"repository": repository}, files) == expected


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (f"Home-page: {HUB}\nProject-URL: Release Notes, https://kit.invalid/news", "https://kit.invalid/news"),
        (f"Project-URL: Funding, https://github.com/sponsors/acme\nProject-URL: Source, {HUB}", f"{HUB}/releases"),
        ("Project-URL: Changelog, javascript:alert(1)", None),
        (f"Summary: none\n\nHome-page: {HUB}", None),
    ],
)
def test_a_python_distribution_links_to_the_notes_that_it_names_or_its_releases(fields, expected):
    assert python.release_notes(f"Name: kit\n{fields}\n") == expected
