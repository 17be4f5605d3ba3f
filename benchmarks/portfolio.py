"""Times the portfolio and search with 1,000 repositories of 1,000 packages against 10, once each is worked out."""

import os
import random
import re
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec
from dashboard import SUMMARY, serve, timed

from codegenie.advisories.index import Index, index_path
from codegenie.advisories.osv import OsvRecord
from codegenie.fleet.packages import NOTHING, Locked, Reading, open_packages
from codegenie.ledger.events import open_ledger
from codegenie.ledger.store import open_store
from codegenie.repo.files import Unchecked
from codegenie.scan.scanner import finding_of
from codegenie.tasks.record import FIX

SMALL, LARGE, PACKAGES, NAMES, ROUNDS, TARGET = 10, 1000, 1000, 20_000, 30, 3
VULNERABLE = range(0, NAMES, 20)  # so a repository has about 50 findings
PAGES = {
    "the portfolio": "/",
    "filtered and sorted": "/?show=open&severity=high&sort=name",
    "search for a CVE that all have": "/search?q=CVE-2024-10000",
    "search for a package that all have": "/search?q=p0",
    "search for part of many names": "/search?q=p1",
    "search with no match": "/search?q=absent",
}


def advisory(number):
    ranges = [{"type": "SEMVER", "events": [{"introduced": "0"}, {"fixed": "2.0.0"}]}]
    record = {"id": f"TEST-{number}", "aliases": [f"CVE-2024-{10_000 + number}"], "summary": f"A flaw in p{number}"}
    record["affected"] = [{"package": {"ecosystem": "npm", "name": f"p{number}"}, "ranges": ranges}]
    record["database_specific"] = {"severity": ("CRITICAL", "HIGH", "LOW")[number % 3]}
    return msgspec.convert(record, OsvRecord)


def fill(count):
    """Each repository has been read, and has a run whose branch fixes its findings. One in ten has a gap."""
    choose, now = random.Random(0), datetime.now(UTC)
    with closing(Index(index_path())) as index, open_packages() as packages, open_ledger() as ledger:
        with index.transaction():
            index.add(map(advisory, VULNERABLE))
        with open_store() as store, packages.transaction(), ledger.transaction():
            for number in range(count):
                names = [f"p{each}" for each in (0, *choose.sample(range(1, NAMES), PACKAGES - 1))]
                locked = [Locked("npm", n, "1.0.0", "package-lock.json", False, ("app", "p0", n)) for n in names]
                gaps = [] if number % 10 else [Unchecked("package.json", "tool", "installed from git")]
                known = {"commit": SUMMARY.commit, "ecosystems": ["npm"], "unchecked": gaps}
                subject, facts = f"/srv/repository-{number}", msgspec.structs.replace(NOTHING.facts, **known)
                packages.put(subject, subject, Reading(facts, locked), now - timedelta(days=60 * number / count))
                flaws = ((name, flaw) for name in names for flaw in index.vulnerabilities("npm", name))
                found = (finding_of(flaw, "npm", name, "1.0.0", index) for name, flaw in flaws)
                fixed = [msgspec.structs.replace(each, file="package-lock.json") for each in found]
                report = store.put(msgspec.json.encode({"fixed": fixed, "remaining": []}))
                done = {"fixed": len(fixed), "remaining": 0, "branch": "codegenie/vuln-remediation", "report": report}
                ledger.append(FIX, "run", subject, msgspec.structs.replace(SUMMARY, **done))


def start(stack, count):
    os.environ["CODEGENIE_HOME"] = home = stack.enter_context(tempfile.TemporaryDirectory())
    fill(count)
    started = time.perf_counter()
    site = serve(stack, Path(home), PAGES)
    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{site[3]}/status").read_text())[1]
    print(f"{count} repositories: {time.perf_counter() - started:.1f} s to the first page, {int(peak) >> 10} MB")
    return site


def main():
    ratios = []
    with ExitStack() as stack:
        sites = start(stack, SMALL), start(stack, LARGE)
        for name in PAGES:
            pairs = [[timed(site, name) for site in sites] for _ in range(ROUNDS)]
            small, large = map(statistics.median, zip(*pairs, strict=True))
            ratios.append(large / small)
            print(f"{name:36} {small * 1000:6.1f} ms {large * 1000:6.1f} ms  {ratios[-1]:.2f}x")
    print(f"worst: {max(ratios):.2f}x (target: at most {TARGET})")
    return max(ratios) > TARGET


if __name__ == "__main__":
    sys.exit(main())
