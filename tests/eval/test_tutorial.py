import os
import re
import subprocess
import sys
from pathlib import Path


def test_tutorial_does_what_it_says(tmp_path):
    page = (Path(__file__).parents[2] / "docs/eval.md").read_text()
    script = "".join(re.findall(r"```sh\n(.*?)```", page, re.S))
    (folder := tmp_path / "work").mkdir()
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    done = subprocess.run(["sh", "-c", script], cwd=folder, env=env, capture_output=True, text=True)
    said = [
        "20 answers tried, 0 problems",
        "7 of 10",
        "bound 0.393",
        "does not support",
        "bound 0.741",
        "supports silver",
    ]
    assert re.search(".*".join(said), done.stdout, re.S), done.stdout + done.stderr
    assert done.returncode == 0
