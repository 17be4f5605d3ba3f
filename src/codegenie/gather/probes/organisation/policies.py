"""The files that state or enforce a policy, by kind."""

import re

from codegenie.gather.contract import Inputs, PerFile, Probe, Select, View
from codegenie.gather.records import Facts, Record
from codegenie.gather.selection import compiled
from codegenie.gather.source import SourceText
from codegenie.gather.words import joined, listed, quoted
from codegenie.repo.paths import folder_of, prominence, role_of
from codegenie.secrets.redact import short
from codegenie.text import nested

_PROSE, _YAML = "{,.md,.rst,.txt,.adoc,.markdown}", "{yml,yaml}"
_KINDS = {
    "license": (
        f"{{LICEN[SC]E,Licen[sc]e,COPYING,UNLICENSE}}{_PROSE}", "licen[sc]e{,.md,.txt}",
        f"LICEN[SC]E[._-]{{MIT,APACHE,APACHE2,APACHE-2.0,BSD,GPL,LGPL,MPL,ISC,CC0}}{_PROSE}", "COPYING.LESSER",
        "LICENSES/*.txt",
    ),
    "security": (
        f"SECURITY{_PROSE}", "/[Ss]ecurity.md", ".github/[Ss]ecurity.md", "security.txt",
        f"SECURITY-INSIGHTS.{_YAML}",
    ),
    "contributing": (
        f"CONTRIBUTING{_PROSE}", "/[Cc]ontributing.{md,rst}", "/{.github,docs}/[Cc]ontributing.{md,rst}",
    ),
    "code-of-conduct": (f"CODE[_-]OF[_-]CONDUCT{_PROSE}", "code[_-]of[_-]conduct.md"),
    "governance": (f"{{GOVERNANCE,MAINTAINERS,DCO,CLA}}{_PROSE}",),
    "pull-request-template": ("{PULL_REQUEST_TEMPLATE,pull_request_template}.md", "PULL_REQUEST_TEMPLATE/*.md"),
    "dependabot": (f".github/dependabot.{_YAML}",),
    "renovate": ("renovate.json{,5,c}", ".renovaterc{,.json,.json5,.jsonc}"),
    "branch-rules": (".github/rulesets/*.{json,yml,yaml}", f".github/settings.{_YAML}", f"{{,.}}mergify.{_YAML}"),
    "pre-commit": (f".pre-commit-config.{_YAML}",),
    "git-hooks": (f"{{,.}}lefthook.{_YAML}", ".husky/{pre-commit,pre-push,commit-msg}"),
    "commitlint": ("commitlint.config.*", ".commitlintrc*"),
    "rego": ("*.rego",),
    "osv-scanner": ("osv-scanner.toml",),
    "snyk": (".snyk",),
    "trivy": (".trivyignore{,.yaml,.yml}", f"trivy.{_YAML}"),
    "grype": (f".grype.{_YAML}",),
    "gitleaks": (".gitleaks{.toml,ignore}",),
    "semgrep": (".semgrep{.yml,.yaml,ignore}",),
    "codegenie": ("/.codegenie/config.toml",),
}  # fmt: skip
_ADMISSION = {b"kyverno.io/": "kyverno", b"gatekeeper.sh/": "gatekeeper", b"admissionregistration.k8s.io/": "admission"}
# The id, the most words that its text has with a few copyright lines, and phrases that it holds. Narrower ones first.
_BSD = "redistributions in binary form must reproduce"
_MIT = "permission is hereby granted free of charge to any person obtaining a copy of this software"
_ISC = "distribute this software for any purpose with or without fee is hereby granted"
_LICENCES = (
    ("MIT", 250, (_MIT, "the above copyright notice and this permission notice", "shall be included in all copies")),
    ("ISC", 190, (_ISC, "provided that the above copyright notice")),
    ("0BSD", 170, (f"{_ISC} the software is provided",)),
    ("BSD-4-Clause", 330, (_BSD, "all advertising materials")),
    ("BSD-3-Clause", 300, (_BSD, "endorse or promote products")),
    ("BSD-2-Clause", 260, (_BSD, "with the distribution this software is provided")),
    ("Apache-2.0", 1680, ("apache license version 2 0",)),
    ("MPL-2.0", 2500, ("mozilla public license version 2 0",)),
    ("AGPL-3.0", 5700, ("gnu affero general public license version 3 19 november 2007",)),
    ("LGPL-3.0", 1320, ("gnu lesser general public license version 3 29 june 2007",)),
    ("LGPL-2.1", 4500, ("gnu lesser general public license version 2 1 february 1999",)),
    ("GPL-3.0", 5800, ("gnu general public license version 3 29 june 2007",)),
    ("GPL-2.0", 3070, ("gnu general public license version 2 june 1991",)),
    ("CC0-1.0", 1160, ("cc0 1 0 universal",)),
    ("Unlicense", 250, ("this is free and unencumbered software released into the public domain",)),
)
_RIDERS = ("commons clause", "good not evil", "llvm exceptions", "business source license", "functional source license")


