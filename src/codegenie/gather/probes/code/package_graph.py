"""Which of the repository's packages use which others, and which outside ones: as declared, and as imported."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache

from codegenie.ecosystems.declared import Kind
from codegenie.gather.contract import Inputs, Probe, View
from codegenie.gather.probes.code import imports
from codegenie.gather.probes.repository import manifests, workspaces
from codegenie.gather.profiles import PROFILES, ecosystem_of
from codegenie.gather.records import Facts, Record, in_source
from codegenie.gather.words import counted, joined, listed, plural, quoted, with_details
from codegenie.repo.paths import folder_of, prominence, role_of


class Use(Record, frozen=True):
    """`file` and `line` are of the declaration, or else of the first import."""

    folder: str  # of the package that uses it; `.` for the root
    package: str
    ecosystem: str
    file: str
    line: int
    declared: Kind | None
    imports: int
    source_imports: int  # those outside tests, examples and vendored code
    workspace: str | None = None  # the folder of `package`, if it is one of the repository's own


def _rows(view: View) -> Iterator[Use]:
    declared = [each for each in view.rows(manifests.PROBE) if role_of(each.file) != "vendored"]
    homes = {(each.ecosystem, _home(each.file)) for each in declared if each.name or each.requires}
    members = {(each.ecosystem, each.name): each.folder for each in view.rows(workspaces.PROBE)}
    by_folder = {(each.ecosystem, folder_of(each.file)): each for each in declared}

    @cache
    def owner(ecosystem: str, folder: str) -> str:
        if not folder or (ecosystem, folder) in homes:
            return folder or "."
        return owner(ecosystem, folder_of(folder))

    imported: dict[tuple[str, str, str], list[imports.Import]] = defaultdict(list)
    for row in view.rows(imports.PROBE):
        if row.package and (row.workspace or row.to == "package"):
            ecosystem = ecosystem_of(row.file)
            imported[owner(ecosystem, folder_of(row.file)), row.package, ecosystem].append(row)

    def use(key: tuple[str, str, str], file: str, line: int, kind: Kind | None, member: str | None) -> Use:
        rows = imported.get(key, [])
        return Use(*key, file, line, kind, len(rows), len(in_source(rows)), rows[0].workspace if rows else member)

    seen = set()
    for manifest in declared:
        ecosystem = manifest.ecosystem
        for each in manifest.requires:
            if (key := (_home(manifest.file) or ".", each.name, ecosystem)) not in seen:
                seen.add(key)
                member = members.get((ecosystem, each.name))
                if member and not PROFILES[ecosystem].uses_workspace(each.spec, by_folder.get((ecosystem, member))):
                    member = None
                yield use(key, manifest.file, each.line, each.kind, member)
    for key, (first, *_) in imported.items():
        if key not in seen and first.workspace != key[0]:
            yield use(key, first.file, first.line, None, None)


def _order(use: Use) -> tuple[object, ...]:
    return prominence("" if use.folder == "." else f"{use.folder}/"), -use.source_imports, -use.imports, use.package


def _home(manifest: str) -> str:
    folder = folder_of(manifest)
    return folder_of(folder) if f"/{folder}".endswith("/requirements") else folder


def _run(view: View) -> Facts[Use]:
    rows = sorted(_rows(view), key=_order)
    own = in_source(rows)
    internal = [row for row in own if row.workspace]
    outside: Counter[str] = Counter()
    for row in rows:
        if not row.workspace:
            outside[row.package] += row.source_imports
    busiest = dict(sorted((+outside).items(), key=lambda item: (-item[1], item[0])))
    anywhere = {row.package.removeprefix("@types/").replace("__", "/").lstrip("@") for row in rows if row.declared}
    undeclared = [r.package for r in own if not (r.declared or r.workspace or r.package.lstrip("@") in anywhere)]
    edges = joined((f"{quoted(row.folder)} uses {quoted(row.package)}" for row in internal), 5)
    sentences = [
        f"The source imports {with_details(plural(len(busiest), 'outside package'), counted(busiest))}.",
        f"Between its own packages: {edges}." if internal else "",
        f"Imported by the source, and matched to nothing in a manifest: {listed(undeclared)}." if undeclared else "",
    ]
    return Facts(rows, sentences)


_INPUTS = Inputs(probes=(manifests.PROBE, workspaces.PROBE, imports.PROBE))
PROBE = Probe("package_graph", "code", _run, Use, inputs=_INPUTS)
