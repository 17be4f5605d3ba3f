"""Makes a SCIP index of the JavaScript and TypeScript files, which `scip` reads now and in later runs."""

import json

from codegenie.errors import Unavailable
from codegenie.gather import programs
from codegenie.gather.contract import Inputs, Probe, Select, View
from codegenie.gather.ownership import KEPT_INDEX
from codegenie.gather.probes.code import scip_format
from codegenie.gather.probes.code.scip_format import KeptIndex, Mention
from codegenie.gather.records import Facts, Gap, Record, Skipped
from codegenie.gather.words import plural
from codegenie.repo.paths import JAVASCRIPT, folder_of, inside, language_of, prominence, role_of
from codegenie.secrets.redact import short

_NAME = "scip-typescript"
_LENIENT = {"allowJs": True, "jsx": "preserve", "target": "esnext", "module": "preserve", "types": []}


class IndexedFile(Record, frozen=True):
    file: str
    definitions: int
    references: int


def wanted(view: View) -> list[str]:
    """The files to index: the repository's own code and its tests, but no fixtures."""

    def is_test(path: str) -> bool:
        folder, _, name = path.rpartition("/")
        is_near = role_of(inside(folder_of(folder), "-")) == "source" and "fixture" not in folder
        return role_of(path) == "test" and (is_near or role_of(name) == "test")

    return [p for p in view.files if language_of(p) in JAVASCRIPT and (role_of(p) == "source" or is_test(p))]


def _index(runner: programs.ProgramRunner, projects: list[str]) -> dict[str, list[Mention]]:
    options = ("--cwd", str(runner.copy), "--no-progress-bar", "--output", str(runner.report))
    data = runner.run("index", *options, *(str(runner.copy / project) for project in projects))
    # A file of several projects comes once for each, and the first is the nearest.
    return {document.path: document.mentions() for document in reversed(scip_format.read(data).documents)}


def _run(view: View) -> Facts[IndexedFile] | Skipped:
    if not (files := wanted(view)):
        return Skipped("there is no JavaScript or TypeScript to index")
    if absent := programs.absent(view, _NAME):
        return absent
    projects = [p for p in view.files if f"/{p}".endswith("/tsconfig.json") and role_of(p) == "source"]
    found: dict[str, list[Mention]] = {}
    gaps = []
    with programs.runner(view, _NAME) as runner:
        if not view.has("package.json"):  # or the scratch folder's name would be a part of each symbol
            (runner.copy / "package.json").write_text('{"name": ".", "version": "0"}')
        try:
            found = _index(runner, sorted(projects, key=lambda path: -path.count("/"))) if projects else {}
        except Unavailable as error:
            gaps.append(Gap(projects[0], f"the files were indexed without their settings, since {short(str(error))}"))
        if rest := [path for path in files if path not in found and (runner.copy / path).exists()]:
            settings = {"compilerOptions": _LENIENT, "files": [f"./{path}" for path in rest]}
            (runner.copy / "codegenie.tsconfig.json").write_text(json.dumps(settings))
            found |= _index(runner, ["codegenie.tsconfig.json"])
    digests = {path: digest for path, digest in view.digests().items() if language_of(path) in JAVASCRIPT}
    found = {path: found[path] for path in sorted(found.keys() & digests.keys(), key=prominence)}
    symbols = sorted({symbol for mentions in found.values() for symbol, _, _ in mentions})
    numbers = {symbol: number for number, symbol in enumerate(symbols)}
    documents = {path: [(numbers[s], line, defines) for s, line, defines in each] for path, each in found.items()}
    counts = {path: sum(defines for _, _, defines in mentions) for path, mentions in found.items()}
    rows = [IndexedFile(path, count, len(found[path]) - count) for path, count in counts.items()]
    sentences = [f"scip-typescript indexed {plural(len(rows), 'file')}, without the installed packages."]
    return Facts(
        rows,
        sentences,
        gaps=gaps,
        attachments={KEPT_INDEX: KeptIndex(view.externals.commit, digests, symbols, documents)},
    )


_FILES = Select(("package.json", "*tsconfig*.json", "jsconfig.json"), JAVASCRIPT)
PROBE = Probe(
    "scip_typescript", "code", _run, IndexedFile, inputs=Inputs(_FILES, externals=("deep", "commit")), deep=True
)
