"""Compiled code, which ties an install to a processor and a C library."""

import re
from collections.abc import Iterator

from codegenie.gather.contract import Inputs, Probe, View
from codegenie.gather.paths import prominence, role_of
from codegenie.gather.probes.repository import dependencies, manifests
from codegenie.gather.records import Facts, Record
from codegenie.gather.words import listed, plural

_BUILD_HELPERS = {
    "node-gyp-build", "node-gyp-build-optional-packages", "nan", "node-addon-api", "bindings", "prebuild-install",
    "node-pre-gyp", "@mapbox/node-pre-gyp", "cmake-js", "@neon-rs/load",
}  # fmt: skip
_PLATFORM = r"[-/](?:linux(?:musl)?|darwin|win32)-(?:x64|arm64|64)"
_KNOWN = {
    "npm": "argon2 bcrypt better-sqlite3 bufferutil canvas fsevents grpc isolated-vm libxmljs node-pty node-rdkafka "
    "node-sass oracledb pg-native re2 sharp sqlite3 utf-8-validate zeromq",
    "PyPI": "aiohttp argon2-cffi-bindings asyncpg bcrypt brotli cffi confluent-kafka cryptography duckdb gevent "
    "greenlet grpcio h5py hiredis httptools jaxlib lxml markupsafe matplotlib msgpack msgspec multidict mysqlclient "
    "numpy opencv-python opencv-python-headless orjson pandas pillow polars psutil psycopg-binary psycopg2 "
    "psycopg2-binary pyarrow pycryptodome pydantic-core pynacl pyodbc python-ldap pyyaml pyzmq regex rpds-py "
    "scikit-learn scipy shapely tensorflow tiktoken tokenizers torch ujson uvloop uwsgi watchfiles yarl zstandard",
}
_OWN_FILES = ("binding.gyp", ".node", ".so", ".pyd", ".dylib", ".dll", ".pyx")
_OWN_TOOLS = ("gypfile", "napi", "ext_modules", "maturin", "scikit-build", "meson-python", "cibuildwheel")


class Native(Record, frozen=True):
    package: str | None  # null for the repository's own code
    evidence: str
    file: str
    line: int | None = None
    version: str | None = None
    dev: bool = False


def _rows(view: View) -> Iterator[Native]:
    known = {(ecosystem, name) for ecosystem, names in _KNOWN.items() for name in names.split()}
    locked = view.rows(dependencies.PROBE)
    names = {(row.file, row.location): row.name for row in locked}
    for row in locked:
        needs = [names[row.file, location] for location in row.needs]
        helper = next((name for name in needs if name in _BUILD_HELPERS), None)
        if row.name in _BUILD_HELPERS or (row.ecosystem == "npm" and re.search(_PLATFORM, row.name)):
            continue
        if evidence := (
            (helper and f"it needs {helper}")
            or (any(re.search(_PLATFORM, name) for name in needs) and "it needs a package for each platform")
            or ((row.ecosystem, row.name) in known and "it is known to be compiled")
        ):
            yield Native(row.name, evidence, next(iter(row.pinned_in), row.file), row.line, row.version, row.dev)
    seen = {(row.ecosystem, row.name) for row in locked}
    for manifest in view.rows(manifests.PROBE):
        for each in manifest.requires:
            if (key := (manifest.ecosystem, each.name)) in known and key not in seen:
                yield Native(each.name, "it is known to be compiled", manifest.file, each.line, dev=each.kind == "dev")
        yield from (
            Native(None, f"it sets {tool}", manifest.file)
            for tool in dict.fromkeys([*manifest.tools, manifest.backend])
            if tool in _OWN_TOOLS
        )
    yield from (Native(None, "its name", path) for path in view.listing if path.endswith(_OWN_FILES))


def _run(view: View) -> Facts[Native]:
    rows = sorted(dict.fromkeys(_rows(view)), key=lambda row: (row.dev, prominence(row.file), row.package or ""))
    own = [row for row in rows if role_of(row.file) == "source"]
    production = {row.package: None for row in own if row.package and not row.dev}
    development = [row.package for row in own if row.package and row.package not in production]
    files = [row.file for row in own if not row.package]
    sentences = [
        f"{plural(len(production), 'production package')} with native code: {listed(production, 8)}."
        if production
        else "No production package is known to have native code.",
        f"For development: {listed(development, 8)}." if development else "",
        f"Native code of its own: {listed(files, 4)}." if files else "",
    ]
    return Facts(rows, sentences, gaps=[gap for gap in view.overview(dependencies.PROBE).gaps if gap.level != "note"])


PROBE = Probe(
    "native_modules",
    "repository",
    _run,
    Native,
    inputs=Inputs(listing=True, probes=(manifests.PROBE, dependencies.PROBE)),
)
