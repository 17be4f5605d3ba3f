"""CONTEXT_REPORT.md: what a person should know first, how far to trust it, and what needs attention."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

from codegenie.gather import freshness
from codegenie.gather.document import FLAGS, GAPS
from codegenie.gather.outputs import EVEN_IF_EMPTY, LAYERS, SEVERITIES, FinishedRun
from codegenie.gather.ownership import DOCUMENT, REPORT_HEADER
from codegenie.gather.records import Gap
from codegenie.gather.words import joined, listed, place, plural, quoted
from codegenie.repo.paths import prominence
from codegenie.secrets.redact import redact, short
from codegenie.secrets.secretscan import RedactedBytes, utf8

_HEALTH = "index_health"
_FLAGS_OF_A_KIND, _GAPS_OF_A_PROBE = 8, 3
_SPELLINGS = {
    "ci": "CI", "sbom": "SBOM", "scip": "SCIP", "slos": "SLOs", "dynamic": "dynamic code", "typescript": "TypeScript",
    "generated": "generated code", "environment": "environment reads", "signals": "signal handlers",
}  # fmt: skip
_MARKUP = re.compile(r"[\\*\[\]<>|&~#$]|(?<!\w)_|_(?!\w)|:(?=//)|(?<=www)\.")


def text(run: FinishedRun) -> RedactedBytes:
    sections = [_summary(run), _confidence(run), _flags(run), *(_layer(run, layer) for layer in LAYERS)]
    return utf8(redact("\n".join(line for section in sections for line in [*section, ""])))


def _inline(sentence: str) -> str:
    """A sentence as safe Markdown: text between backticks stays code, and the rest cannot become markup."""
    pieces = " ".join(redact(sentence).split()).split("`")
    if len(pieces) % 2 == 0:  # an error message with a stray backtick
        pieces = ["'".join(pieces)]
    for number, piece in enumerate(pieces):
        if piece:
            pieces[number] = f"`{piece}`" if number % 2 else _MARKUP.sub(r"\\\g<0>", piece)
        elif number % 2 == 0 and 0 < number < len(pieces) - 1:  # two spans of code must not touch
            pieces[number] = " "
    return "".join(pieces)


def _summary(run: FinishedRun) -> Iterator[str]:
    state = f"The working tree at commit `{run.commit[:12]}`" if run.commit else "A folder with no commit"
    yield from (REPORT_HEADER, "", f"{state}: {plural(run.files, 'file')}. The data is in [{DOCUMENT}]({DOCUMENT}).")
    yield from ("", "## Summary", "")
    yield from (f"- {_inline(line)}" for line in run.headlines)
    counts = joined(f"{count:,} {severity}" for severity, count in run.flag_counts.items() if count)
    yield f"- Risk flags: {counts}." if counts else "- No probe that ran raised a risk flag."
    failed = [name for name, overview in run.overviews.items() if overview.status == "failed"]
    stale = [name for name, overview in run.overviews.items() if isinstance(overview.freshness, freshness.Stale)]
    skipped = [name for name, overview in run.overviews.items() if overview.status == "skipped" and overview.exit_code]
    notices = {
        "Failed": failed,
        "Stale": stale,
        "Not checked": skipped,
        "Not read in full, so facts may be missing": run.unread,
    }
    for label, names in notices.items():
        if names:
            yield f"- **{label}:** {listed(names, 10)}. See [Confidence](#confidence)."


def _confidence(run: FinishedRun) -> Iterator[str]:
    overviews = run.overviews
    ran = sum(overview.status == "ok" for overview in overviews.values())
    yield from ("## Confidence", "")
    yield from (f"{ran} of {len(overviews)} probes ran. One that did not run says nothing either way.", "")
    for name, overview in overviews.items():
        if overview.status == "failed":
            yield f"- **`{name}` failed:** {_inline(short(overview.reason or '', 600))}"
    for name, overview in overviews.items():
        if isinstance(overview.freshness, freshness.Stale) or (overview.freshness and overview.count):
            strong = "**" if isinstance(overview.freshness, freshness.Stale) else ""
            yield f"- {strong}Index of `{name}`:{strong} {_inline(freshness.describe(overview.freshness))}."
    if _HEALTH in overviews:
        yield from (f"- {_inline(line)}" for line in overviews[_HEALTH].sentences[1:])
    skipped = defaultdict(list)
    for name, overview in overviews.items():
        if overview.status == "skipped":
            skipped[overview.reason or ""].append(name)
    for reason, names in skipped.items():
        yield f"- Skipped {listed(names, 20)}: {_inline(short(reason, 600)).rstrip('.')}."
    if run.exclude:
        yield f"- Left out by the settings or by `--exclude`: {listed(run.exclude, 20)}."
    seen: set[tuple[str, str]] = set()
    for name, overview in overviews.items():
        if new := [gap for gap in overview.gaps if (gap.file, gap.reason) not in seen]:
            yield from _gaps(name, new)
            seen.update((gap.file, gap.reason) for gap in new)


def _gaps(name: str, gaps: list[Gap]) -> Iterator[str]:
    count = plural(len({gap.file for gap in gaps}), "file")
    yield f"- `{name}` could not cover {count} in full ([all]({GAPS})):"
    worst_first = sorted(gaps, key=lambda gap: (gap.level in ("note", "unchecked"), prominence(gap.file)))
    for gap in worst_first[:_GAPS_OF_A_PROBE]:
        reason = re.sub(rf"^{re.escape(gap.file)}(?:: it)?\b", "it", gap.reason)
        yield f"  - {place(gap.file)}: {_inline(short(reason, 240))}"


def _flags(run: FinishedRun) -> Iterator[str]:
    yield from ("## Risk flags", "")
    if not run.flags:
        yield "None from the probes that ran."
        return
    yield f"Each is a fact that may need action, not a verdict. [All of them]({FLAGS})."
    for severity in SEVERITIES:
        if chosen := [flag for flag in run.flags if flag.severity == severity]:
            yield from ("", f"### {severity.capitalize()}", "")
        for kind, group in groupby(chosen, key=lambda flag: flag.kind):
            flags = list(group)
            for flag in flags[:_FLAGS_OF_A_KIND]:
                yield f"- {place(flag.file, flag.line)}: {_inline(flag.text)}"
            if rest := len(flags[_FLAGS_OF_A_KIND:]):
                yield f"- {rest:,} more of the kind {quoted(kind)}."


def _layer(run: FinishedRun, layer: str) -> Iterator[str]:
    yield from (f"## {layer.capitalize()}", "")
    empty, absent = [], []
    for name, overview in ((probe.name, run.overviews[probe.name]) for probe in run.probes if probe.layer == layer):
        words = " ".join(_SPELLINGS.get(word, word) for word in name.split("_"))
        if overview.status != "ok":
            absent.append(words)
        elif not overview.count and not overview.gaps and name not in EVEN_IF_EMPTY:
            empty.append(words)
        elif overview.sentences:
            title, data = words[0].upper() + words[1:], run.data_file(name)
            unread = len({gap.file for gap in overview.gaps})
            may_mislead = unread and not overview.count and "not" not in overview.sentences[0].split()
            caveat = f" ({plural(unread, 'file')} not read.)" if may_mislead else ""
            yield f"- **{f'[{title}]({data})' if data else title}:** {_inline(overview.sentences[0])}{caveat}"
            yield from (f"  - {_inline(line)}" for line in overview.sentences[1:] if name != _HEALTH)
    if empty:
        yield f"- None found: {', '.join(empty)}."
    if absent:
        yield f"- Not known: {', '.join(absent)}."
