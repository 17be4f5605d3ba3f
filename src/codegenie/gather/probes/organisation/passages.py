"""The passages of `documents` and of the repository's own manual. Only `query docs` needs so many."""

from functools import partial

from codegenie.gather.contract import Inputs, Probe, Select, View
from codegenie.gather.freshness import first_stale, uncovered
from codegenie.gather.probes.organisation import documents
from codegenie.gather.probes.organisation.documents import Passage
from codegenie.gather.records import Facts
from codegenie.repo.paths import role_of

_HISTORIES = ("changelog", "changes", "history")


def _run(view: View) -> Facts[Passage]:
    rows, digests = view.rows(documents.PROBE), view.digests()
    seen = {digests.get(row.file) for row in rows}
    paths = []
    for path in view.files:
        is_history = path.rpartition("/")[2].lower().startswith(_HISTORIES)
        if role_of(path) in ("source", "example") and not is_history and digests[path] not in seen:
            seen.add(digests[path])
            paths.append(path)
    rows += [row for found in view.parsed(partial(documents.passages, "repository"), paths) for row in found]
    freshness = first_stale(view.overview(documents.PROBE).freshness, uncovered([gap.file for gap in view.gaps]))
    index = {documents.DATABASE: documents.database}
    return Facts(rows, [], freshness=freshness, attachments=index, show_rows=False)


_FILES = Select(languages=("Markdown", "reStructuredText", "AsciiDoc"))
PROBE = Probe("passages", "organisation", _run, Passage, inputs=Inputs(_FILES, probes=(documents.PROBE,)))
