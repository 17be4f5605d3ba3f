"""The packages in the container image that --image names, as syft finds them."""

from codegenie.gather import programs
from codegenie.gather.contract import Inputs, Probe, View
from codegenie.gather.probes.runtime import anchore
from codegenie.gather.records import Facts, Record, Skipped
from codegenie.gather.words import counted, plural, quoted, tally
from codegenie.text import nested


class ImagePackage(Record, frozen=True):
    ecosystem: str
    name: str
    version: str
    path: str  # in the image
    purl: str = ""


class ImageSummary(Record, frozen=True):
    id: str
    distribution: str = ""


def _run(view: View) -> Facts[ImagePackage] | Skipped:
    if not (image := programs.deep_of(view).image):
        return Skipped("no image was given; save one with `docker save`, and pass --image PATH")
    if absent := programs.absent(view, "syft"):
        return Skipped(absent.reason, unchecked=True)
    with programs.runner(view, "syft") as runner:
        sbom = anchore.sbom(runner, anchore.image_source(image.path), image.path)
    rows = [ImagePackage(*r) for r in sorted({(a.type, a.name, a.version, a.file, a.purl) for a in sbom.artifacts})]
    summary = ImageSummary(nested.text(sbom.source, "metadata", "imageID"), nested.text(sbom.distro, "prettyName"))
    base = f", on {quoted(summary.distribution)}," if summary.distribution else ""
    kinds = f": {counted(tally(row.ecosystem for row in rows))}" if rows else " that syft knows"
    headline = f"The image {quoted(summary.id[:19])}{base} has {plural(len(rows), 'package')}{kinds}."
    return Facts(rows, [headline], summary)


PROBE = Probe("image_sbom", "runtime", _run, ImagePackage, ImageSummary, Inputs(externals=("deep",)), deep=True)
