"""Which of the repository's packages use which others, and which outside ones: as declared, and as imported."""

from collections import Counter
from functools import cache

from codegenie.gather.contract import Inputs, Probe, View
from codegenie.gather.paths import folder_of, is_python, prominence, role_of
from codegenie.gather.probes.code import imports
from codegenie.gather.probes.code.node_resolver import is_linked
from codegenie.gather.probes.repository import manifests, workspaces
from codegenie.gather.probes.repository.manifests import Kind
from codegenie.gather.records import Facts, Record
from codegenie.gather.words import counted, joined, listed, plural, quoted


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


def _rows(view: View) -> list[Use]:
    declared = [each for each in view.rows(manifests.PROBE) if role_of(each.file) != "vendored"]
    homes = {(each.ecosystem, _home(each.file)) for each in declared if each.name or each.requires}
    members = {(each.ecosystem, each.name): each.folder for each in view.rows(workspaces.PROBE)}
    packages = {folder_of(each.file): each for each in declared if each.ecosystem == "npm"}

    @cache
    def owner(ecosystem: str, folder: str) -> str:
        return folder if (ecosystem, folder) in homes or not folder else owner(ecosystem, folder_of(folder))

    counts: Counter[tuple[str, str, str]] = Counter()
    own: Counter[tuple[str, str, str]] = Counter()
    first: dict[tuple[str, str, str], imports.Import] = {}
    for row in view.rows(imports.PROBE):
        if row.package and (row.workspace or row.to == "package"):
            ecosystem = "PyPI" if is_python(row.file) else "npm"
            counts[key := (owner(ecosystem, folder_of(row.file)), row.package, ecosystem)] += 1
            own[key] += role_of(row.file) == "source"
            first.setdefault(key, row)
    uses: dict[tuple[str, str, str], Use] = {}
    for manifest in declared:
        for each in manifest.requires:
            if (key := (_home(manifest.file), each.name, manifest.ecosystem)) not in uses:
                member = members.get((manifest.ecosystem, each.name))
                if member and manifest.ecosystem == "npm" and not is_linked(each.spec, packages.get(member)):
                    member = None
                workspace = first[key].workspace if key in first else member
                uses[key] = Use(
                    key[0] or ".", *key[1:], manifest.file, each.line, each.kind, counts[key], own[key], workspace
                )
    for key, row in first.items():
        if key not in uses and row.workspace != (key[0] or "."):
            uses[key] = Use(key[0] or ".", *key[1:], row.file, row.line, None, counts[key], own[key], row.workspace)
    return sorted(
        uses.values(),
        key=lambda use: (
            prominence("" if use.folder == "." else f"{use.folder}/"),
            -use.source_imports,
            -use.imports,
            use.package,
        ),
    )


def _home(manifest: str) -> str:
    folder = folder_of(manifest)
    return folder_of(folder) if f"/{folder}".endswith("/requirements") else folder


def _run(view: View) -> Facts[Use]:
    rows = _rows(view)
    own = [row for row in rows if role_of(row.file) == "source"]
    internal = [row for row in own if row.workspace]
    outside: Counter[str] = Counter()
    for row in rows:
        outside[row.package] += 0 if row.workspace else row.source_imports
    busiest = dict(sorted((+outside).items(), key=lambda item: (-item[1], item[0])))
    anywhere = {row.package.removeprefix("@types/").replace("__", "/").lstrip("@") for row in rows if row.declared}
    undeclared = [r.package for r in own if not (r.declared or r.workspace or r.package.lstrip("@") in anywhere)]
    edges = joined((f"{quoted(row.folder)} uses {quoted(row.package)}" for row in internal), 5)
    sentences = [
        f"The source imports {plural(len(busiest), 'outside package')}{': ' * bool(busiest)}{counted(busiest)}.",
        f"Between its own packages: {edges}." if internal else "",
        f"Imported by the source, and matched to nothing in a manifest: {listed(undeclared)}." if undeclared else "",
    ]
    return Facts(rows, sentences)


PROBE = Probe(
    "package_graph", "code", _run, Use, inputs=Inputs(probes=(manifests.PROBE, workspaces.PROBE, imports.PROBE))
)
