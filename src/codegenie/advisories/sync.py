"""Brings the index up to date from a server laid out like OSV's dumps."""

import hashlib
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import quote

import httpx
from msgspec.structs import replace

from codegenie.advisories import archive, files
from codegenie.advisories.index import Index, Synced
from codegenie.advisories.osv import OsvRecord
from codegenie.advisories.records import timestamp
from codegenie.errors import BadInput, Unavailable

# Past this many changes, one download of the dump is quicker than a request for each.
_MOST_CHANGES = 2000
# A record can reach the list some time after its `modified` date.
_OVERLAP = timedelta(days=2)
# Only a full download shows that a record was deleted.
_FULL_EVERY = timedelta(days=30)


class NoDump(Unavailable):
    """The server answers, and has nothing for this ecosystem."""


def sync(index: Index, url: str, ecosystem: str, say: Callable[[str], None], *, full: bool = False) -> int:
    """Updates one ecosystem, and returns the number of records fetched. After any failure the index is as it was."""
    base = f"{url.rstrip('/')}/{ecosystem}"
    source, now = hashlib.sha256(base.encode()).hexdigest()[:16], datetime.now(UTC)
    coverage = index.coverage().get(ecosystem)
    last = coverage.synced if coverage and coverage.synced and coverage.synced.can_be_continued(now) else None
    try:
        with open_client() as client:
            if last and not full and last.source == source and now - last.in_full_at < _FULL_EVERY:
                changed = _changed_ids(client, base, index, last.through)
                records = None if changed is None else _fetch(client, base, changed)
                if records is not None:
                    with index.transaction():
                        count, newest = index.add(records, ecosystem)
                        index.mark_synced(ecosystem, replace(last, at=now, through=max(newest, last.through)))
                    return count
            say(f"Downloading the {ecosystem} advisories")
            with tempfile.NamedTemporaryFile(prefix="codegenie-") as dump:
                with client.stream("GET", f"{base}/all.zip") as response:
                    dump.writelines(response.raise_for_status().iter_bytes())
                dump.flush()
                problems: list[str] = []
                with index.transaction():
                    index.forget_dump(ecosystem)
                    count, newest = index.add(files.read_zip(Path(dump.name), "all.zip", problems), ecosystem)
                    if not count:
                        raise archive.DamagedZip("it holds no records")
                    index.mark_synced(ecosystem, Synced(source, now, now, newest, len(problems), has_cwe_ids=True))
            for problem in problems:
                say(f"Skipped a record: {problem}")
            return count
    except httpx.HTTPStatusError as error:
        kind = NoDump if error.response.status_code == httpx.codes.NOT_FOUND else Unavailable
        raise kind(f"{error.request.url} answered {error.response.status_code}") from error
    except (httpx.HTTPError, httpx.InvalidURL, archive.DamagedZip, BadInput, OSError) as error:
        raise Unavailable(f"the download from {base} failed ({error or type(error).__name__})") from error


def open_client() -> httpx.Client:
    """It trusts the system's certificate authorities, which is where a company installs its own, and httpx's."""
    context = httpx.create_ssl_context()
    context.load_default_certs()
    return httpx.Client(timeout=httpx.Timeout(60, connect=10), follow_redirects=True, verify=context)


def _changed_ids(client: httpx.Client, base: str, index: Index, through: str) -> list[str] | None:
    """The ids of the records to fetch. None if the list is missing, unreadable or long, so the dump is needed."""
    since = timestamp((datetime.fromisoformat(through) - _OVERLAP).isoformat())
    changed = []
    with client.stream("GET", f"{base}/modified_id.csv") as response:
        if response.status_code == httpx.codes.NOT_FOUND:
            return None
        listed = False
        for line in filter(None, response.raise_for_status().iter_lines()):
            listed = True
            when, _, record_id = line.strip().partition(",")
            try:
                modified = timestamp(when)
            except ValueError:
                return None
            if modified < since:  # the list is sorted, newest first
                break
            if index.lacks(record_id, modified):
                changed.append(record_id)
            if len(changed) > _MOST_CHANGES:
                return None
    return changed if listed else None


def _fetch(client: httpx.Client, base: str, ids: list[str]) -> list[OsvRecord] | None:
    """Fetches single records. None if one is missing or unreadable, which the whole dump will settle."""

    def one(record_id: str) -> list[OsvRecord]:
        response = client.get(f"{base}/{quote(record_id, safe='')}.json")
        if response.status_code == httpx.codes.NOT_FOUND:
            raise BadInput(f"{record_id} is listed but missing")
        return files.parse(f"{record_id}.json", response.raise_for_status().content)

    pool = ThreadPoolExecutor(8)
    try:
        return [record for records in pool.map(one, ids) for record in records]
    except BadInput:
        return None
    finally:
        pool.shutdown(cancel_futures=True)
