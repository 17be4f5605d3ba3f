"""The files that tell coding agents how to work here."""

from contextlib import suppress

from codegenie.errors import BadInput
from codegenie.gather.contract import Inputs, Probe, Select, View
from codegenie.gather.prose import Prose
from codegenie.gather.records import Facts, Record
from codegenie.gather.source import SourceText
from codegenie.gather.words import listed, place, plural, quoted
from codegenie.repo.paths import role_of
from codegenie.secrets.redact import short
from codegenie.text import nested

_FOLDERS = {
    ".cursor/rules": "Cursor", ".github/instructions": "Copilot", ".windsurf/rules": "Windsurf", ".clinerules": "Cline",
    ".claude/rules": "Claude Code", ".roo/rules": "Roo Code", ".continue/rules": "Continue", ".kiro/steering": "Kiro",
    ".amazonq/rules": "Amazon Q", ".augment/rules": "Augment",
}  # fmt: skip
_NAMES = {
    ".claude/CLAUDE.md": "Claude Code", "CLAUDE.md": "Claude Code", "CLAUDE.local.md": "Claude Code",
    "AGENTS.md": "any", "AGENT.md": "any", "AGENTS.override.md": "Codex", "GEMINI.md": "Gemini", "QWEN.md": "Qwen Code",
    ".gemini/styleguide.md": "Gemini", ".github/copilot-instructions.md": "Copilot", ".cursorrules": "Cursor",
    ".windsurfrules": "Windsurf", ".clinerules": "Cline", ".roorules": "Roo Code", ".junie/guidelines.md": "Junie",
    ".goosehints": "Goose", "WARP.md": "Warp",
}  # fmt: skip
_GLOB_KEYS = ("globs", "applyTo", "paths", "fileMatchPattern")


class InstructionFile(Record, frozen=True):
    file: str
    agent: str  # "any" for the format that most agents read
    scope: str  # the folder that it governs
    link: bool = False  # its text is that of another file
    bytes: int = 0
    lines: int = 0
    globs: tuple[str, ...] = ()  # within the scope, from its front matter
    headings: tuple[str, ...] = ()


def _agent_and_scope(path: str) -> tuple[str, str]:
    rooted = f"/{path}"
    marks = {f"/{folder}/": agent for folder, agent in _FOLDERS.items() if f"/{folder}/" in rooted}
    marks |= {f"/{name}": agent for name, agent in _NAMES.items() if rooted.endswith(f"/{name}")}
    mark, agent = next(iter(marks.items()))
    return agent, rooted[1 : max(rooted.rindex(mark), 1)] or "."


def _globs(prose: Prose) -> tuple[str, ...]:
    texts = [prose.field(key.lower()) for key in _GLOB_KEYS]
    with suppress(BadInput):  # Cursor writes `globs: *.ts`, which is not YAML
        fields = prose.front_matter()
        texts = [text for key in _GLOB_KEYS for text in nested.texts(fields, key)]
    parts = (part for text in texts for part in ([text] if "{" in text else text.split(",")))
    return tuple(short(part.strip()) for part in parts if part.strip())


def _read(path: str, source: SourceText) -> InstructionFile:
    prose = Prose(source)
    lines = len(prose.lines) if source.raw else 0
    return InstructionFile(path, *_agent_and_scope(path), False, len(source.raw), lines, _globs(prose), prose.outline())


def _describe(row: InstructionFile, twin: str | None) -> str:
    start = f"{place(row.file)}, for {'any agent' if row.agent == 'any' else row.agent}"
    if row.link:
        return f"{start}, is a link{f' to the text of {place(twin)}' if twin else ''}."
    if row.globs:
        start += f" on {listed(row.globs, 3)}"
    elif row.scope != ".":
        start += f" in {quoted(row.scope)}"
    return f"{start}: {plural(row.lines, 'line')}{f', with {listed(row.headings, 4)}' if row.headings else ''}."


def _run(view: View) -> Facts[InstructionFile]:
    def read(path: str, source: SourceText) -> InstructionFile:
        return InstructionFile(path, *_agent_and_scope(path), True) if path in view.links else _read(path, source)

    rows, digests = list(view.parsed(read)), view.digests()
    originals = {digests[row.file]: row.file for row in reversed(rows) if not row.link}
    # The scope decides, not the file: instructions that govern all of tests/ are no fixture.
    own = [row for row in rows if role_of(row.scope) in ("source", "example")]
    if not own:
        others = f" outside tests and vendored code, which have {len(rows):,}" if rows else ""
        return Facts(rows, [f"No instruction files for coding agents{' could be read' if view.gaps else ''}{others}."])
    headline = f"{plural(len(own), 'instruction file')} for coding agents: {listed([row.file for row in own], 4)}."
    return Facts(rows, [headline, *(_describe(row, originals.get(digests[row.file])) for row in own[:5])])


FILES = Select((*_NAMES, *(f"{folder}/**/*.{{md,mdc,txt}}" for folder in _FOLDERS)))
PROBE = Probe("instructions", "organisation", _run, InstructionFile, inputs=Inputs(FILES, listing=True))