class PolicyFile(Record, frozen=True):
    kind: str
    file: str
    line: int | None = None
    name: str | None = None  # of a Kubernetes policy
    spdx: str | None = None


def _spdx_id(text: str) -> str | None:
    """The SPDX id of a licence file that holds one common licence and little else."""
    if len(tags := re.findall(r"SPDX-License-Identifier:[ \t]*(\w[\w .+()-]{0,99})", text)) == 1:
        return str(tags[0]).rstrip(" -")
    words = re.findall(r"[a-z0-9]+", text[:60_000].lower())
    plain = " ".join(words)
    found = [(name, most) for name, most, phrases in _LICENCES if all(phrase in plain for phrase in phrases)]
    if len({name.partition("-")[0] for name, _ in found}) != 1 or any(rider in plain for rider in _RIDERS):
        return None
    name, most = found[0]
    return name if len(words) <= most else None


def _admission(source: SourceText) -> list[tuple[str, int, str]]:
    groups = {group.decode(): kind for group, kind in _ADMISSION.items() if group in source.unmasked}
    return [
        (kind, nested.line(document), short(nested.text(document, "metadata", "name")))
        for group, kind in groups.items()
        for document in source.yaml
        if group in nested.text(document, "apiVersion")
        and (kind == "gatekeeper" or "Policy" in nested.text(document, "kind"))
    ]


_PER_FILE = PerFile(Select(languages=("YAML",)), list[tuple[str, int, str]], lambda view: _admission)


def _kind(path: str) -> str:
    return next(kind for kind, patterns in _KINDS.items() if compiled(patterns).search(path))


def _run(view: View) -> Facts[PolicyFile]:
    kinds = {path: _kind(path) for path in view.files}
    licences = [path for path, kind in kinds.items() if kind == "license"]
    ids = dict(view.parsed(lambda path, source: (path, _spdx_id(source.text)), licences))
    rows = [PolicyFile(kind, path, spdx=ids.get(path)) for path, kind in kinds.items()]
    for path, found in view.readings(_PER_FILE).items():
        rows += [PolicyFile(kind, path, line, name or None) for kind, line, name in found]
    order = [*_KINDS, *_ADMISSION.values()]
    rows.sort(key=lambda row: (_is_far(row.file), order.index(row.kind), prominence(row.file)))
    own = [row for row in rows if not _is_far(row.file) or role_of(row.file) == "source"]
    files = {kind: [row.file for row in own if row.kind == kind] for kind in order}
    if not own:
        return Facts(rows, [f"No policy files{' outside tests, examples and vendored code' if rows else ''}."])
    named = [
        f"{quoted(r.file)} ({quoted(r.spdx) if r.spdx else 'not one plain licence'})" for r in own if r.file in ids
    ]
    wanted = [kind for kind in ("license", "security", "contributing") if not files[kind]]
    stated = [file for kind in ("security", "contributing", "code-of-conduct", "governance") for file in files[kind]]
    tools = [file for kind in order[order.index("dependabot") :] for file in files[kind]]
    sentences = [
        f"Policy files of these kinds: {joined((kind for kind in order if files[kind]), 12)}.",
        f"Licences: {joined(named, 4)}." if named else "",
        f"For people: {listed(stated)}." if stated else "",
        f"For tools: {listed(tools)}." if tools else "",
        f"None found for: {joined(wanted)}." if wanted else "",
    ]
    return Facts(rows, sentences)


def _is_far(path: str) -> bool:
    """Whether a file lies outside the folders where a forge looks for the repository's own policies."""
    return folder_of(path) not in ("", ".github", ".codegenie", "docs")


_FILES = Select(tuple(pattern for patterns in _KINDS.values() for pattern in patterns))
PROBE = Probe("policies", "organisation", _run, PolicyFile, inputs=Inputs(_FILES), per_file=_PER_FILE)
