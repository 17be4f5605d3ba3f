"""A bill of materials from the lockfiles, in CycloneDX."""

from datetime import UTC, datetime

from codegenie.errors import Exit
from codegenie.gather.contract import Inputs, Probe, View
from codegenie.gather.ownership import DATA
from codegenie.gather.probes.repository import dependencies
from codegenie.gather.records import Facts, Record, Skipped
from codegenie.gather.words import plural, quoted
from codegenie.repo.files import Unchecked

_FILE = "sbom.cdx.json"


class Component(Record, frozen=True):
    purl: str
    file: str
    dev: bool = False


def _run(view: View) -> Facts[Component] | Skipped:
    from codegenie.scan.formats import cyclonedx
    from codegenie.scan.formats.results import Results

    if not (inventories := dependencies.inventories(view.rows(dependencies.PROBE))):
        return Skipped("no lockfile was read")
    unchecked = [Unchecked(gap.file, None, gap.reason) for gap in view.overview(dependencies.PROBE).gaps]
    never = datetime.fromtimestamp(0, UTC)
    bill = cyclonedx.document(Results("repository", never, inventories, (), (), (), unchecked, (), (), Exit.DONE))
    # The first two would differ on every run, and an empty list of the last would say that there are none.
    del bill["serialNumber"], bill["metadata"]["timestamp"], bill["vulnerabilities"]
    libraries = (each for each in bill["components"] if each["type"] == "library")
    rows = [Component(c["purl"], c["bom-ref"].rpartition("#pkg:")[0], c["scope"] == "excluded") for c in libraries]
    caveat = ", marked incomplete" if unchecked else ""
    return Facts(
        rows, [f"{plural(len(rows), 'component')} in {quoted(f'{DATA}/{_FILE}')}{caveat}."], attachments={_FILE: bill}
    )


PROBE = Probe("sbom", "runtime", _run, Component, inputs=Inputs(probes=(dependencies.PROBE,)))
