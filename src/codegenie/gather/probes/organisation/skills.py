"""The repository's skills. Only their front matter is read."""

import msgspec

from codegenie.gather import skillfile
from codegenie.gather.contract import Inputs, Probe, Select, View
from codegenie.gather.records import Facts, Flag
from codegenie.gather.skillfile import Skill
from codegenie.gather.snapshot import OWN_FOLDER
from codegenie.gather.words import listed, place, plural, quoted
from codegenie.repo.paths import role_of


def _run(view: View) -> Facts[Skill]:
    ours = [path for path in view.files if path.startswith(OWN_FOLDER)]
    others = [path for path in view.files if not path.startswith(OWN_FOLDER)]
    rows, flags, digests = [], [], view.digests()
    first: dict[str, str] = {}
    for skill in [*view.parsed(skillfile.read, ours, strict=True), *view.parsed(skillfile.read, others)]:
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
