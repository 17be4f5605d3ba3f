"""Downloads the KEV and EPSS feeds. Nothing else depends on them, so a failure is only a warning."""

import csv
import gzip
import re
import zlib
from collections.abc import Mapping

import httpx
import msgspec

from codegenie.advisories.exploits import Exploits, Feed
from codegenie.advisories.sync import open_client

_Contents = tuple[str, dict[str, float | None]]  # the feed's date, and each CVE with its score


class _Entry(msgspec.Struct, rename={"cve": "cveID"}):
    cve: str


class _Catalogue(msgspec.Struct, rename="camel"):
    date_released: str
    vulnerabilities: list[_Entry]


def sync_feeds(exploits: Exploits, urls: Mapping[Feed, str]) -> list[str]:
    """Gives a warning for each feed that stays as it was."""
    warnings = []
    with open_client() as client:
        for feed, url in urls.items():
            try:
                data = client.get(url).raise_for_status().content
                dated, scores = _read_kev(data) if feed == "KEV" else _read_epss(data)
                if not scores:
                    raise ValueError("it has no entries")
            except (httpx.HTTPError, httpx.InvalidURL, ValueError, OSError, EOFError, zlib.error, csv.Error) as error:
                kept = f"Using {exploits.ages[feed]}" if feed in exploits.ages else "Findings are shown without it"
                warnings.append(f"The {feed} feed could not be read ({_cause(error)}). {kept}.")
            else:
                exploits.replace(feed, dated, scores)
    return warnings


def _cause(error: Exception) -> str:
    """It leaves out the URL, whose query may hold a key."""
    if isinstance(error, httpx.HTTPStatusError):
        return f"{error.request.url.host} answered {error.response.status_code}"
    return str(error) or type(error).__name__


def _read_kev(data: bytes) -> _Contents:
    catalogue = msgspec.json.decode(data, type=_Catalogue)
    return catalogue.date_released[:10], {entry.cve.upper(): None for entry in catalogue.vulnerabilities}


def _read_epss(data: bytes) -> _Contents:
    """A comment with the date comes before the header. A server may have sent the gzip as a content encoding."""
    lines = (gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data).decode("utf-8-sig").splitlines()
    dated = re.search(r"score_date:([\d-]{10})", "".join(lines[:1]))
    rows = csv.DictReader((line for line in lines if not line.startswith("#")), restval="")
    if not (dated and {"cve", "epss"} <= set(rows.fieldnames or ())):
        raise ValueError("it lacks the score_date, or the columns cve and epss")
    return dated[1], {row["cve"].upper(): float(row["epss"]) for row in rows}
