"""The packages that syft finds in the ecosystems that we do not read ourselves."""

from codegenie.gather import programs
from codegenie.gather.contract import EVERY_FILE, Inputs, Probe, View
from codegenie.gather.probes.runtime import anchore
from codegenie.gather.profiles import PROFILES
from codegenie.gather.records import Facts, Record, Skipped
from codegenie.gather.words import counted, plural, tally
from codegenie.repo.paths import prominence

_OURS = {profile.syft_type for profile in PROFILES.values()}


class OtherPackage(Record, frozen=True):
    file: str
    ecosystem: str
    name: str
    version: str
    purl: str = ""


def _run(view: View) -> Facts[OtherPackage] | Skipped:
    if absent := programs.absent(view, "syft"):
        return absent
    with programs.runner(view, "syft") as runner:
        artifacts = anchore.sbom(runner, anchore.FOLDER).artifacts
    found = {(a.file, a.type, a.name, a.version, a.purl) for a in artifacts if a.type not in _OURS}
    rows = [OtherPackage(*row) for row in sorted(found, key=lambda row: (prominence(row[0]), row))]
    kinds = f": {counted(tally(row.ecosystem for row in rows))}" if rows else ""
    return Facts(rows, [f"syft found {plural(len(rows), 'package')} outside {' and '.join(PROFILES)}{kinds}."])


PROBE = Probe("syft", "runtime", _run, OtherPackage, inputs=Inputs(EVERY_FILE, externals=("deep",)), deep=True)
