"""Calls a bench's rubric. It runs in the rubric's sandbox as `python -I -S`, so it imports nothing of ours.

Importing `json` and `os` would double its time, so it uses the modules beneath them.
"""

import _json
import marshal
import posix
import sys


def refuse(value: object) -> None:
    raise TypeError(f"a score cannot hold a {type(value).__name__}")


def call(folder: str, request: str) -> None:
    for name in posix.environ:
        posix.unsetenv(name)
    posix.environ.clear()
    with open(request, "rb") as file:  # noqa: PTH123 (pathlib is slow to import)
        case, outcome = marshal.loads(file.read())
    with open(posix.dup(1), "w") as answer:  # noqa: PTH123
        posix.dup2(2, 1)  # what the rubric prints is a log, and not its answer
        sys.path.insert(0, folder)
        score = __import__("rubric").score(case, outcome)
        encode = _json.make_encoder({}, refuse, _json.encode_basestring_ascii, None, ":", ",", False, False, False)
        answer.write("".join(encode(score, 0)))
    sys.stdout.flush()
    sys.stderr.flush()
    posix._exit(0)


if __name__ == "__main__":
    call(*sys.argv[1:])
