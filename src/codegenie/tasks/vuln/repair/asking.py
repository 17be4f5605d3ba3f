"""Asks a model for a repair, and checks its answer before anything is run."""

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated

import msgspec

from codegenie.ecosystems.project import Tree
from codegenie.ecosystems.supported import subject_of
from codegenie.models import chat
from codegenie.proof.gates import Failure
from codegenie.recipes import model, syntax
from codegenie.recipes.apply import files_using, parses
from codegenie.recipes.example import Example
from codegenie.recipes.resolve import ParsedProject
from codegenie.recipes.symbols import Symbol
from codegenie.secrets import secretscan
from codegenie.secrets.redact import FORMATS, applicable, short
from codegenie.tasks.vuln.repair.knowledge import Knowledge
from codegenie.tasks.vuln.repair.upgrades import Upgrade
from codegenie.tasks.vuln.repair.workbench import Texts, Workbench

TASK = """A dependency was upgraded, and the project's checks now fail. Adapt the project's code to the new release, \
with the smallest change that keeps its behaviour.

You may edit only the files in the sections named "file". Do not touch tests, configuration, scripts or versions, \
and do not work around a test.

Answer with one JSON object: {"edits": [{"file": PATH, "old": TEXT, "new": TEXT}]}. Each "old" is copied from its \
file, and occurs there exactly once."""

MOST_CHARACTERS = 60_000
_EXAMPLES, _EXAMPLE_CHARACTERS = 2, 6000


class _Edit(msgspec.Struct, frozen=True):
    file: str
    old: Annotated[str, msgspec.Meta(min_length=1)]
    new: str


class _Answer(msgspec.Struct):
    edits: Annotated[list[_Edit], msgspec.Meta(min_length=1, max_length=200)]


@dataclass(frozen=True)
class Question:
    bench: Workbench
    texts: Texts
    upgrades: Sequence[Upgrade]

    @property
    def modules(self) -> set[str]:
        return {module for upgrade in self.upgrades for module in self.bench.modules(upgrade.name)}

    def sections(
        self, tree: Tree, failure: Failure, knowledge: Knowledge, bundle: Callable[[list[str]], str]
    ) -> dict[str, str]:
        """Empty if no file that may be edited has to do with the upgrade."""
        named = [path for path in self.texts if path.rpartition("/")[2] in failure.lines]
        using = files_using(self.texts, self.modules, self.bench.python)
        paths, room = [], MOST_CHARACTERS
        for path in sorted({*using, *named}, key=lambda path: (path not in named, self._is_indirect(path), path)):
            if len(self.texts[path]) <= room:
                paths.append(path)
                room -= len(self.texts[path])
        if not paths:
            return {}
        used = set(self._used(paths))
        subjects = {subject_of(self.bench.inventory.ecosystem, upgrade.name): upgrade for upgrade in self.upgrades}
        skills = (
            skill.text
            for subject, upgrade in subjects.items()
            for entry in knowledge.entries(subject)
            if isinstance(skill := model.decode(entry.content, entry.id), model.Skill) and skill.spans(*upgrade[1:])
        )
        examples = sorted((e for subject in subjects for e in knowledge.examples(subject)), key=self._distance)
        return {
            "upgrade": "\n".join(map(str, self.upgrades)),
            "failure": str(failure),
            "changes in the API": "\n".join(self.bench.api.changes(self.bench.start, tree, used)),
            "advice": "\n\n".join(skills),
            "solved examples": "\n\n".join(
                f"{e.title}\n{e.diff()[:_EXAMPLE_CHARACTERS]}" for e in examples[:_EXAMPLES]
            ),
            "bundle": bundle(paths),
            **{f"file {path}": secretscan.masked_text(self.texts[path], "code") for path in paths},
        }

    def _is_indirect(self, path: str) -> bool:
        return not any(module in self.texts[path] for module in self.modules)

    def _used(self, paths: Sequence[str]) -> Iterator[Symbol]:
        project, modules = ParsedProject(self.texts), self.modules
        for path in paths:
            for reference in project.source(path).references.values():
                if reference.symbol.static and reference.symbol.package(self.bench.python) in modules:
                    yield reference.symbol

    def _distance(self, example: Example) -> tuple[bool, float]:
        """Those for the same releases come first, and then those that removed words which this project has."""
        key = self.bench.inventory.scheme.key
        overlaps = any(key(u.old) < key(example.new) and key(u.new) > key(example.old) for u in self.upgrades)
        old, new = (set(syntax.words("\n".join(t[p] for p in example.after))) for t in (example.before, example.after))
        own = set(syntax.words("\n".join(self.texts.values())))
        return not overlaps, -len((old - new) & own) / (len(old - new) or 1)

    def read(self, answer: str) -> Callable[[Texts], Texts]:
        """The edit that an answer asks for. Raises ValueError, with what to tell the model."""
        edits = chat.parse(answer, _Answer).edits
        edits = [msgspec.structs.replace(edit, file=edit.file.removeprefix("./")) for edit in edits]
        if barred := [edit.file for edit in edits if edit.file not in self.texts]:
            raise ValueError(f"{short(barred[0], 100)} is not a source file that a repair may edit")
        if any(_is_unclean(edit.new) and not _is_unclean(edit.old) for edit in edits):
            raise ValueError("it adds a control character or what looks like a secret")
        changed, unplaced = _edited(self.texts, edits)
        if unplaced:
            raise ValueError(f"{short(unplaced[0].old, 100)!r} does not occur exactly once in {unplaced[0].file}")
        if broken := [path for path, text in changed.items() if not parses(path, self.texts[path], text)]:
            raise ValueError(f"{broken[0]} would no longer parse")
        if changed.items() <= self.texts.items():
            raise ValueError("it changes nothing")
        return lambda texts: _edited(texts, edits)[0]


def _is_unclean(text: str) -> bool:
    hidden = any(unicodedata.category(char) in ("Cc", "Cf") for char in set(text) - set("\t\r\n"))
    return hidden or any(pattern.search(text) for _, pattern in applicable(FORMATS, text))


def _edited(texts: Texts, edits: Sequence[_Edit]) -> tuple[dict[str, str], list[_Edit]]:
    changed: dict[str, str] = {}
    unplaced = []
    for edit in edits:
        text = changed.get(edit.file, texts[edit.file])
        old, new = (part.replace("\r\n", "\n").replace("\n", syntax.newline_of(text)) for part in (edit.old, edit.new))
        if text.count(old) == 1:
            changed[edit.file] = text.replace(old, new)
        else:
            unplaced.append(edit)
    return changed, unplaced
