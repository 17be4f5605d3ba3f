import os
import subprocess
import sys

import pytest

INTERRUPTED = """
import signal
from codegenie import cli
cli.cli.main = lambda **options: signal.raise_signal(signal.SIGTERM)
cli.main()
"""


@pytest.mark.parametrize("shares_pipe", [False, True])
def test_an_interrupted_run_whose_reader_has_gone_keeps_its_exit_code(shares_pipe):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-c", INTERRUPTED, "fix", "--format", "json"]
    done = subprocess.run(command, stdout=writer, stderr=writer if shares_pipe else subprocess.PIPE, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (130, None if shares_pipe else b"error: interrupted\n")
