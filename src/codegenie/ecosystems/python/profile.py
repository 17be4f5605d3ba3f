"""What `gather` and the queries know about Python."""

import re
from collections.abc import Iterator

from codegenie.ecosystems.declared import Command, Manifest
from codegenie.ecosystems.profile import LanguageProfile
from codegenie.ecosystems.python import imported, modules
from codegenie.text.textfile import TextFile

_FRAMEWORKS = {
    "server": "django flask fastapi starlette aiohttp tornado sanic falcon bottle pyramid quart litestar "
    "djangorestframework werkzeug gunicorn uvicorn grpcio",
    "interface": "streamlit gradio dash pyqt5 pyqt6 pyside6 jinja2",
    "data": "sqlalchemy flask-sqlalchemy alembic peewee pydantic psycopg psycopg2 psycopg2-binary asyncpg pymongo "
    "redis numpy pandas polars pyspark torch tensorflow jax scikit-learn transformers",
    "jobs": "celery rq dramatiq apache-airflow prefect dagster temporalio",
    "command line": "click typer",
    "build": "cython maturin tox nox sphinx mkdocs",
    "checks": "ruff flake8 pylint black mypy pyright pre-commit",
}
_REQUIREMENTS = ("*requirements*.{txt,in}", "requirements/*.{txt,in}")
_DEPENDENCY_GLOBS = (
    "{poetry,uv,pdm,Pipfile}.lock", "pylock*.toml", "*.{txt,in,pip}", "*requirements*", "*constraints*", "tox.ini",
    "*{env,conda}*.{yml,yaml}",
)  # fmt: skip
_TEST_SIGNS = {
    b"pytest": "pytest", b"django.test": "django.test", b"unittest.TestCase": "unittest",
    b"import unittest\n": "unittest",
}  # fmt: skip


def _read_manifest(path: str, file: TextFile) -> Manifest:
    from codegenie.ecosystems.python.declared import read

    return read(path, file)


def _project_folder(path: str) -> str:
    from codegenie.ecosystems.python.pip.layout import project_folder

    return project_folder(path)


def _tox_commands(text: str) -> Iterator[Command]:
    for section in re.finditer(r"(?m)^\[testenv(?::([^\]\n]+))?\].*(?:\n(?!\[).*)*", text):
        if found := re.search(r"(?m)^commands[ \t]*=(.*(?:\n+[ \t#].*)*)", section[0]):
            line = text.count("\n", 0, section.start() + found.start()) + 1
            yield Command(f"tox -e {section[1]}" if section[1] else "tox", found[1], line)


PROFILE = LanguageProfile(
    languages=("Python",),
    manifest_globs=("pyproject.toml", "Pipfile", "setup.{py,cfg}", *_REQUIREMENTS),
    read_manifest=_read_manifest,
    dependency_globs=_DEPENDENCY_GLOBS,
    runtimes=("python",),
    managed_tools=("uv", "poetry"),
    version_files={".python-version": "python"},
    version_patterns={"runtime.txt": r"^(python)-(\S+)"},
    certificate_globs=("pip.{conf,ini}",),
    command_files={"tox.ini": _tox_commands},
    install_folders={"pyproject.toml": ".venv", "requirements.txt": ".venv"},
    install_stamps=("lib/*/site-packages",),
    syft_type="python",
    frameworks=_FRAMEWORKS,
    test_frameworks=("pytest", "nose2", "behave"),
    test_cases=(rb"def test\w*\(",),
    test_signs=_TEST_SIGNS,
    compiled_packages="aiohttp argon2-cffi-bindings asyncpg bcrypt brotli cffi confluent-kafka cryptography "
    "duckdb gevent greenlet grpcio h5py hiredis httptools jaxlib lxml markupsafe matplotlib msgpack "
    "msgspec multidict mysqlclient "
    "numpy opencv-python opencv-python-headless orjson pandas pillow polars psutil psycopg-binary psycopg2 "
    "psycopg2-binary pyarrow pycryptodome pydantic-core pynacl pyodbc python-ldap pyyaml pyzmq regex rpds-py "
    "scikit-learn scipy shapely tensorflow tiktoken tokenizers torch ujson uvloop uwsgi watchfiles yarl zstandard",
    native_settings=("ext_modules", "maturin", "scikit-build", "meson-python", "cibuildwheel"),
    native_endings=(".pyd", ".pyx"),
    workspace_manifest="pyproject.toml",
    unparsed_languages=("Cython", "Jupyter"),
    import_resolver=modules.PythonResolver,
    imported_pins=imported.pins,
    project_folder=_project_folder,
    pin_lists=("pip",),
    names=imported.PythonNames(),
)
