"""Orders the code files: by how near they are to the seeds, or without seeds by how much depends on them."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from math import log, log1p, sqrt

from codegenie.context.facts import Context
from codegenie.context.graph import Graph
from codegenie.gather.probes.code import definitions, generated, names
from codegenie.repo.paths import PARSED, PROGRAMMING, ROLES, language_of, prominence, role_of

Scores = Mapping[str, float]

WEIGHTS = {
    "walk": 0.7, "imports_seed": 0.9, "shared_names": 4.2, "shared_path_words": 2.7, "same_stem": 1.4, "size": 3.8,
    "test": -0.3, "example": -1.0,
}  # fmt: skip
"""The weight of each signal, from `benchmarks/bundles.py --fit`."""

_STEPS = 8
_PATH_WORD = re.compile(r"[A-Z]?[a-z0-9]+|[A-Z]+(?![a-z])|[^\x00-\x7f]+")


class _WordSimilarity:
    """The cosine of two files' sets of words, in which rare words count for more."""

    def __init__(self, words: Mapping[str, Collection[str]]) -> None:
        self.words, self._holders = words, defaultdict(list)
        for file, own in words.items():
            for word in own:
                self._holders[word].append(file)
        self._weights = {word: log((1 + len(words)) / len(files)) ** 2 for word, files in self._holders.items()}
        self._lengths = {file: sqrt(sum(map(self._weights.__getitem__, own))) or 1 for file, own in words.items()}

    def to(self, seed: str) -> Scores:
        shared: dict[str, float] = defaultdict(float)
        for word in self.words.get(seed, ()):
            for file in self._holders[word]:
                shared[file] += self._weights[word]
        return {file: sqrt(total / self._lengths[file] / self._lengths[seed]) for file, total in shared.items()}


class CodeIndex:
    """What the ranking needs of the program files that people wrote."""

    def __init__(self, context: Context) -> None:
        passed_over = {row.file for row in context.rows(generated.PROBE)} | context.gathering.snapshot.links.keys()
        self.files = [path for path in context.paths if language_of(path) in PROGRAMMING and path not in passed_over]
        self.definitions: dict[str, list[definitions.Definition]] = defaultdict(list)
        for row in context.rows(definitions.PROBE):
            self.definitions[row.file].append(row)
        self.imports: dict[str, list[str]] = defaultdict(list)
        self.importers: dict[str, list[str]] = defaultdict(list)
        for target, rows in context.derived(Graph).into.items():
            for file in dict.fromkeys(row.file for row in rows if row.file != target):
                self.imports[file].append(target)
                self.importers[target].append(file)
        self.neighbours = {
            file: list(dict.fromkeys([*self.imports.get(file, ()), *self.importers.get(file, ())]))
            for file in [*self.imports, *self.importers]
        }


def shared_names(context: Context) -> _WordSimilarity:
    return _WordSimilarity({row.file: list(row.lines) for row in context.rows(names.PROBE)})


def _path_words(context: Context) -> _WordSimilarity:
    words = {path: _PATH_WORD.findall(path.rpartition(".")[0]) for path in context.derived(CodeIndex).files}
    return _WordSimilarity({path: sorted({word.lower() for word in own}) for path, own in words.items()})


def _stem(path: str) -> str:
    """A file's bare name, which is the same for `a.ts`, `a.spec.ts`, `test_a.py` and `a/index.ts`."""
    folder, _, name = path.rpartition("/")
    stem = name.partition(".")[0].removeprefix("test_").removesuffix("_test")
    return (folder.rpartition("/")[2] if stem in ("index", "__init__") else stem).lower()


def _page_rank(links: Mapping[str, Sequence[str]], starts: Sequence[str]) -> Scores:
    """PageRank: how often a random walk is at each file, if three steps in ten go back to one of the starts."""
    visits: dict[str, float] = defaultdict(float)
    here = {file: 1 / len(starts) for file in starts}
    for _ in range(_STEPS):
        after: dict[str, float] = defaultdict(float)
        for file, share in here.items():
            visits[file] += 0.3 * share
            for other in (onwards := links.get(file, ())):
                after[other] += 0.7 * share / len(onwards)
        here = after
    return visits


def _ones(files: Iterable[str]) -> Scores:
    return dict.fromkeys(files, 1.0)


def signals(context: Context, seed: str) -> dict[str, Scores]:
    """Each file's nearness to the seed by each measure in WEIGHTS, between 0 and about 1."""
    code, stem, used = context.derived(CodeIndex), _stem(seed), context.derived(shared_names)
    return {
        "walk": {file: log1p(1e4 * share) / 8 for file, share in _page_rank(code.neighbours, [seed]).items()},
        "imports_seed": _ones(code.importers.get(seed, ())),
        "shared_names": used.to(seed),
        "shared_path_words": context.derived(_path_words).to(seed),
        "same_stem": _ones(file for file in code.files if _stem(file) == stem),
        "size": {file: log1p(len(own)) / 6 for file, own in used.words.items()},
        "test": _ones(file for file in code.files if role_of(file) == "test"),
        "example": _ones(file for file in code.files if role_of(file) in ("example", "vendored")),
    }


def rank(context: Context, seeds: Sequence[str]) -> list[str]:
    """The code files, the seeds first. A file is ranked by the seed that it is nearest to."""
    code = context.derived(CodeIndex)
    if not seeds:
        own = [file for file in code.files if role_of(file) == "source"]
        visits, defined = _page_rank(code.imports, own), code.definitions
        worth = {file: visits.get(file, 0) * log1p(len(defined.get(file, ()))) for file in code.files}
        return sorted(code.files, key=lambda file: (ROLES.index(role_of(file)), -worth[file], prominence(file)))
    nearness = []
    for seed in seeds:
        total: dict[str, float] = defaultdict(float)
        for name, scores in signals(context, seed).items():
            for file, score in scores.items():
                total[file] += WEIGHTS[name] * score
        if (language := language_of(seed)) not in PARSED:  # only its path is known, so `size` would favour others
            total.update({file: total[file] + WEIGHTS["size"] for file in code.files if language_of(file) == language})
        nearness.append(total)
    others = sorted(code.files, key=lambda file: (-max(total[file] for total in nearness), file))
    return list(dict.fromkeys([*seeds, *others]))
