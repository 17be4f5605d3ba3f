"""The logs are what the real tools printed for small failing projects, with their paths shortened."""

from pathlib import Path

import pytest

from codegenie.proof.excerpt import failing_lines

LOGS = Path(__file__).parent / "logs"
EXPLAINED_BY = {
    "django": ["ImportError: cannot import name 'url' from 'django.conf.urls'", "from django.conf.urls import url"],
    "django-app": ["ModuleNotFoundError: No module named 'gone'"],
    "jest": ["● renders", "TypeError: marked is not a function"],
    "jest-esm": ["Test suite failed to run", "SyntaxError: Unexpected token 'export'", "esm.js:1"],
    "mocha": ["renders:", "TypeError: marked is not a function"],
    "mocha-load": ["Cannot find module 'gone/sub'"],
    "mocha-tap": ["not ok 2 app renders", "TypeError: marked is not a function"],
    "node-gyp": ["fatal error: vips/vips8: No such file or directory"],
    "node-test": ["not ok 2 - compares", "Expected values to be strictly deep-equal", "b: 3"],
    "node-test-load": ["not ok 1", "Cannot find module 'gone'"],
    "node-test-spec": ["✖ compares", "Expected values to be strictly deep-equal", "b: 3"],
    "node-test-spec-load": ["b.test.js", "Cannot find module 'gone'"],
    "npm-ci": ["lock file's ms@2.1.2 does not satisfy ms@2.1.3"],
    "npm-eresolve": ['peer react@"^18.2.0" from react-dom@18.2.0'],
    "npm-install-script": ["node_modules/native", "fatal error: vips/vips8: No such file or directory"],
    "pip-build": ["RuntimeError: pg_config executable not found"],
    "pip-compile": ["fatal error: libpq-nope.h: No such file or directory"],
    "pip-conflict": ["requests 2.19.0 depends on urllib3<1.24"],
    "pytest": ["test_a_page_with", "AttributeError: 'str' object has no attribute 'no_such_method'"],
    "pytest-collect": ["ImportError: cannot import name 'soft_unicode'"],
    "tsc": ["error TS2305", "error TS2322"],
    "unittest": ["ERROR: test_b", "ImportError: cannot import name 'url_quote'"],
    "vitest": ["a.test.mjs > renders", "TypeError: marked is not a function"],
}
CHATTER = "".join(f"step {number}\n" for number in range(50))


@pytest.mark.parametrize("around", ["", CHATTER], ids=["alone", "in a long log"])
@pytest.mark.parametrize("log", EXPLAINED_BY)
def test_the_excerpt_has_the_lines_that_explain_the_failure(log, around):
    excerpt = failing_lines(around + (LOGS / f"{log}.txt").read_text() + around)
    assert [text for text in EXPLAINED_BY[log] if text not in excerpt] == [], excerpt
    assert len([line for line in excerpt.splitlines() if line != "[...]"]) <= 24


def test_a_chain_of_exceptions_shows_its_first_and_its_last():
    frames = "Traceback (most recent call last):\n" + '  File "a.py", line 1, in f\n    f()\n' * 20
    link = "\nThe above exception was the direct cause of the following exception:\n\n"
    first, last = "KeyError: 'DB'", "django.core.exceptions.ImproperlyConfigured: Set DB"
    assert {first, last} <= set(failing_lines(f"{frames}{first}\n{link}{frames}{last}\n").splitlines())


def test_a_hint_before_a_long_log_is_kept():
    hint = "It was stopped at the disk limit of 5 MB."
    assert failing_lines(f"{hint}\n{CHATTER}").startswith(f"{hint}\n[...]\n")


def test_a_log_with_no_sign_of_failure_gives_its_end():
    assert failing_lines(CHATTER).splitlines() == CHATTER.splitlines()[-24:]
    assert failing_lines("") == ""


@pytest.mark.parametrize(
    ("fatal", "lines_after"),
    [
        ("Error: Cannot find module 'uuid/v4'", 10),
        ("ImportError: cannot import name 'escape' from 'jinja2'", 10),
        ("FATAL ERROR: Reached heap limit Allocation failed - JavaScript heap out of memory", 15),
        ("Segmentation fault (core dumped)", 10),
        ('Jest: "global" coverage threshold for lines (90%) not met: 80%', 5),
        ("  ✘ [fail]: adds two numbers", 30),
        ("the fixtures are out of date", 0),
    ],
)
def test_an_error_that_was_only_logged_does_not_hide_the_one_that_ended_the_run(fatal, lines_after):
    log = f"Error: connection refused, trying again\n{CHATTER}{fatal}\n" + "more\n" * lines_after
    assert fatal in failing_lines(log).splitlines()
