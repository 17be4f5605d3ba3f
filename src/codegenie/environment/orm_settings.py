"""Finds the local database that the JSON settings of TypeORM, Sequelize or the like name."""

import re
from collections.abc import Iterator
from typing import Any

from codegenie.ecosystems.commands import read_text
from codegenie.environment.ci.job import Container
from codegenie.environment.containers import VARIABLE_PREFIXES, kind_of
from codegenie.environment.scope import Scope
from codegenie.errors import BadInput
from codegenie.text import jsontext, nested

_NAME = re.compile(r"(ormconfig|(?:\w+/)?config/(?:config|database))(\.(example|sample))?\.json(\.(example|sample))?")
_EXAMPLE = re.compile(r"\.(example|sample)(?=\.json$|$)")
_LOCAL = ("", "localhost", "127.0.0.1")


def databases(scope: Scope) -> Iterator[Container]:
    """An example counts only if the file that it stands for is not committed."""
    paths = [path for path in scope.files.paths if path.endswith(("json", "example", "sample"))]
    own = [path for path in paths if _NAME.fullmatch(scope.relative(path)) and scope.owner(path) == scope.folder]
    for path in sorted(own):
        if (plain := _EXAMPLE.sub("", path)) != path and plain in own:
            continue
        settings = _for_tests(scope, path)
        kind = kind_of(nested.text(settings, "dialect") or nested.text(settings, "type"))
        if kind and nested.text(settings, "host") in _LOCAL:
            keys = {"USER": "username", "PASSWORD": "password", "DB": "database"}
            given = {name: value for name, key in keys.items() if isinstance(value := settings.get(key), str | int)}
            variables = {f"{VARIABLE_PREFIXES[kind]}_{name}": str(value) for name, value in given.items()}
            yield Container(kind, path, None, variables=variables, command=f"--port {settings.get('port')}")


def _for_tests(scope: Scope, path: str) -> dict[str, Any]:
    """A file that is no JSON object names no database. It need not be an ORM's, and the tests may never read it."""
    try:
        file = read_text(scope.files, path)
        settings = jsontext.load_with_comments(file) if file else {}
    except BadInput:
        return {}
    return nested.table(settings, "test") or settings
