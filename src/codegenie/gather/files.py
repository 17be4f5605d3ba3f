"""Every file that a run writes."""

from importlib import resources

from codegenie.gather import document, report
from codegenie.gather.outputs import FinishedRun
from codegenie.gather.ownership import DATA, DOCUMENT, REPORT, SCHEMA
from codegenie.secrets.secretscan import RedactedBytes, json_lines


def of(run: FinishedRun) -> dict[str, RedactedBytes]:
    """The bulk comes first, so that what points to it is never there without it."""
    files = {}
    for name in run.overviews:
        if data_file := run.data_file(name):
            files[data_file] = run.outcomes[name].rows
        files |= {f"{DATA}/{file}": data for file, data in run.outcomes[name].attachments.items()}
    if run.flags:
        files[document.FLAGS] = json_lines(run.flags)
    gaps = [
        {"probe": name, **document.fields(gap)} for name, overview in run.overviews.items() for gap in overview.gaps
    ]
    if gaps:
        files[document.GAPS] = json_lines(gaps)
    schema = RedactedBytes(resources.files(__package__).joinpath(SCHEMA).read_bytes())
    return files | {SCHEMA: schema, DOCUMENT: document.text(run), REPORT: report.text(run)}
