"""Every file that a run writes."""

from importlib import resources

import msgspec

from codegenie.gather import document, report
from codegenie.gather.outputs import FinishedRun
from codegenie.gather.ownership import DATA, DOCUMENT, REPORT, SCHEMA
from codegenie.secrets.secretscan import RedactedBytes, json_lines


def of(run: FinishedRun) -> dict[str, RedactedBytes]:
    """The files by name. The data files come first, so that a file that points to them is never there without them."""
    files = {}
    for name in run.overviews:
        if data_file := run.data_file(name):
            files[data_file] = run.outcomes[name].rows
        files |= {f"{DATA}/{file}": data for file, data in run.outcomes[name].attachments.items()}
    if run.flags:
        files[document.FLAGS] = json_lines(run.flags)
    gaps = [
        {"probe": name, **msgspec.to_builtins(gap)} for name, overview in run.overviews.items() for gap in overview.gaps
    ]
    if gaps:
        files[document.GAPS] = json_lines(gaps)
    schema = RedactedBytes(resources.files(__package__).joinpath(SCHEMA).read_bytes())
    return files | {SCHEMA: schema, DOCUMENT: document.text(run), REPORT: report.text(run)}
