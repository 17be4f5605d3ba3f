"""Skills from the repository, the user and an organisation. Only front matter is read until one is chosen."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Literal

import msgspec

from codegenie import config
from codegenie.context.facts import Context
from codegenie.context.task_classes import task_name
from codegenie.errors import BadInput
from codegenie.gather import externals
from codegenie.gather.probes.organisation import skills as probe
from codegenie.gather.snapshot import OWN_FOLDER
from codegenie.gather.source import SourceText
from codegenie.repo.paths import folder_of, role_of
from codegenie.text import textfile

Origin = Literal["repository", "user", "organisation"]

_FRONT_MATTER_BYTES = 32 << 10


class SkillEntry(msgspec.Struct, frozen=True):
    name: str
    description: str
    origin: Origin
    file: str  # from the root of its origin
    tasks: tuple[str, ...]
    languages: tuple[str, ...]
    shadowed_by: str | None = None

    @property
    def place(self) -> str:
        return f"{self.origin}: {self.file}"


class SkillProblem(msgspec.Struct, frozen=True):
    origin: Origin
    file: str
    reason: str


class Skills(msgspec.Struct, frozen=True):
    skills: list[SkillEntry]
    shadowed: list[SkillEntry]
    problems: list[SkillProblem]

    def applying(self, task: str | None, languages: Collection[str]) -> list[SkillEntry]:
        """The skills for a task and languages. One that names none applies to any, and asking for none matches all."""
        wanted = {name.lower() for name in languages}
        if "tsx" in wanted:
            wanted.add("typescript")
        return [
            skill
            for skill in self.skills
            if (not task or not skill.tasks or task_name(task) in map(task_name, skill.tasks))
            and (not wanted or not skill.languages or wanted.intersection(skill.languages))
        ]

    def only(self, task: str | None, languages: Collection[str]) -> "Skills":
        return Skills(self.applying(task, languages), self.shadowed, self.problems)


def _folders(context: Context) -> dict[Origin, Path]:
    shared = context.gathering.user.skills.organisation_folder
    return {"user": config.home() / "skills", **({"organisation": shared} if shared else {})}


def _entry(skill: probe.Skill, origin: Origin) -> SkillEntry:
    return SkillEntry(skill.name, skill.description, origin, skill.file, skill.tasks, skill.languages)


def _is_ours(path: str) -> bool:
    """Whether a skill is not a fixture or a dependency's. Its own folder does not count: it may be called `test`."""
    return path.startswith(OWN_FOLDER) or role_of(f"{folder_of(folder_of(path))}/") in ("source", "example")


def _found(context: Context) -> Iterator[SkillEntry | SkillProblem]:
    overview = context.overview(probe.PROBE)
    if overview.status != "ok":
        yield SkillProblem("repository", ".", f"its skills could not be listed: {overview.reason}")
    yield from (_entry(row, "repository") for row in context.rows(probe.PROBE) if _is_ours(row.file))
    yield from (SkillProblem("repository", gap.file, gap.reason) for gap in overview.gaps if _is_ours(gap.file))
    for link, target in context.gathering.snapshot.links.items():
        is_skill = target is None and f"/{folder_of(link)}".endswith("/skills") and _is_ours(f"{link}/SKILL.md")
        if is_skill and not Path(os.path.realpath(context.root / link)).is_relative_to(context.root):
            yield SkillProblem("repository", link, "it links to a place outside the repository")
    for origin, folder in _folders(context).items():
        if origin == "organisation" and not folder.is_dir():
            yield SkillProblem(
                origin, ".", "the folder is missing; correct `organisation` under [skills] in your settings"
            )
        # Each skill is often a link to a folder elsewhere.
        places = [folder, *sorted(filter(Path.is_symlink, folder.glob("*")))]
        for path in (Path(os.fsdecode(name)) for place in places for name in externals.signatures_below(place)):
            if path.name == "SKILL.md":
                yield _read_outside(origin, path, path.relative_to(folder).as_posix())


def _read_outside(origin: Origin, path: Path, name: str) -> SkillEntry | SkillProblem:
    try:
        with path.open("rb") as file:
            return _entry(probe.read(name, SourceText(file.read(_FRONT_MATTER_BYTES), "Markdown")), origin)
    except OSError as error:
        return SkillProblem(origin, name, f"it cannot be read ({error.strerror})")
    except BadInput as error:
        return SkillProblem(origin, name, str(error))


def index(context: Context) -> Skills:
    """Every skill. Of two with one name, the repository's wins, and then the user's."""
    chosen: dict[str, SkillEntry] = {}
    shadowed, problems = [], []
    for found in _found(context):
        if isinstance(found, SkillProblem):
            problems.append(found)
        elif (winner := chosen.setdefault(found.name, found)) is not found:
            shadowed.append(msgspec.structs.replace(found, shadowed_by=winner.place))
    return Skills(sorted(chosen.values(), key=lambda skill: skill.name), shadowed, problems)


def find(context: Context, name: str) -> SkillEntry:
    found = index(context)
    if skill := next((skill for skill in found.skills if skill.name == name), None):
        return skill
    if problem := next((each for each in found.problems if f"/{each.file}".endswith(f"/{name}/SKILL.md")), None):
        raise BadInput(f"{problem.origin}: {problem.file} did not load: {problem.reason}")
    raise BadInput(f"there is no skill called {name}; `codegenie skills list` names them, and those that did not load")


def body(context: Context, skill: SkillEntry) -> str:
    """A skill's instructions, masked."""
    if skill.origin == "repository":
        source = context.source(skill.file)
    else:
        source = SourceText(textfile.read_bytes(_folders(context)[skill.origin] / skill.file, skill.place), "Markdown")
    return "\n".join(source.text.split("\n")[probe.read(skill.file, source).body_line - 1 :]).strip()
