"""codegenie as a command agent. It runs inside an agent's sandbox, and relies on that for isolation."""

import json
import os
import sys
from pathlib import Path

from codegenie import config
from codegenie.errors import Exit
from codegenie.ledger.iterations import iteration
from codegenie.ledger.memory import EntryDraft, SignOff, open_memory
from codegenie.sandbox import host

MEMORY = "live-entries.json"

# The harness's gateway holds the prices and the caps.
_MODEL = """[fix]
model = {model}
[models.providers.harness]
url = {url}
key_variable = "OPENAI_API_KEY"
[models.prices.{model}]
input = 0
output = 0
"""


def _prepare() -> None:
    """Gives this sandbox's empty home the entries that are live outside it, and the harness's model."""
    if (given := Path.home() / MEMORY).exists():
        with open_memory() as memory, iteration(memory) as run:
            for draft in json.loads(given.read_bytes()):
                entry = memory.add(run, EntryDraft(*draft))
                memory.sign_off(entry.id, run, SignOff(entry.hash, memory.live_set(), "it is live outside"))
                memory.promote(entry.id, run, None)
    if name := os.environ.get("CODEGENIE_MODEL"):
        config.home().mkdir(parents=True, exist_ok=True)
        quoted = {"model": json.dumps(f"harness/{name}"), "url": json.dumps(os.environ["OPENAI_BASE_URL"])}
        (config.home() / "config.toml").write_text(_MODEL.format(**quoted))


def act(task: str) -> int:
    work, patch = Path.cwd(), Path.home() / "fix.patch"
    _prepare()
    host.git(work, "init", "--quiet")
    host.git(work, "add", "--all", "--force")
    someone = ("-c", "user.name=codegenie", "-c", "user.email=codegenie@localhost")
    host.git(work, *someone, "commit", "--quiet", "--allow-empty", "--message=The case")
    flags = [f"--task={task}", "--sandbox=none", "--offline", "--no-imports", f"--patch={patch}", "--format=json"]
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
