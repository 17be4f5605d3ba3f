import pytest

from tests.support.gathering import gather


@pytest.fixture
def gathered(world):
    """Writes these files, and runs these probes on them."""

    def run(files, *probes, **options):
        world.write(files)
        return gather(world.repo, *probes, **options)

    return run
