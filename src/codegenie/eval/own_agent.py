"""codegenie as a command agent. It runs inside an agent's sandbox, and relies on that for isolation."""

import json
import os
import sys
from pathlib import Path

from codegenie.errors import Exit
from codegenie.sandbox import host


def act(task: str) -> int:
    work, patch = Path.cwd(), Path.home() / "fix.patch"
    host.git(work, "init", "--quiet")
    host.git(work, "add", "--all", "--force")
    someone = ("-c", "user.name=codegenie", "-c", "user.email=codegenie@localhost")
    host.git(work, *someone, "commit", "--quiet", "--allow-empty", "--message=The case")
    flags = [
        "--task",
        task,
        "--sandbox",
        "none",
        "--offline",
        "--no-imports",
        "--patch",
        str(patch),
        "--format",
        "json",
    ]
    if advisories := os.environ.get("CODEGENIE_ADVISORIES"):
        flags += ["--advisories", advisories]
    if as_of := os.environ.get("CODEGENIE_AS_OF"):
        flags += ["--as-of", as_of]
    answer = host.ask_python(None, "-m", "codegenie", "fix", str(work), *flags)
    print(answer.error, file=sys.stderr)
    print(answer.text)
    report = json.loads(answer.data)
    if report["exit_code"] > Exit.SOMETHING_LEFT:
        return int(report["exit_code"])
    if report["patch"]:
        host.git(work, "apply", "--whitespace=nowarn", str(patch))
    left = [f"{f['package']} {f['version']}, {f['id']}: {f['reason']}. {f['detail']}" for f in report["remaining"]]
    left += [f"{b['file']}:{b['line']}: {b['reason']}".replace(":None:", ":", 1) for b in report["blockers"]]
    if left:
        Path(os.environ["CODEGENIE_DECLINE"]).write_text("\n".join(left))
    return Exit.DONE


if __name__ == "__main__":
    sys.exit(act(sys.argv[1]))
