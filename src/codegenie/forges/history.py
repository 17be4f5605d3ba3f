"""Finds our pull requests among all that a repository ever had. No forge can be asked for a prefix of a branch."""

import time
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import msgspec

from codegenie.ecosystems.cache import Cache
from codegenie.forges.contract import Project, Pull
from codegenie.repo.handoff import BRANCH_PREFIXES

_TRUSTED_SECONDS = 30 * 86400  # a list may skip an entry if another is deleted while it is read


class Listed(NamedTuple):
    pull: Pull
    is_from_fork: bool

    @property
    def is_ours(self) -> bool:
        return self.pull.branch.startswith(BRANCH_PREFIXES) and not self.is_from_fork


class _Known(msgspec.Struct, frozen=True):
    """Which of the numbers up to `through` are ours. That stays true, since a pull request keeps its branch."""

    all_read_at: float
    through: int = 0
    ours: frozenset[int] = frozenset()


def our_pulls(
    api: str, project: Project, newest_first: Iterable[Sequence[Listed]], fetch: Callable[[int], Listed | None]
) -> list[Pull]:
    """Reads pages down to where an earlier call has been, and asks for the older ones of ours by number.

    Only numbers are remembered, so each answer is the forge's present one. With nothing remembered, all is read.
    """
    cache, key = Cache("pulls", [api]), f"{project.id} {project.full_name}"
    known, nothing, through = cache.get(key, _Known), _Known(time.time()), None
    if not known or nothing.all_read_at - known.all_read_at > _TRUSTED_SECONDS:
        known = nothing
    seen: dict[int, Listed | None] = {}
    for page in filter(None, newest_first):
        seen |= {each.pull.number: each for each in page}
        if through is None:
            through = min(seen)  # a page's margin, for one that has its number and is not yet listed
            if through < known.through:  # as after the forge was restored from a backup
                known = nothing
        last, missing = page[-1].pull.number, known.ours - seen.keys()
        pages_left = (last - min(missing, default=last)) / len(page)
        if last <= known.through and len(missing) <= pages_left:
            break
    seen |= {number: fetch(number) for number in known.ours - seen.keys()}
    ours = {number: each.pull for number, each in seen.items() if each and each.is_ours}
    unanswered = (number for number, each in seen.items() if each is None)  # deleted, or hidden for a while
    cache.put(key, _Known(known.all_read_at, through or 0, frozenset([*ours, *unanswered])))
    return [ours[number] for number in sorted(ours)]
