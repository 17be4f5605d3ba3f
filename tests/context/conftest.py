from collections import deque

import pytest

from codegenie.context.facts import Context
from codegenie.gather import reading, schedule


class InlineWorkers(deque):
    """Runs each task at once, in this process."""

    def start(self, key, task, seconds):
        self.append((key, task(lambda step: None)))

    def next(self):
        return self.popleft()

    def close(self):
        self.clear()


@pytest.fixture(autouse=True)
def no_forks(monkeypatch):
    """A fork of this process takes far longer than a probe does. The tests of `gather` cover the forks."""
    for module in (reading, schedule):
        monkeypatch.setattr(module, "Workers", InlineWorkers)


@pytest.fixture
def context(world):
    """Writes these files, and gives the repository's facts."""

    def make(files):
        world.write(files)
        return Context(world.repo)

    return make
