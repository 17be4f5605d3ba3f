"""Stands in for `go test` in the sandbox. It writes down the events of `-json`, and prints what was asked for.

Usage: GO FOLDER ARGUMENT... It imports nothing of codegenie's.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

_LISTED = "{{with .Module}}{{with or .Replace .}}{{.Path}}@{{.Version}}{{end}}{{end}}"


def _flag(args: list[str], name: str) -> list[str]:
    """A flag with its value, in either form."""
    for at, arg in enumerate(args):
        if re.fullmatch(f"--?{name}(=.*)?", arg):
            return [arg] if "=" in arg else args[at : at + 2]
    return []


def _main(go: str, folder: str, *given: str) -> int:
    args = [arg for arg in given if not re.fullmatch(r"--?(test\.)?failfast(=true)?", arg)]
    start = args.index("test") + (3 if args[args.index("test") + 1 :][:1] == ["-C"] else 1)
    if "-c" in args or "-list" in args:
        return subprocess.call([go, *given])
    added = ["-json", "-count=1"]  # the project's own flags come later, and win
    if Path(folder, "skipped").exists():
        added.append(f'-exec=/bin/sh -c \'grep -qxF "$(pwd -P)" "$0" || exec "$@"\' \'{folder}/skipped\'')
    is_raw, tested = any(re.fullmatch("--?json(=true)?", arg) for arg in args), set()
    descriptor, record = tempfile.mkstemp(".events", dir=folder)
    with (
        os.fdopen(descriptor, "wb", buffering=0) as events,
        subprocess.Popen([go, *args[:start], *added, *args[start:]], stdout=subprocess.PIPE) as child,
    ):
        for line in child.stdout or ():
            events.write(line)
            try:
                event = dict(json.loads(line))
            except (ValueError, TypeError):  # before 1.24, what says that a build failed is plain text
                event = {"Output": line.decode(errors="replace")}
            if event.get("Action") == "run":
                tested.add(event["Package"])
            sys.stdout.buffer.write(line if is_raw else event.get("Output", "").encode(errors="replace"))
            sys.stdout.buffer.flush()
    if tested:
        listing = [go, "list", *_flag(args, "C"), *_flag(args, "tags"), "-e", "-deps", "-test", "-f", _LISTED]
        listed = subprocess.run([*listing, *sorted(tested)], capture_output=True, check=False)
        Path(record).with_suffix(".packages").write_bytes(listed.stdout)
    return child.returncode


if __name__ == "__main__":
    sys.exit(_main(*sys.argv[1:]))
