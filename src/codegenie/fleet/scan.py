"""`fleet scan`: reads and stores the packages of many repositories, and runs none of their code."""

import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Literal

import msgspec

from codegenie import config
from codegenie.ecosystems.contract import Lookups
from codegenie.errors import Exit, UserError
from codegenie.fleet.job import IS_EMPTY, OPTS_OUT, JobResult
from codegenie.fleet.listing import ListedRepo, Listing, PassedOver
from codegenie.fleet.machine import open_checkout
from codegenie.fleet.packages import NOTHING, Branches, PackageStore, Reading, StoredRepo, read_packages
from codegenie.forges.remotes import EmptyRepository, Remote, remote_of
from codegenie.repo.branches import local_names, side_branch
from codegenie.repo.files import Commit, Unchecked
from codegenie.repo.repository import Repo
from codegenie.sandbox.host import end_tools, start_no_tools_after
from codegenie.sandbox.scratch import scratch_folder
from codegenie.scan.render import count, one_line, repositories, unchecked_lines
from codegenie.secrets.redact import redact_values


class ScannedRepo(msgspec.Struct, frozen=True):
    repo: str
    status: Literal["read", "unchanged", "skipped", "failed"]
    reason: str | None = None
    commit: str | None = None
    packages: int | None = None
    unchecked: list[Unchecked] = []
    exit_code: Exit = Exit.DONE


class FleetScan(msgspec.Struct, frozen=True):
    repos: list[ScannedRepo]
    passed_over: list[PassedOver]
    forgotten: list[str]
    warnings: list[str]
    exit_code: Exit


@dataclass(frozen=True)
class Scanner:
    store: PackageStore
    user: config.UserConfig
    offline: bool
    force: bool
    warnings: list[str] = field(default_factory=list)

    def scan_all(self, listing: Listing, jobs: int, prune: bool, say: Callable[[str], None]) -> FleetScan:
        ended, rows = threading.Event(), []
        self.store.note_unlisted(listing.unlisted)
        pool = ThreadPoolExecutor(jobs, initializer=start_no_tools_after, initargs=(ended,))
        try:
            for row in pool.map(partial(self._scan, ended), listing.repos):
                rows.append(row)
                say(f"{len(rows)}/{len(listing.repos)} {row.repo}: {row.status}")
        finally:
            ended.set()
            pool.shutdown(wait=False, cancel_futures=True)
            end_tools()
        forgotten, warnings = [], [*listing.warnings, *self.warnings]
        if prune and (listing.is_partial or any(row.status == "failed" for row in rows)):
            warnings.append("Nothing was forgotten, since the list may be incomplete or a repository failed.")
        elif prune:
            forgotten = self.store.keep_only(listed.subject for listed in listing.repos)
        code = max([Exit.SOMETHING_LEFT if listing.hidden else Exit.DONE, *(row.exit_code for row in rows)])
        return FleetScan(rows, listing.passed_over, forgotten, warnings, code)

    def _scan(self, ended: threading.Event, listed: ListedRepo) -> ScannedRepo:
        """Whatever goes wrong becomes this repository's result."""
        try:
            return self._read(listed)
        except EmptyRepository:
            self.store.put(listed.subject, listed.name, NOTHING, datetime.now(UTC))
            return ScannedRepo(listed.name, "skipped", IS_EMPTY)
        except Exception as error:  # noqa: BLE001
            failure = JobResult.of_error(error)
            reason = redact_values(failure.reason)
            if not ended.is_set():  # else it is only that we have ended its git
                self.store.fail(listed.subject, listed.name, reason)
            return ScannedRepo(listed.name, "failed", reason, exit_code=failure.exit_code)

    def _read(self, listed: ListedRepo) -> ScannedRepo:
        now, stored = datetime.now(UTC), self.store.repo(listed.subject)
        with ExitStack() as stack:
            if listed.is_url:
                remote, known = Remote(listed.repo, self.user.forges), stored and stored.facts
                refs, aside = remote.refs(), None
                branches = Branches(frozenset(refs.branches), True, now)
                if known and known.holds_for(refs.commit) and not self.force:
                    self.store.note_branches(listed.subject, branches)
                    self.store.confirm(listed.subject, now)
                    return ScannedRepo(listed.name, "unchanged", None, known.commit, known.count)
                repo = Repo.open(remote.clone(stack.enter_context(scratch_folder()), shallow=True))
            else:
                repo = open_checkout(Path(listed.repo))
                branches, aside = self._branches_of(repo, stored, now), redact_values(side_branch(repo.top))
            if not (settings := config.load_repo(repo.folder)).fleet:
                self.store.fail(listed.subject, listed.name, OPTS_OUT)
                return ScannedRepo(listed.name, "skipped", OPTS_OUT)
            lookups = Lookups.for_scan(repo.folder, self.user.sandbox, now, self.offline)
            reading = read_packages(Commit(repo.folder, repo.commit), repo.commit, settings, lookups)
        reading = msgspec.convert(redact_values(msgspec.to_builtins(reading)), Reading)
        with self.store.transaction():
            self.store.put(listed.subject, listed.name, reading, now)
            self.store.note_side_branch(listed.subject, aside)
            self.store.note_branches(listed.subject, branches)
        facts, code = reading.facts, Exit.SOMETHING_LEFT if reading.facts.unchecked or aside else Exit.DONE
        code = Exit.BAD_INPUT if any(entry.unreadable for entry in facts.unchecked) else code
        return ScannedRepo(listed.name, "read", aside, facts.commit, facts.count, facts.unchecked, code)

    def _branches_of(self, checkout: Repo, stored: StoredRepo | None, now: datetime) -> Branches:
        """A checkout's remote is asked only if a pull request is noted. If it does not answer, those stay noted."""
        names = frozenset(local_names(checkout.top))
        if not (stored and any(fix.pull_request for fix in self.store.fixes_in(stored.id).values())):
            return Branches(names, False, now)
        try:
            return Branches(names.union(remote_of(checkout, self.user).refs().branches), True, now)
        except UserError as error:
            self.warnings.append(f"The pull requests of {stored.name} may be gone: {one_line(str(error))}")
            return Branches(names, False, now)


def text(scan: FleetScan) -> str:
    gaps = [f"{row.repo}: {row.reason}" for row in scan.repos if row.reason]
    gaps += [f"{row.repo}: {line}" for row in scan.repos for line in unchecked_lines(row.unchecked)]
    gaps += [f"{each.repo}: {each.reason}" for each in scan.passed_over]
    lines = ["Not checked", *(f"  {one_line(gap)}" for gap in gaps), ""] if gaps else []
    tally = ", ".join(f"{number:,} {status}" for status, number in Counter(row.status for row in scan.repos).items())
    packages = count(sum(row.packages or 0 for row in scan.repos), "package")
    lines.append(f"{repositories(len(scan.repos))} with {packages}: {tally or 'none read'}.")
    if scan.forgotten:
        lines.append(f"Forgot {repositories(len(scan.forgotten))} that the list no longer has:")
        lines += [f"  {one_line(name)}" for name in scan.forgotten]
    return "\n".join([*lines, *scan.warnings, "`codegenie fleet find ID` says who has an advisory or a package."])
