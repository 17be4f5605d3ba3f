"""Finds the release notes of an installed distribution."""

import re

from codegenie.ecosystems import notes

# The labels of the "well-known project URLs" specification, which drops spaces and punctuation from them.
_LABELS = ("changelog", "changes", "whatsnew", "history", "releasenotes")


def release_notes(metadata: str) -> str | None:
    head = re.split(r"\n\r?\n", metadata, maxsplit=1)[0]
    named = re.findall(r"(?m)^(?:Project-URL: *([^,\n]*),|Home-page:) *(\S+)", head)
    urls = {re.sub(r"[\W_]", "", label).lower(): url for label, url in named}
    own = (notes.plain(urls[label]) for label in _LABELS if label in urls)
    code = (notes.in_repository(url) for url in urls.values() if "/sponsors/" not in url)
    return next(filter(None, (*own, *code)), None)
