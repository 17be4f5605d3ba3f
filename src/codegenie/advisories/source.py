"""Chooses the advisory data for a run: the user's index, kept fresh, or files named on the command line."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec

from codegenie import config
from codegenie.advisories import files
from codegenie.advisories.index import FORMAT_VERSION, Coverage, Index, index_path
from codegenie.advisories.records import Advisory
from codegenie.ecosystems.supported import ECOSYSTEMS
from codegenie.errors import BadInput, Unavailable

_WORTH_CACHING_BYTES = 1 << 20
_CACHED_INDEXES = 4


class DataAge(msgspec.Struct, frozen=True):
    """What a report says about the data behind it."""

    ecosystem: str
    records: int
    newest: str
    synced: datetime | None

    @classmethod
    def of(cls, coverage: Coverage) -> "DataAge":
        synced = coverage.synced.at.replace(microsecond=0) if coverage.synced else None
        return cls(coverage.ecosystem, coverage.records, coverage.newest[:10], synced)

    def __str__(self) -> str:
        synced = f"synced {ago(self.synced)}" if self.synced else "imported"
        return f"{self.records:,} {self.ecosystem} advisories, {synced}, newest dated {self.newest}"


@dataclass
class Advisories:
    index: Index
    settings: config.AdvisorySettings | None  # None: never sync
    say: Callable[[str], None]
    origin: str = "the index"
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    _tried_feeds: bool = False

    def require(self, ecosystems: Iterable[str]) -> tuple[list[DataAge], dict[str, str]]:
        """Syncs where due. Gives the data's ages, and why any ecosystem has no data. Raises if none has any."""
        ages, missing = [], {}
        for ecosystem in sorted(set(ecosystems), key=str.lower):
            try:
                ages.append(self._require(ecosystem))
            except Unavailable as error:
                missing[ecosystem] = str(error)
        if missing and not ages:
            raise Unavailable(next(iter(missing.values())))
        self._sync_feeds(any(age.synced for age in ages))
        return ages, missing

    def _sync_feeds(self, advisories_are_synced: bool) -> None:
        """Whoever imports advisories has chosen not to download. A feed that fails is tried once in a run."""
        if not (self.settings and advisories_are_synced) or self._tried_feeds:
            return
        self._tried_feeds, urls, exploits = True, self.settings.feeds(), self.index.exploits
        now, most = datetime.now(UTC), timedelta(hours=self.settings.max_age_hours)
        fresh = {feed for feed, age in exploits.ages.items() if timedelta() <= now - age.synced < most}
        if due := {feed: url for feed, url in urls.items() if feed not in fresh}:
            from codegenie.advisories.feeds import sync_feeds

            self.warnings += sync_feeds(exploits, due)

    def _require(self, ecosystem: str) -> DataAge:
        coverage = self.index.coverage().get(ecosystem)
        failure = ""
        if self.settings and _due(coverage, timedelta(hours=self.settings.max_age_hours)):
            from codegenie.advisories.sync import sync

            try:
                sync(self.index, self.settings.url, ecosystem, self.say)
            except Unavailable as error:
                failure = str(error)
            coverage = self.index.coverage().get(ecosystem)
        if coverage is None:
            cause = failure or next(iter(self.problems), "")
            raise Unavailable(
                f"{self.origin} holds no {ecosystem} advisories, so no {ecosystem} package was checked"
                f"{': ' + cause if cause else ''}. "
                "Run `codegenie advisories sync` or `codegenie advisories import PATH`, or pass --advisories PATH"
            )
        age = DataAge.of(coverage)
        if failure:
            self.warnings.append(f"The advisories could not be updated: {failure}. Using {age}.")
        if coverage.synced and coverage.synced.skipped:
            self.problems.append(
                f"{coverage.synced.skipped} of the {ecosystem} dump's records could not be read; "
                "`codegenie advisories sync --full` names them and tries again"
            )
        return age


def ecosystems_to_sync(index: Index) -> list[str]:
    """Those that the index holds, and those that it always should. Another is synced when a project first needs it."""
    return [each.name for each in ECOSYSTEMS if each.always_synced or each.name in index.coverage()]


def open_advisories(
    paths: Sequence[Path], settings: config.AdvisorySettings | None, say: Callable[[str], None]
) -> Advisories:
    if not paths:
        return Advisories(Index(index_path()), settings, say)
    problems: list[str] = []
    index = _index_of(files.expand(paths), problems)
    if problems and not index.coverage():
        raise BadInput(problems[0])
    return Advisories(index, None, say, ", ".join(map(str, paths)), problems)


def _index_of(sources: list[Path], problems: list[str]) -> Index:
    """An index of these files. That of large ones is cached by their paths, sizes and times of change."""
    stats = [(str(path.resolve()), path.stat()) for path in sources if path.exists()]
    cache = config.home() / "cache" / "advisories"
    path = None
    if sum(stat.st_size for _, stat in stats) > _WORTH_CACHING_BYTES and _can_create(cache):
        import hashlib  # slow to import, and few scans need it

        identity = repr(
            [Advisory.__struct_fields__, sources, *((name, stat.st_size, stat.st_ctime_ns) for name, stat in stats)]
        )
        path = cache / f"{hashlib.sha256(identity.encode()).hexdigest()[:24]}-v{FORMAT_VERSION}.db"
    index = Index(path)
    if not index.coverage():
        with index.transaction():
            index.add(files.read(sources, problems))
        if path:
            # An index with records missing is not kept, so that every run reports them.
            by_age = sorted(cache.glob("*.db"), key=lambda file: file.stat().st_mtime, reverse=True)
            for stale in [path] if problems else by_age[_CACHED_INDEXES:]:
                for part in cache.glob(f"{stale.name}*"):
                    part.unlink(missing_ok=True)
    return index


def _can_create(folder: Path) -> bool:
    return os.access(next(place for place in (folder, *folder.parents) if place.exists()), os.W_OK)


def _due(coverage: Coverage | None, max_age: timedelta) -> bool:
    """Whether a sync is due. Never for imported data, since whoever imports has chosen not to download."""
    if coverage is None:
        return True
    now, synced = datetime.now(UTC), coverage.synced
    return synced is not None and (now - synced.at >= max_age or not synced.can_be_continued(now))


def ago(moment: datetime) -> str:
    age = datetime.now(UTC) - moment
    if age < timedelta():
        return f"at an unknown time (the clock then said {moment.date()})"
    for unit, name in ((timedelta(days=1), "day"), (timedelta(hours=1), "hour"), (timedelta(minutes=1), "minute")):
        if (count := age // unit) > 0:
            return f"{count} {name}{'s' if count > 1 else ''} ago"
    return "under a minute ago"
