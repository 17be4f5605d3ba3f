"""The repository's skills, in the Agent Skills format. Only the front matter of each SKILL.md is read."""

from typing import Any

import msgspec

from codegenie.errors import BadInput
from codegenie.gather.contract import Inputs, Probe, Select, View
from codegenie.gather.prose import Prose
from codegenie.gather.records import Facts, Flag, Record
from codegenie.gather.snapshot import OWN_FOLDER
from codegenie.gather.source import SourceText
from codegenie.gather.words import listed, place, plural, quoted
from codegenie.repo.paths import role_of
from codegenie.secrets.redact import short
from codegenie.text import nested

_LONGEST = {"name": 64, "description": 1024, "compatibility": 500}


class Skill(Record, frozen=True):
    name: str
    file: str
    description: str
    body_line: int
    tasks: tuple[str, ...] = ()  # none means all
    languages: tuple[str, ...] = ()
    license: str | None = None
    compatibility: str | None = None
    problems: tuple[str, ...] = ()  # where it departs from the format, but can still be used
    duplicate_of: str | None = None  # the first file with this name


def read(path: str, source: SourceText) -> Skill:
    prose = Prose(source)
    if not prose.start:
        raise BadInput("it has no front matter; start it with `name` and `description` between two `---` lines")
    fields = prose.front_matter()
    texts = {key: nested.text(fields, key).strip() for key in (*_LONGEST, "license")}
    if missing := [key for key in ("name", "description") if not texts[key]]:
        raise BadInput(f"its front matter has no text for `{missing[0]}`; add it")
    name, folders = texts["name"], path.split("/")[:-1]
    problems = [f"its {key} is over {most:,} characters" for key, most in _LONGEST.items() if len(texts[key]) > most]
    if name != name.lower() or not all(part.isalnum() for part in name.split("-")):
        problems.append("its name is not lower-case words joined by hyphens")
    if folders and name != folders[-1]:
        problems.append("its name is not that of its folder")
    return Skill(
        short(name),
        path,
        short(texts["description"], _LONGEST["description"]),
        prose.start + 1,
        _names(fields, "tasks"),
        _names(fields, "languages"),
        short(texts["license"]) or None,
        short(texts["compatibility"], _LONGEST["compatibility"]) or None,
        tuple(problems),
    )


def _names(fields: dict[str, Any], key: str) -> tuple[str, ...]:
    """The tasks or languages that a skill names. `metadata` may hold only text, so several may share one string."""
    texts = nested.texts(fields, "metadata", key) + nested.texts(fields, key)
    return tuple(dict.fromkeys(short(name).lower() for text in texts for name in text.replace(",", " ").split()))


def _run(view: View) -> Facts[Skill]:
    ours = [path for path in view.files if path.startswith(OWN_FOLDER)]
    others = [path for path in view.files if not path.startswith(OWN_FOLDER)]
    rows, flags, digests = [], [], view.digests()
    first: dict[str, str] = {}
    for skill in [*view.parsed(read, ours, strict=True), *view.parsed(read, others)]:
        earlier = first.setdefault(skill.name, skill.file)
        rows.append(skill if earlier == skill.file else msgspec.structs.replace(skill, duplicate_of=earlier))
        # Each agent has a folder of its own, so exact copies are usual.
        if digests[earlier] != digests[skill.file] and role_of(skill.file) == "source":
            text = f"The skill {quoted(skill.name)} has the name of a different one, {place(earlier)}."
            flags.append(Flag("low", "duplicate-skill", text, skill.file))
    headline = f"{plural(len(first), 'skill')}: {listed(first)}." if rows else "No skill was loaded."
    repeated = [row.name for row in rows if row.duplicate_of]
    sentences = [
        headline if view.files else "No SKILL.md files.",
        f"Could not be loaded: {listed([gap.file for gap in view.gaps], 3)}." if view.gaps else "",
        f"Defined more than once: {listed(repeated)}." if repeated else "",
        *[f"{place(row.file)}: {'; '.join(row.problems)}." for row in rows if row.problems][:3],
    ]
    return Facts(rows, sentences, flags=flags)


PROBE = Probe("skills", "organisation", _run, Skill, inputs=Inputs(Select(("SKILL.md",))))
