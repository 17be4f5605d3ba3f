"""A bundle as Markdown or JSON. Each format can also print one part alone, so that its cost can be known."""

import json
import re
from collections import Counter
from typing import Any, Protocol

import msgspec

from codegenie.context.bundle.model import Bundle, Cut, Section, ShownFile, ShownRow
from codegenie.gather.freshness import Stale, describe
from codegenie.gather.words import listed, plural, quoted
from codegenie.secrets.redact import Redacted, redact, redact_values


class Format(Protocol):
    def heading(self, section: Section) -> str: ...

    def item(self, item: ShownRow | ShownFile) -> str: ...

    def whole(self, bundle: Bundle, tokens: int, detailed: bool) -> Redacted:
        """The bundle's text. Unless it is `detailed`, the record of cuts has only their counts."""


def _line(text: str) -> str:
    return redact(text).replace("\n", " ")


def _counts(cuts: list[Cut]) -> dict[str, int]:
    counts: Counter[str] = Counter()
    for cut in cuts:
        counts[cut.why] += cut.count
    return +counts


def _left_out(bundle: Bundle) -> list[Section]:
    return [each.section for each in bundle.chosen if not each.shown]


def _stale(sections: list[Section]) -> int:
    return sum(isinstance(section.freshness, Stale) for section in sections)


class Markdown:
    def heading(self, section: Section) -> str:
        state = describe(section.freshness)
        notes = _line(" ".join([f"{state[0].upper()}{state[1:]}.", *section.notes]))
        return f"\n## {_line(section.title)} ({section.band})\n{notes}\n"

    def item(self, item: ShownRow | ShownFile) -> str:
        if isinstance(item, ShownRow):
            return f"- {_line(item.line)}\n"
        more = f" ({item.more} more)" if item.more else ""
        title = f"### {_line(quoted(item.file, 1000))}{more}\n"
        if item.show == "signatures" and not item.text:
            return title
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", item.text))])
        text = item.text.removesuffix("\n")
        return f"{title}{fence}\n{text}\n{fence}\n"

    def whole(self, bundle: Bundle, tokens: int, detailed: bool) -> Redacted:
        manifest, budget, cuts = bundle.manifest, bundle.budget, bundle.cuts()
        seeds = [f"Seeds: {listed(bundle.seeds, 5)}."] if bundle.seeds else []
        about = [
            f"Manifest: {manifest.origin}.",
            *seeds,
            f"Import graph: {describe(bundle.freshness)}.",
            *manifest.notes,
        ]
        parts = [f"# {_line(manifest.task)}\n{_line(' '.join(about))}\n"]
        for each in bundle.chosen:
            if each.shown:
                parts += [self.heading(each.with_omission_note), *(self.item(item) for _, item in each.items)]
        parts.append(
            f"\n## Record\nIncluded: {plural(bundle.rows, 'row')}, {len(bundle.files)} of {budget.files} files, "
            f"about {tokens} of {budget.tokens} tokens.\n"
        )
        counts = ", ".join(f"{count} ({why})" for why, count in _counts(cuts).items())
        parts.append(f"Rows and files cut: {counts or 'none'}.\n")
        if left_out := _left_out(bundle):
            parts.append(f"Entries left out (token budget): {len(left_out)}, {_stale(left_out)} of them stale.\n")
        if detailed:
            for cut in cuts:
                first = f": {listed(cut.first, 3, cut.count)}" if cut.first else ""
                parts.append(_line(f"- {cut.entry}: {cut.count or 'all'} ({cut.why}){first}") + "\n")
        return redact("".join(parts))


class Json:
    def _dump(self, value: object) -> str:
        # Redacting the strings, and not the document, keeps it valid JSON.
        return json.dumps(redact_values(msgspec.to_builtins(value)), ensure_ascii=False, separators=(",", ":")) + "\n"

    def _section(self, section: Section, items: list[ShownRow | ShownFile]) -> dict[str, Any]:
        return {
            "band": section.band,
            "entry": section.title,
            "freshness": section.freshness,
            "notes": section.notes,
            "rows": [item.data for item in items if isinstance(item, ShownRow)],
            "files": [item for item in items if isinstance(item, ShownFile)],
        }

    def heading(self, section: Section) -> str:
        return self._dump(self._section(section, []))

    def item(self, item: ShownRow | ShownFile) -> str:
        return self._dump(item.data if isinstance(item, ShownRow) else item)

    def whole(self, bundle: Bundle, tokens: int, detailed: bool) -> Redacted:
        shown, cuts, left_out = [each for each in bundle.chosen if each.shown], bundle.cuts(), _left_out(bundle)
        document = {
            "task": bundle.manifest.task,
            "manifest": bundle.manifest.origin,
            "seeds": bundle.seeds,
            "freshness": bundle.freshness,
            "notes": bundle.manifest.notes,
            "budget": bundle.budget,
            "sections": [self._section(each.with_omission_note, [item for _, item in each.items]) for each in shown],
            "included": {"rows": bundle.rows, "files": len(bundle.files), "tokens": tokens},
            "cut": {
                "counts": _counts(cuts),
                "entries": len(left_out),
                "stale_entries": _stale(left_out),
                "details": cuts if detailed else None,
            },
        }
        return Redacted(self._dump(document))


FORMATS: dict[str, Format] = {"markdown": Markdown(), "json": Json()}
