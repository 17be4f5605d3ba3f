"""The real Codex CLI and Claude Code, started by the scripts that docs/models.md shows."""

import re
import shlex
from pathlib import Path
from typing import NamedTuple

from tests.support.tools import program
from tests.support.upstream import Answer, ToolCall
from tests.support.world import INSTALLED

PAGE = Path(__file__).parents[2] / "docs/models.md"
_HEADINGS = {"codex": "Codex CLI", "claude": "Claude Code"}
NAMES = tuple(_HEADINGS)


class CodingAgent(NamedTuple):
    command: str  # for --agent-command
    mount: Path  # for --agent-mount


def coding_agent(name):
    folder, mount = program(name).parent.resolve(), (INSTALLED / name).resolve()
    if name == "claude":  # its install script, which is not run, would link this program into bin
        folder = min(mount.glob("lib/**/claude-code-linux-*/claude")).parent
    [script] = re.findall(rf"### {_HEADINGS[name]}\n\n```sh\n(.*?)\n```", PAGE.read_text(), re.S)
    return CodingAgent(f"PATH={shlex.quote(str(folder))}:$PATH; {script}", mount)


def runs_in_shell(name, script):
    """An answer that makes the agent run a shell script, when the model is the scripted upstream's usual one."""
    return Answer(
        call=ToolCall("exec_command", {"cmd": script}) if name == "codex" else ToolCall("Bash", {"command": script})
    )
