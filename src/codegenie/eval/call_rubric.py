"""Calls a bench's rubric. It runs in the rubric's sandbox as `python -I -S`, so it imports nothing of ours."""

import json
import os
import sys


def call(folder: str, request: str) -> None:
    os.environ.clear()
    answer = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what the rubric prints is a log, and not its answer
    with open(request, "rb") as file:  # noqa: PTH123 (pathlib is slow to import)
        case, outcome = json.load(file)
    sys.path.insert(0, folder)
    score = __import__("rubric").score(case, outcome)
    answer.write(json.dumps(score, allow_nan=False))
    for stream in (answer, sys.stdout, sys.stderr):
        stream.flush()
    os._exit(0)


if __name__ == "__main__":
    call(*sys.argv[1:])
