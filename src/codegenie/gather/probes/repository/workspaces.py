"""The packages of a monorepo."""

from collections.abc import Iterator

from codegenie.ecosystems import globs
from codegenie.ecosystems.declared import Workspace
from codegenie.gather.contract import Inputs, Probe, Select, View
from codegenie.gather.probes.repository import manifests
from codegenie.gather.profiles import PROFILES
from codegenie.gather.records import Facts, in_source
from codegenie.gather.source import SourceText
from codegenie.gather.words import listed, plural, with_details
from codegenie.repo.files import is_own_path
from codegenie.repo.paths import folder_of, inside, prominence, role_of
from codegenie.text import nested

_LISTS = {name: ecosystem for ecosystem, profile in PROFILES.items() for name in profile.workspace_lists}


def _listed_in(path: str, source: SourceText) -> tuple[str, int, str, list[str]]:
    from codegenie.text import jsontext

    document = jsontext.load_with_comments(source.file) if path.endswith(".json") else next(iter(source.yaml), None)
    start = source.text.find("packages")
    return path, source.line_at(max(start, 0)), _LISTS[path.rpartition("/")[2]], nested.texts(document, "packages")


def _members(view: View) -> Iterator[Workspace]:
    declared = {each.file: each for each in view.rows(manifests.PROBE)}
    lists = [(each.file, each.workspaces_line, each.ecosystem, list(each.workspaces)) for each in declared.values()]
    for file, line, ecosystem, patterns in [*view.parsed(_listed_in), *lists]:
        if not patterns:
            continue
        name = PROFILES[ecosystem].workspace_manifest
        for member in globs.members(declared, folder_of(file), name, patterns):
            if is_own_path(member):
                manifest = declared[inside(folder := inside(folder_of(file), member), name)]
                yield Workspace(folder, manifest.name, ecosystem, file, line, manifest.private)


def _run(view: View) -> Facts[Workspace]:
    distinct = {(row.folder, row.ecosystem): row for row in reversed(list(_members(view)))}
    rows = sorted(distinct.values(), key=lambda row: (prominence(f"{row.folder}/"), row.ecosystem))
    ours = in_source(rows)
    main = [row.name or row.folder for row in ours if role_of(f"{row.folder}/") == "source"]
    if not ours:
        return Facts(rows, [])
    rest = f"; the other {len(ours) - len(main):,} are tests and examples" if 0 < len(main) < len(ours) else ""
    return Facts(rows, [f"A monorepo of {with_details(plural(len(ours), 'workspace'), listed(main, 8))}{rest}."])


_INPUTS = Inputs(Select(tuple(_LISTS)), probes=(manifests.PROBE,))
PROBE = Probe("workspaces", "repository", _run, Workspace, inputs=_INPUTS)
