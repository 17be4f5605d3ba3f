"""Chooses what fits in the budget. The last word is always the count of the whole printed text."""

import re
from collections.abc import Iterator
from dataclasses import replace

from codegenie.context.bundle.entries import BANDS
from codegenie.context.bundle.manifest import Budget
from codegenie.context.bundle.model import Bundle, SectionChoice, ShownFile, ShownRow
from codegenie.context.bundle.render import Format
from codegenie.errors import BadInput
from codegenie.gather.words import plural
from codegenie.secrets.redact import Redacted

_MOST_MISSES = 20  # files that are read, only to be found too long
_RECORD_SHARE = 0.15
# Tokenizers join a space to the word or mark after it. Some give each digit, and each byte beyond ASCII, a token.
_PIECE = re.compile(rb"(?s) ?(?:[A-Z]?[a-z]{1,4}|[A-Z]{1,2}|[!-/:-@\[-`{-~])| {1,4}|.")
# Hashes and base64 match few of a tokenizer's words.
_RANDOM = re.compile(rb"(?<![A-Za-z0-9])(?=[A-Za-z]*+[0-9])[A-Za-z0-9]{16,}|[a-z]{24,}")


def estimate(text: str) -> int:
    """An estimate of a text's tokens that needs no tokenizer and errs high."""
    data = text.encode(errors="replace")
    words = _RANDOM.sub(b"", data)
    return max(_PIECE.subn(b"", words)[1] + len(data) - len(words), -(-len(text) // 4))


class _Packer:
    def __init__(self, bundle: Bundle, form: Format) -> None:
        self.bundle, self.form = bundle, form
        self.files: dict[str, str] = {}  # each with how it is shown
        self.taken: list[tuple[SectionChoice, int]] = []  # what may be given back, with its cost

    def size(self, detailed: bool) -> int:
        """The tokens of the whole text. The budget stands in for the count that it prints, which has no more digits."""
        return estimate(self.form.whole(self.bundle, self.bundle.budget.tokens, detailed))

    def offers(self, chosen: SectionChoice) -> Iterator[tuple[int, ShownRow | ShownFile]]:
        section = chosen.section
        must = section.band == "must_read"
        for number, candidate in enumerate(section.candidates):
            if section.limit is not None and len(chosen.items) >= section.limit:
                return
            is_new = candidate.file and candidate.file not in self.files
            if is_new and not must and len(self.files) >= self.bundle.budget.files:
                chosen.passed_over[number] = "file budget"
                continue
            try:
                item = candidate.load()
            except BadInput as error:
                if must:
                    raise BadInput(f"must_read cannot be met: {error}; leave it out with a `!` glob") from error
                chosen.passed_over[number] = "unreadable"
                continue
            if isinstance(item, ShownFile) and self.files.get(item.file) in ("text", item.show):
                chosen.passed_over[number] = "shown elsewhere"
            else:
                yield number, item

    def take(self, chosen: SectionChoice, number: int, item: ShownRow | ShownFile) -> None:
        chosen.items.append((number, item))
        if isinstance(item, ShownFile):
            self.files[item.file] = item.show

    def require(self, band: list[SectionChoice]) -> None:
        """Takes all of must_read, and raises BadInput if that is over the budget."""
        for chosen in band:
            chosen.show()
            for offer in self.offers(chosen):
                self.take(chosen, *offer)
        budget, task = self.bundle.budget, self.bundle.manifest.task
        needs = Budget(max(budget.files, len(self.files)), budget.tokens)
        # The budget is part of the text, so a larger one can itself take more tokens.
        while (size := _Packer(replace(self.bundle, budget=needs), self.form).size(False)) > needs.tokens:
            needs = Budget(needs.files, size)
        if needs != budget:
            flags = [f"--max-tokens {needs.tokens}"] if needs.tokens > budget.tokens else []
            if needs.files > budget.files:
                flags.append(f"--max-files {needs.files}")
            raise BadInput(
                f"must_read of {task} needs {size} tokens and {plural(len(self.files), 'file')}, and the budget is "
                f"{budget.tokens} and {budget.files}; pass {' '.join(flags)}, or move entries to should_read"
            )

    def fill(self, band: list[SectionChoice], room: int) -> int:
        """Fills a band's sections in turns, the one that has had least first. Returns the room that is left."""
        for chosen in band:
            if (cost := estimate(self.form.heading(chosen.section))) <= room:
                chosen.show()
                room -= cost
                self.taken.append((chosen, cost))
        turns = {number: self.offers(chosen) for number, chosen in enumerate(band) if chosen.shown}
        spent, misses = dict.fromkeys(turns, 0), dict.fromkeys(turns, 0)
        while turns:
            turn = min(turns, key=spent.__getitem__)
            if (offer := next(turns[turn], None)) is None:
                del turns[turn]
            elif (cost := estimate(self.form.item(offer[1]))) <= room:
                self.take(band[turn], *offer)
                self.taken.append((band[turn], cost))
                room, spent[turn] = room - cost, spent[turn] + cost
            else:
                misses[turn] += 1
                if isinstance(offer[1], ShownRow) or offer[1].show == "signatures" or misses[turn] == _MOST_MISSES:
                    del turns[turn]
        return room

    def give_back(self, excess: int) -> None:
        while excess > 0 and self.taken:
            chosen, cost = self.taken.pop()
            excess -= cost
            chosen.drop_last()


def pack(bundle: Bundle, form: Format) -> Redacted:
    packer, most = _Packer(bundle, form), bundle.budget.tokens
    must, *others = ([each for each in bundle.chosen if each.section.band == band] for band in BANDS)
    packer.require(must)
    room = most - (least := packer.size(False))
    for band in others:
        room = packer.fill(band, room)
    detailed = packer.size(True) - packer.size(False) <= min(most * _RECORD_SHARE, most - least)
    while (size := packer.size(detailed)) > most:
        if packer.taken:
            packer.give_back(size - most)
        elif detailed:
            detailed = False
        else:  # only the record has grown since must_read was found to fit
            for band in others:
                for chosen in band:
                    chosen.passed_over.clear()
    return form.whole(bundle, size, detailed)
