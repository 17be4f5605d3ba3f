"""Certificate files, and the places that make an image or a package manager trust them."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal

from codegenie.gather.contract import Inputs, PerFile, Probe, Select, View
from codegenie.gather.probes.repository import deployment
from codegenie.gather.probes.runtime import dockerfiles
from codegenie.gather.probes.runtime.launch import ContainerVariable
from codegenie.gather.profiles import PROFILES
from codegenie.gather.records import Facts, Record, in_source
from codegenie.gather.source import SourceText
from codegenie.gather.words import joined, place, plural, quoted, tally
from codegenie.repo.paths import folder_of, join, prominence, upwards
from codegenie.secrets.redact import short

_VARIABLES = {
    "NODE_EXTRA_CA_CERTS", "NODE_USE_SYSTEM_CA", "SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE", "PIP_CERT", "PIP_CLIENT_CERT", "NPM_CONFIG_CAFILE", "YARN_HTTPS_CA_FILE_PATH", "AWS_CA_BUNDLE",
    "GIT_SSL_CAINFO", "GIT_SSL_CAPATH", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "UV_NATIVE_TLS", "DENO_CERT",
    "PGSSLROOTCERT",
}  # fmt: skip
_PROGRAMS = ("update-ca-certificates", "update-ca-trust", "c_rehash", "keytool")
_PATH = r"\.(?:crt|cer|pem|der|p12|pfx|jks)$|(?:^|/)(?:ca-certificates|ca-trust|certs|certificates)(?:/|$)"
_SETTING = (
    r"""(?i)\s*(?://\S*:)?(ca|ca\[\]|cafile|cert|certfile|client-cert|(?:https)?caFilePath)[\s=:]+["']?([^"']+)"""
)
_NOUNS = {
    "copy": ("copy into an image", "copies into images"),
    "command": ("trust store command", ""),
    "variable": ("variable", ""),
    "mount": ("mount", ""),
    "setting": ("package manager setting", ""),
    "file": ("file", ""),
}


class CertificateUse(Record, frozen=True):
    file: str
    line: int
    kind: Literal["copy", "command", "variable", "mount", "setting", "file"]
    name: str
    value: str | None = None  # a path, in most cases
    shipped: bool | None = None  # in a Dockerfile: whether its stage is part of the final image


def _read(source: SourceText) -> tuple[int, str] | None:
    """The line and a description of a file's certificates, if it has any: a .pem file may hold only a key."""
    if count := source.unmasked.count(b"-----BEGIN CERTIFICATE-----"):
        return source.line_at(max(source.text.find("-----BEGIN CERTIFICATE"), 0)), plural(count, "PEM certificate")
    is_store = source.raw.startswith((b"\x30\x82", b"\x30\x80", b"\xfe\xed\xfe\xed"))  # ASN.1, or a Java key store
    return (1, "a binary certificate or key store") if is_store else None


_PER_FILE = PerFile(Select(("*.{crt,cer,cert,pem,der,p12,pfx,jks,ca-bundle}",)), tuple[int, str], lambda view: _read)


def _variables(file: str, given: Iterable[ContainerVariable], shipped: bool | None) -> Iterator[CertificateUse]:
    for each in given:
        is_option = each.name == "NODE_OPTIONS" and "-ca" in (each.value or "").replace("-cache", "")
        if is_option or each.name.upper() in _VARIABLES:
            yield CertificateUse(file, each.line, "variable", each.name, each.value, shipped)


def _in_stage(stage: dockerfiles.Stage, folders: set[str | None]) -> Iterator[CertificateUse]:
    contexts = upwards(folder_of(stage.file))
    for copy in stage.copies:
        for source in copy.sources:
            is_local = copy.stage is None and not copy.image and source.strip("./")
            holds_one = is_local and any(join(context, source) in folders for context in contexts)
            if holds_one or re.search(_PATH, source) or re.search(_PATH, copy.target):
                yield CertificateUse(stage.file, copy.line, "copy", source, copy.target, stage.shipped)
    for run in stage.runs:
        for name in filter(run.programs.__contains__, _PROGRAMS):
            yield CertificateUse(stage.file, run.line, "command", name, None, stage.shipped)
    yield from _variables(stage.file, (*stage.environment, *stage.arguments), stage.shipped)


def _settings(path: str, source: SourceText) -> list[CertificateUse]:
    found = ((number, re.match(_SETTING, line)) for number, line in enumerate(source.text.split("\n"), 1))
    return [
        CertificateUse(path, line, "setting", m[1], "(inline)" if m[2].startswith("---") else short(m[2].strip()))
        for line, m in found
        if m
    ]


def _run(view: View) -> Facts[CertificateUse]:
    files = [CertificateUse(path, line, "file", what) for path, (line, what) in view.readings(_PER_FILE).items()]
    folders: set[str | None] = {folder_of(row.file) for row in files}
    found = [use for stage in view.rows(dockerfiles.PROBE) for use in _in_stage(stage, folders)]
    for unit in view.rows(deployment.PROBE):
        found += _variables(unit.file, unit.environment, None)
        mounts = (mount for mount in unit.mounts if re.search(_PATH, mount.target))
        found += (CertificateUse(unit.file, mount.line, "mount", mount.source, mount.target) for mount in mounts)
    found += (use for uses in view.parsed(_settings) for use in uses)
    # A variable is inherited by later stages, and the final one comes first.
    first = {(row.file, row.line, row.name): row for row in reversed([*found, *files])}
    rows = sorted(first.values(), key=lambda row: (row.kind == "file", prominence(row.file), row.line))
    rows.sort(key=lambda row: prominence(row.file)[0])
    own = in_source(rows)
    counts = joined(plural(count, *_NOUNS[kind]) for kind, count in tally(row.kind for row in own).items())
    rest = f"{len(rows) - len(own):,} in tests, examples and vendored code" if len(own) < len(rows) else ""
    each = (
        f"{place(row.file, row.line)}: {row.name if row.kind == 'file' else f'{row.kind} {quoted(row.name)}'}"
        + (f" to {quoted(row.value)}." if row.value else ".")
        for row in own[:5]
    )
    headline = f"Certificates: {'; '.join(filter(None, (counts, rest)))}." if rows else "No custom certificate is seen."
    return Facts(rows, [headline, *each])


_SETTINGS = Select(tuple(glob for profile in PROFILES.values() for glob in profile.certificate_globs))
_INPUTS = Inputs(_SETTINGS, probes=(dockerfiles.PROBE, deployment.PROBE))
PROBE = Probe("certificates", "runtime", _run, CertificateUse, inputs=_INPUTS, per_file=_PER_FILE)
