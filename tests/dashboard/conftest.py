import subprocess
from contextlib import ExitStack

import pytest

from tests.support.site import Site
from tests.support.world import CODEGENIE


@pytest.fixture
def serve():
    with ExitStack() as stack:

        def start(*flags, enter=True):
            command, pipes = (
                [*CODEGENIE, "dashboard", "--port=0", *flags],
                {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE},
            )
            process = stack.enter_context(subprocess.Popen(command, text=True, **pipes))
            stack.callback(process.terminate)
            site = Site(process)
            if enter:
                site.enter()
            return site

        yield start
