import pytest

from codegenie.context.facts import Context


@pytest.fixture
def context(world):
    """Writes these files, and gives the repository's facts."""

    def make(files):
        world.write(files)
        return Context(world.repo)

    return make
