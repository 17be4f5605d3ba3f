"""A bench as it stands on disk, with digests of everything that an attempt or a score depends on."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from codegenie.ecosystems.supported import ECOSYSTEMS
from codegenie.errors import BadInput
from codegenie.eval import digests, settings, shipped
from codegenie.eval.curators import Curators
from codegenie.eval.digests import digest
from codegenie.eval.settings import BenchSettings, CaseSettings
from codegenie.repo.files import matcher
from codegenie.scan.render import count
from codegenie.secrets.redact import redact
from codegenie.text import textfile

_NEVER_A_RESULT = {".git", *(name for ecosystem in ECOSYSTEMS for name in ecosystem.generated_folders)}


@dataclass(frozen=True, slots=True)
class Case:
    id: str
    folder: Path
    settings: CaseSettings
    content: str  # the digest of `input/`
    task: str  # the digest of everything that the agent is given
    answers: str  # the digest of everything that only scoring sees

    @property
    def input(self) -> Path:
        return self.folder / "input"

    @property
    def expected(self) -> Path:
        return self.folder / "expected"

    @property
    def held_out(self) -> bool:
        return self.settings.split == "held-out"


@dataclass(frozen=True)
class Malformed:
    id: str
    problems: list[str]


class Bench:
    def __init__(self, root: Path, name: str) -> None:
        self.name, self.folder = name, root / name
        if Path(name).name != name or name.startswith(".") or not self.folder.is_dir():
            ours = shipped.names() if root == shipped.USUAL_ROOT else []
            others = sorted({*ours, *(path.parent.name for path in root.glob("*/bench.toml"))})
            there = f"choose from {', '.join(others)}, or " if others else ""
            raise BadInput(f"there is no bench {self.folder}; {there}name the benches' folder with --bench-root")
        self.settings = own = settings.load(self.folder / "bench.toml", BenchSettings)
        self.restores, self._ignores = self._matcher("restore", own.restore), self._matcher("ignore", own.ignore)
        self.code = {p.name: textfile.read_bytes(p, str(p)) for p in sorted(self.folder.glob("*.py")) if p.is_file()}
        instructions = self.folder / "instructions.md"
        self.instructions = textfile.read(instructions).text.replace("\r\n", "\n") if instructions.exists() else ""
        self.advisories = digests.of_path(self.folder / "advisories")
        self.tools = digests.of_path(self.folder / "tools", as_code=True)
        self.rubric = digest({name: digests.of_code(source) for name, source in self.code.items()})
        self.scripts = digests.of_path(self.folder / "checks", as_code=True)
        self.checks = digest(own.checks, self.scripts, own.restore, own.exit_codes, self.advisories)
        self.thresholds = digest(own.tiers, {n: m.severity for n, m in own.failure_modes.items()})

    def _matcher(self, key: str, patterns: tuple[str, ...]) -> Callable[[str], bool]:
        try:
            return matcher(patterns)
        except BadInput as error:
            raise BadInput(f"{self.folder / 'bench.toml'}: in `{key}`, {error}") from error

    def ignores(self, name: str) -> bool:
        """Whether changes to a path are left out of an agent's result. A folder's path ends in a slash."""
        return name.rstrip("/").rpartition("/")[2] in _NEVER_A_RESULT or self._ignores(name)

    def missing(self) -> list[str]:
        """The missing files that keep every case from running."""
        problems = []
        if "rubric.py" not in self.code:
            problems.append(f"{self.folder / 'rubric.py'} is missing; write it with `def score(case, outcome)`")
        if not self.ids():
            problems.append(f"{self.folder / 'cases'} has no case; add a folder with case.toml, input/ and expected/")
        return problems

    def ids(self) -> list[str]:
        folder = self.folder / "cases"
        if not folder.is_dir():
            return []
        with os.scandir(folder) as entries:  # a broken link is a case that has gone missing
            return sorted(e.name for e in entries if not (e.name.startswith(".") or e.is_file()))

    def cases(self) -> list[Case | Malformed]:
        return [self.case(self.folder / "cases" / name) for name in self.ids()]

    def curated(self, cases: list[Case | Malformed]) -> list[Case | Malformed]:
        """The same cases, but one that lacks the signatures which the bench requires is malformed."""
        if not self.settings.curators:
            return cases
        curators = Curators(self.folder)

        def judged(case: Case) -> Case | Malformed:
            problem = curators.shortfall(case.folder, case.settings, self.settings.curators)
            return Malformed(case.id, [problem]) if problem else case

        return [judged(case) if isinstance(case, Case) else case for case in cases]

    def case(self, folder: Path) -> Case | Malformed:
        problems = [
            f"{folder / name}/ is missing; create it with at least one file, since git keeps no empty folder"
            for name in ("input", "expected")
            if not (folder / name).is_dir()
        ]
        if redact(folder.name) != folder.name or not folder.name.isprintable():
            problems.append(f"the name of {folder} has a control code or looks like a secret; rename it")
        try:
            own = settings.load(folder / "case.toml", CaseSettings)
            content, expected = digests.of_path(folder / "input"), digests.of_path(folder / "expected")
            advisories = digests.of_path(folder / "advisories")
        except BadInput as error:
            return Malformed(redact(folder.name), [*problems, str(error)])
        if problems:
            return Malformed(redact(folder.name), problems)
        common = self.settings
        shared = common.timeout_seconds, common.registry, common.ignore, self.instructions
        shared_setup = common.images, common.setup, self.tools
        task = digest(content, own.as_of, own.instructions, advisories, shared + shared_setup)
        return Case(folder.name, folder, own, content, task, expected)

    def scorer(self, case: Case) -> str:
        """A digest of everything that a score depends on, besides the attempt."""
        return digest(case.answers, self.checks, self.rubric, self.settings.metrics)

    def cassette(self, case: Case, repeat: int) -> Path:
        return self.folder / "cassettes" / case.id / f"{repeat}.jsonl"

    def stale(self, cases: list[Case], today: date) -> Iterator[str]:
        days = self.settings.stale_after_days
        old = [c.id for c in cases if c.settings.last_validated and (today - c.settings.last_validated).days > days]
        if old:
            yield (
                f"Stale: {count(len(old), 'case')} last validated over {days} days ago ({some(old)}); "
                "run `codegenie eval check`, then update `last_validated`."
            )


def well_formed(cases: list[Case | Malformed]) -> list[Case]:
    return [case for case in cases if isinstance(case, Case)]


def problems_of(cases: list[Case | Malformed]) -> list[str]:
    return [problem for case in cases if isinstance(case, Malformed) for problem in case.problems]


def some(names: list[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
