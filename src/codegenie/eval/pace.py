"""Decides how many cases run at once.

A very quick case mostly waits for the kernel and the disk, so several can share a core. A slow one needs a core of its
own, since its limits are in real time.
"""

import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import TypeVar

from codegenie.eval.bench import Case, Malformed

QUICK_SECONDS = 0.5
QUICK_CASES_A_CORE = 3

Outcome = TypeVar("Outcome")


class Crowded(Exception):
    """A case ran into a time limit while it shared a core. Nothing of that is recorded, and it is run again."""


class Pace:
    """Runs `jobs` cases at once, and `most` once that many have been quick, until one is slow."""

    def __init__(self, jobs: int, most: int) -> None:
        self.jobs, self.most = jobs, most
        self._crowded: set[str] = set()

    def excuse(self, case: Case, hit_time_limit: bool) -> None:
        if hit_time_limit and case.id in self._crowded:
            raise Crowded

    def run(
        self,
        pool: ThreadPoolExecutor,
        work: Callable[[Case | Malformed], Outcome],
        cases: Sequence[Case | Malformed],
        really_ran: Callable[[Outcome], bool],
    ) -> list[Outcome]:
        waiting = deque(cases)
        outcomes: dict[int, Outcome] = {}  # by identity, since two malformed cases can share a name
        running: dict[Future[Outcome], tuple[Case | Malformed, float]] = {}
        quick, any_slow = 0, False
        while waiting or running:
            while waiting and len(running) < (self.most if quick >= self.most and not any_slow else self.jobs):
                case = waiting.popleft()
                if len(running) >= self.jobs:
                    self._crowded.update([case.id, *(other.id for other, _ in running.values())])
                running[pool.submit(work, case)] = case, time.monotonic()
            ended, _ = wait(running, return_when=FIRST_COMPLETED)
            slow = {future for future, (_, since) in running.items() if time.monotonic() - since > QUICK_SECONDS}
            # The first cases also wait for what is done only once.
            any_slow = any_slow or (bool(slow) and len(outcomes) >= self.jobs)
            for future in ended:
                case, _ = running.pop(future)
                try:
                    outcomes[id(case)] = future.result()
                except Crowded:
                    any_slow = True
                    waiting.appendleft(case)
                else:
                    quick += future not in slow and really_ran(outcomes[id(case)])
                self._crowded.discard(case.id)
        return [outcomes[id(case)] for case in cases]
