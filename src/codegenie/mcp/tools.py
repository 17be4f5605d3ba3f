"""The server's tools. Each is a struct of its arguments, with a docstring that the agent reads and a `run` method."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta

from codegenie.context import skills, usage
from codegenie.context.answers import Answer
from codegenie.context.bundle.build import build
from codegenie.context.facts import Context
from codegenie.context.queries import consumers, docs, importers, refs, tests
from codegenie.scan.render import urgency
from codegenie.secrets.redact import Redacted, redact

Reply = Redacted | dict[str, object] | msgspec.Struct
"""Text is sent as it is, and the rest as redacted JSON."""

Limit = Annotated[int, Meta(ge=1, le=10_000, description="The most results to give. `total` counts them all.")]
Target = Annotated[str, Meta(min_length=1, max_length=1000)]
Subject = Annotated[
    Target, Meta(description="A file or folder from the repository's root, a package, or a dotted Python module.")
]


class Tool(msgspec.Struct, forbid_unknown_fields=True):
    def run(self, context: Context) -> Reply:
        raise NotImplementedError


def _limited(answer: Answer[Any], limit: int) -> dict[str, object]:
    return msgspec.structs.asdict(answer) | {"results": answer.results[:limit], "total": len(answer.results)}


class Importers(Tool):
    """Which files import this, with the line? Ask before changing or removing a module or a package."""

    target: Subject
    transitive: bool = False
    limit: Limit = 50

    def run(self, context: Context) -> Reply:
        return _limited(importers.ask(context, self.target, self.transitive), self.limit)


class Consumers(Tool):
    """Which locked packages depend on this package, and by what paths does the project get it?"""

    target: Annotated[Target, Meta(description="NAME or NAME@VERSION, from npm or PyPI, or an advisory's id.")]
    transitive: bool = False
    limit: Limit = 50

    def run(self, context: Context) -> Reply:
        return _limited(consumers.ask(context, self.target, self.transitive), self.limit)


class Refs(Tool):
    """Where is this symbol defined and used? `method` says whether that is exact (scip) or by name (tree-sitter)."""

    target: Annotated[Target, Meta(description="NAME, Class.method or FILE:NAME.")]
    limit: Limit = 50

    def run(self, context: Context) -> Reply:
        return _limited(refs.ask(context, self.target), self.limit)


class Tests(Tool):
    """Which tests exercise this, nearest first? Ask to know what to run after a change."""

    target: Subject
    limit: Limit = 50

    def run(self, context: Context) -> Reply:
        return _limited(tests.ask(context, self.target), self.limit)


class Docs(Tool):
    """Search the README, the manual, notes, decision records, agent instructions and outside documents by keyword."""

    words: Target
    limit: Annotated[int, Meta(ge=1, le=1000)] = 10

    def run(self, context: Context) -> Reply:
        return docs.ask(context, self.words, self.limit)


class Scan(Tool):
    """Which locked packages have known vulnerabilities, worst first, and does the project's own code import them?"""

    limit: Limit = 50

    def run(self, context: Context) -> Reply:
        scan = context.derived(usage.scan)
        findings = sorted(scan.findings, key=lambda finding: (finding.dev, urgency(finding)))
        return msgspec.structs.asdict(scan) | {"findings": findings[: self.limit], "total": len(findings)}


class Skills(Tool):
    """List the skills, which are written instructions for kinds of task. Read one with `skill`."""

    task: str | None = None
    languages: tuple[str, ...] = ()

    def run(self, context: Context) -> Reply:
        return skills.index(context).only(self.task, self.languages)


class Skill(Tool):
    """Read one skill's instructions."""

    name: Target

    def run(self, context: Context) -> Reply:
        return redact(skills.body(context, skills.find(context, self.name)))


class Bundle(Tool):
    """What to read for a task, as Markdown within a budget. Start with `repo-map` to find your way round."""

    task: Annotated[
        Target, Meta(description="repo-map, vuln-remediation, distroless, or one that the team has added.")
    ] = "repo-map"
    seeds: Annotated[tuple[Target, ...], Meta(description="Files to put first what is near.")] = ()
    max_tokens: int | None = None
    max_files: int | None = None

    def run(self, context: Context) -> Reply:
        return build(context, self.task, self.seeds, self.max_tokens, self.max_files)


TOOLS: dict[str, type[Tool]] = {
    tool.__name__.lower(): tool for tool in (Importers, Consumers, Refs, Tests, Docs, Scan, Skills, Skill, Bundle)
}
