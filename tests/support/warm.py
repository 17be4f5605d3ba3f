"""Runs the command in a fork of a process that has already imported it, which saves a third of a second each time.

As a program, it is that process. Each line on its input asks for one run, and it answers with the exit code.
"""

import atexit
import gc
import json
import os
import pkgutil
import signal
import subprocess
import sys
import tempfile
from functools import cache
from importlib import import_module
from itertools import cycle
from pathlib import Path

_LIBRARIES = (
    "ast_grep_py", "cvss", "httpcore", "pathspec", "re2", "tomlkit", "tree_sitter", "tree_sitter_javascript",
    "tree_sitter_python", "tree_sitter_typescript", "urllib.request", "yaml",
)  # fmt: skip
# Programs of their own, and what only a sandbox imports.
_LEFT_OUT = ("__main__", "mcp.", "fleet.temporal", "models.server", "models.upstream", "ecosystems.python.hooks")
_START_SANDBOXES = ("fix", "eval", "fleet", "learn")
_ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
_SECONDS = 280
_TURNS = cycle(range(2))  # so that one run and the next have different hash seeds, as real ones do


def preload():
    """The command imports much only as it needs it, and every fork would do that anew."""
    for name in _LIBRARIES:
        import_module(name)
    for module in pkgutil.walk_packages(import_module("codegenie").__path__, "codegenie."):
        if not module.name.removeprefix("codegenie.").startswith(_LEFT_OUT):
            import_module(module.name)
    gc.freeze()  # or a collection in a fork would copy every page


def _learn_the_machine(command):
    """Fills the product's own caches of what no test changes, so that each fork need not fill them again."""
    from codegenie.ecosystems.python.settings import public_index
    from codegenie.sandbox import bwrap
    from codegenie.sandbox.job import Job, View

    if command in _START_SANDBOXES:
        nowhere = Path("/nowhere")
        bwrap.mounts(Job([], View(nowhere, nowhere)), nowhere)  # as root, this searches the system for private files
        public_index()


def _read_at_start(env):
    return {name: value for name, value in env.items() if name.startswith(("PYTHON", "LANG", "LC_", "TZ"))}


@cache
def _server(number):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    server = subprocess.Popen([sys.executable, "-P", __file__], env=_ENVIRONMENT, **pipes)
    atexit.register(server.communicate)
    return server


def run(arguments):
    """None if a test has changed what Python reads only as it starts."""
    if _read_at_start(os.environ) != _read_at_start(_ENVIRONMENT):
        return None
    server = _server(next(_TURNS))
    with tempfile.TemporaryDirectory() as folder:
        files = [f"{folder}/out", f"{folder}/err"]
        print(json.dumps([arguments, str(Path.cwd()), dict(os.environ), files]), file=server.stdin, flush=True)
        code = int(server.stdout.readline())
        return subprocess.CompletedProcess(arguments, code, *(Path(file).read_text() for file in files))


def _become(arguments, folder, env, files, exit_codes):
    for number, file in enumerate([os.devnull, *files]):
        os.dup2(opened := os.open(file, os.O_RDWR | os.O_CREAT | os.O_APPEND), number)
        os.close(opened)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    sys.argv[1:], tempfile.tempdir = arguments, None
    signal.alarm(_SECONDS)
    try:
        import_module("codegenie.cli").main()
    except SystemExit as ending:
        exit_codes.append(ending.code)
        raise


def _exit_at_once(exit_codes):
    """The last of a fork's exit handlers. To take every imported module apart would take longer than most runs."""
    for code in exit_codes:
        gc.collect()  # closes what a real exit would, such as a database
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(code)


if __name__ == "__main__":
    exit_codes = []
    atexit.register(_exit_at_once, exit_codes)
    preload()
    for line in iter(sys.stdin.readline, ""):
        arguments, *surroundings = json.loads(line)
        _learn_the_machine(next(iter(arguments), None))
        if not (child := os.fork()):  # noqa: TID251 (a test may)
            _become(arguments, *surroundings, exit_codes)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
