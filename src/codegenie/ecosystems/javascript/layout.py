"""How JavaScript projects set their product apart from its tests and tooling."""

import json
import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import Any

from codegenie.ecosystems.layout import MOST_BYTES, QUOTED_PATH, STARTS_THE_PRODUCT, Layout
from codegenie.repo.files import Commit
from codegenie.repo.paths import folder_of, inside, upwards
from codegenie.text import nested, textfile

_ASSERTS = re.compile(r"""(require\(|from)\s*['"](node:)?assert['"/]""")
_RUNNER_SETTINGS = re.compile(r"\.mocharc\..*|(jest|vitest|vite|ava|playwright)\.config\..*")
_LOADED_BY_A_RUNNER = re.compile(
    r"""\b(?:\w*[sS]etup\w*|\w+Teardown|require|file|spec|testEnvironment|reporters?)['"]?\s*:\s*(\[[^]]*|\S+)"""
)


class NodeLayout(Layout):
    SOURCE = r"\.[cm]?[jt]sx?$"
    TOOLING = (
        r"(^|/)(webpack|rollup|karma|jest|vitest)[.-]|(^|/)global[-_.]?(setup|teardown)\b"
        r"|(^|/)(gulpfile|gruntfile|jakefile|dangerfile)\b"
        r"|(^|/)(vite|mocha|ava|babel|eslint|playwright|cypress|wdio|nyc|protractor|next|nuxt|tailwind|postcss)\."
        r"([\w-]+\.)*(config|conf|setup|workspace)\."
    )
    TEST_CODE = (
        r"""(require\(|from|import)\s*['"](node:test|mocha|chai|vitest|@jest/globals|tape|tap|ava|uvu|jasmine)['"/]"""
        r"""|^\s*(describe|it|test)(\.\w+)?\(\s*['"`]"""
    )
    PROGRAMS = "node|tsx|ts-node|bun|mocha|tape|tap|ava"
    MANIFESTS = r"package\.json"

    def tooling_commands(self, manifests: Mapping[str, bytes]) -> Iterator[tuple[str, str]]:
        for path, manifest in _parsed(manifests).items():
            for name, command in nested.table(manifest, "scripts").items():
                if not re.match(STARTS_THE_PRODUCT, name):
                    yield str(command), posixpath.dirname(path)

    def loaded_by_runners(self, files: Commit, manifests: Mapping[str, bytes]) -> Iterator[str]:
        settings = {
            path: json.dumps([nested.table(manifest, runner) for runner in ("jest", "mocha", "ava")])
            for path, manifest in _parsed(manifests).items()
        }
        paths = (path for path in files.paths if _RUNNER_SETTINGS.fullmatch(posixpath.basename(path)))
        settings |= {
            path: textfile.decode(path, data).readable for path, data in files.read_many(paths, MOST_BYTES).items()
        }
        for path, text in settings.items():
            for found in _LOADED_BY_A_RUNNER.finditer(text):
                for word in re.findall(r"[\w./*-]+", found[1].replace("<rootDir>", ".")):
                    yield posixpath.normpath(posixpath.join(posixpath.dirname(path), word))

    def product_text(self, manifest: str) -> str | None:
        try:
            parsed = json.loads(manifest)
        except ValueError:  # any of its words may then name an entry point
            return manifest
        fields = [nested.at(parsed, key) for key in ("main", "module", "browser", "bin", "exports", "files")]
        scripts = [line for name, line in nested.table(parsed, "scripts").items() if re.match(STARTS_THE_PRODUCT, name)]
        return json.dumps([*fields, *scripts])

    def imported_modules(self, text: str) -> list[str]:
        return re.findall(QUOTED_PATH, text)

    def starts_elsewhere(self, path: str, entry_points: set[str], files: Commit) -> bool:
        package = next((each for each in upwards(folder_of(path)) if inside(each, "package.json") in files.paths), "")
        return any(entry.startswith(inside(package, "")) for entry in entry_points - {path})

    def only_checks(self, path: str, sources: Mapping[str, str], manifests: Mapping[str, bytes]) -> bool:
        """Such a file imports `assert` and no dependency, and neither a manifest nor other source names it."""
        stem = posixpath.splitext(posixpath.basename(path))[0]
        if stem == "index" or not _ASSERTS.search(sources[path]):
            return False
        parsed = _parsed(manifests).values()
        declared = (name for manifest in parsed for name in nested.table(manifest, "dependencies"))
        if any(re.search(rf"['\"]{re.escape(name)}['\"/]", sources[path]) for name in declared):
            return False
        others = [text for other, text in sources.items() if other != path]
        others += [json.dumps(manifest, ensure_ascii=False) for manifest in parsed]
        named = re.compile(rf"/{re.escape(stem)}['\"`.]|\b{re.escape(stem)}\.[cm]?[jt]s")
        return not any(map(named.search, others))


def _parsed(manifests: Mapping[str, bytes]) -> dict[str, Any]:
    own = {path: data for path, data in manifests.items() if posixpath.basename(path) == "package.json"}
    return {path: json.loads(textfile.decode(path, data).readable) for path, data in own.items()}
