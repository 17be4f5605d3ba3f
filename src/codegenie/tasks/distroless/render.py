"""A migration's report as text for a terminal, as Markdown, and as a commit message."""

from collections.abc import Iterator
from textwrap import fill, indent

from codegenie.scan.markdown import escape, paragraph
from codegenie.scan.render import one_line
from codegenie.secrets.redact import Redacted, redact
from codegenie.tasks.distroless.report import Image, Measured, Report


def shown(report: Report, form: str) -> str:
    own = {blocker for image in report.images for blocker in image.blockers}
    sections = [(_title(image), list(_lines(image))) for image in report.images]
    others = {
        "Stopped": [str(b) for b in report.blockers if b not in own],
        "Owners": report.owner_lines(),
        "Notes": list(report.warnings),
    }
    sections += [(title, entries) for title, entries in others.items() if entries]
    summary = list(report.where_lines())
    if report.sandbox == "none" and any(image.bases for image in report.images):
        summary.insert(0, "The builds ran with NO sandbox.")
    if form == "markdown":
        lines = ["# Distroless images", "", *(f"- {escape(line)}" for line in summary), ""]
        for title, entries in sections:
            lines += [f"## {escape(title)}", "", *(line for entry in entries for line in paragraph(entry))]
        return "\n".join(lines).rstrip()
    lines = []
    for title, entries in sections:
        lines += [one_line(title, 500), *(indent(entry, "    ").replace("    ", "  ", 1) for entry in entries), ""]
    return "\n".join([*lines, *summary])


def message(image: Image) -> Redacted:
    body = (fill(one_line(line.partition("\n")[0], 2000), 72, break_on_hyphens=False) for line in _lines(image))
    return redact("\n\n".join([one_line(f"Move {image.file} to {image.new}"), *body]))


def _title(image: Image) -> str:
    endings = {
        "migrated": f"moved from {image.old} to {image.new}",
        "declined": "not changed",
        "already": f"already on {image.old}",
        "skipped": "passed over",
    }
    return f"{image.file}: {endings[image.status]}"


def _lines(image: Image) -> Iterator[str]:
    yield from map(str, image.blockers)
    if image.status == "migrated":
        if image.untested_because:
            yield f"Proof: UNTESTED, because {image.untested_because}"
            yield f"Checked without running it: {'; '.join(image.static_checks)}."
        if image.checks:
            yield f"{'Seen' if image.untested_because else 'Proof: tested'}: {'; '.join(image.checks)}."
        if image.before and image.after:
            yield f"Before: {_size(image.before)}. After: {_size(image.after)}."
        if image.bases:
            yield f"Built by {image.builder} on {image.bases[0].image}@{image.bases[0].digest}."
    yield from image.notes


def _size(measured: Measured) -> str:
    packages = "an unknown number of" if measured.packages is None else measured.packages
    return f"{measured.bytes / 1e6:,.0f} MB, {packages} system packages, user {measured.user}"
