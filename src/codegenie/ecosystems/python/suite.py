"""Finds how a Python project runs its tests."""

import posixpath
import re
import shlex

from codegenie.repo.files import Files

_TEST_FILE = re.compile(r"(^|/)(test_[^/]*|[^/]*_test|tests?)\.py$")
_PROJECT_FILE = re.compile(r"/(pyproject\.toml|setup\.py|requirements\.txt)$")
_MOST_READ = 40


def find(files: Files, folder: str, has_pytest: bool) -> str | None:
    prefix = f"{folder}/" if folder else ""
    own = sorted(path.removeprefix(prefix) for path in files.paths if path.startswith(prefix))
    nested = {posixpath.dirname(path) for path in own if _PROJECT_FILE.search(path)}
    nested = {place for place in nested if posixpath.basename(place) not in ("test", "tests")}
    found = [path for path in own if _TEST_FILE.search(path)]
    tests = [path for path in found if not path.startswith(tuple(f"{place}/" for place in nested))]
    if not tests and has_pytest:
        tests = found
    texts = {path: (files.read(prefix + path) or b"") for path in tests[:_MOST_READ] if files.is_plain(prefix + path)}
    if not any(re.search(rb"\bdef test|TestCase\b", text) for text in texts.values()):
        return None
    only_unittest = not any(
        re.search(rb"(?m)^(async )?def test|^(import|from) pytest|^class Test\w*(\(object\))?:", text)
        for text in texts.values()
    )
    is_set_up_for_pytest = has_pytest and any(path.endswith(("pytest.ini", "conftest.py")) for path in own)
    if "manage.py" in own and only_unittest and not is_set_up_for_pytest:
        return "python manage.py test"
    if has_pytest or not only_unittest:
        # pytest does not collect a file that is named only `tests.py`.
        collected = any(posixpath.basename(path) not in ("test.py", "tests.py") for path in tests)
        return shlex.join(["python", "-m", "pytest", *([] if collected else tests)])
    # Discovery enters only packages, and finds only files whose name starts with `test`.
    start = posixpath.commonpath([posixpath.dirname(path) for path in tests])
    reachable = not start or f"{start.partition('/')[0]}/__init__.py" in own
    flags = [] if reachable else ["-s", start]
    if not any(posixpath.basename(path).startswith("test") for path in tests):
        flags += ["-p", "*_test.py"]
    return shlex.join(["python", "-m", "unittest", "discover", *flags])
