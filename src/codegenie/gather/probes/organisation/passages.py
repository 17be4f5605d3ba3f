"""The passages of `documents` and of the repository's own manual. Only `query docs` needs so many."""

from functools import partial

from codegenie.gather import search
from codegenie.gather.contract import Inputs, Probe, Select, View
from codegenie.gather.freshness import Fresh, Stale, uncovered
from codegenie.gather.probes.organisation import documents
from codegenie.gather.records import Facts
from codegenie.gather.search import Passage
from codegenie.repo.paths import role_of

_HISTORIES = ("changelog", "changes", "history")


def _run(view: View) -> Facts[Passage]:
    rows, freshness = view.rows(documents.PROBE), view.overview(documents.PROBE).freshness
    digests = view.digests()
    seen = {digests.get(row.file) for row in rows}
    paths = []
    for path in view.files:
        is_history = path.rpartition("/")[2].lower().startswith(_HISTORIES)
        if role_of(path) in ("source", "example") and not is_history and digests[path] not in seen:
            seen.add(digests[path])
            paths.append(path)
    rows += [row for found in view.parsed(partial(documents.passages, "repository"), paths) for row in found]
    if not isinstance(freshness, Stale):
        freshness = uncovered([gap.file for gap in view.gaps]) if view.gaps else Fresh()
    return Facts(rows, [], freshness=freshness, attachments={search.FILE: search.database}, show_rows=False)


_FILES = Select(languages=("Markdown", "reStructuredText", "AsciiDoc"))
PROBE = Probe("passages", "organisation", _run, Passage, inputs=Inputs(_FILES, probes=(documents.PROBE,)))
