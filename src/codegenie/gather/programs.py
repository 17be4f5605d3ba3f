"""Runs an outside program for a probe of --deep: in the sandbox, with no network, beside a scratch copy."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import msgspec

from codegenie.errors import Unavailable
from codegenie.gather.contract import View
from codegenie.gather.deep import HOW_TO_GET, DeepSetup
from codegenie.gather.records import Skipped

if TYPE_CHECKING:
    from codegenie.sandbox.box import Sandbox
    from codegenie.sandbox.job import Job, Run
    from codegenie.sandbox.job import View as SandboxView

COPY = "repo"
MOST_BYTES = 512 << 20
Shape = TypeVar("Shape")


def deep_of(view: View) -> DeepSetup:
    assert view.externals.deep
    return view.externals.deep


def absent(view: View, name: str) -> Skipped | None:
    """The reason to skip a probe, if its program is not installed."""
    found = name in deep_of(view).programs
    return None if found else Skipped(f"{name} is not on PATH; install it with {HOW_TO_GET[name]}")


class ProgramRunner:
    """Starts a program in `folder`, above the copy, so that it finds none of the repository's settings there."""

    def __init__(self, name: str, deep: DeepSetup, box: "Sandbox", view: "SandboxView") -> None:
        self.name, self.deep, self.box, self.view = name, deep, box, view
        self.folder, self.copy, self.report = view.tree, view.tree / COPY, view.tree / "report"

    def job(self, args: Sequence[str], env: Mapping[str, str] = {}, readable: Sequence[Path] = ()) -> "Job":
        from codegenie.sandbox.job import Job

        found = self.deep.programs
        programs = [found[name].path for name in (self.name, "node", "python3") if name in found]
        shown = [part for program in programs for part in installation(program)]
        path = list(dict.fromkeys(program.parent for program in programs))
        env = {"TMPDIR": str(self.folder / "tmp"), "NO_COLOR": "1", **env}
        return Job([str(programs[0]), *args], self.view, env=env, path=path, readable=[*shown, *readable])

    def run(self, *args: str, env: Mapping[str, str] = {}, readable: Sequence[Path] = ()) -> bytes:
        """Runs the program, and returns what it wrote to `report`."""
        from codegenie.sandbox.scratch import read_left_behind

        self.report.unlink(missing_ok=True)
        done = self.box.run(self.job(args, env, readable))
        data = read_left_behind(self.report, MOST_BYTES) if done.ok else None
        if not data:
            raise Unavailable(f"{self.name} {self.how_it_ended(done)}")
        return data

    def json(self, shape: type[Shape], data: bytes) -> Shape:
        try:
            return msgspec.json.decode(data, type=shape)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise Unavailable(f"the report of {self.name} cannot be read ({error}); try another release") from error

    def how_it_ended(self, done: "Run") -> str:
        how = f"exited with {done.code}" if done.code else "wrote no report"
        how = f"was stopped at {done.stopped.partition(' (--')[0]}" if done.stopped else how
        output = done.output.replace(f"{COPY}/", "").replace(str(self.view.home), "~")
        last = [line.strip()[:200] for line in output.splitlines() if line.strip() and not line.startswith("    at ")]
        return f"{how}: {' | '.join(last[-4:])}" if last else how


@contextmanager
def runner(view: View, name: str, seconds: float | None = None) -> Iterator[ProgramRunner]:
    """A runner for a program, with a scratch copy of the view's files."""
    from codegenie.sandbox.box import open_sandbox
    from codegenie.sandbox.job import Limits

    deep = deep_of(view)
    limits = Limits(seconds or deep.settings.timeout_seconds, deep.settings.memory_mb, disk_mb=deep.settings.disk_mb)
    with open_sandbox(deep.sandbox, limits) as box, box.view() as shown:
        for folder in (COPY, "tmp"):
            (shown.tree / folder).mkdir()
        view.copy_to(shown.tree / COPY)
        yield ProgramRunner(name, deep, box, shown)


def installation(program: Path) -> list[Path]:
    """The paths that the sandbox must show for a program: its npm package or prefix, and a venv's own Python."""
    from codegenie.sandbox.bwrap import toolchain

    if packages := [folder for folder in program.parents if folder.name == "node_modules"]:
        return packages[-1:]
    prefix = program.parent.parent
    if (prefix / "pyvenv.cfg").is_file():
        return [prefix, *base_python(prefix)]
    return [program, *(toolchain(prefix) if program.parent.name == "bin" and prefix.name else ())]


def base_python(environment: Path) -> list[Path]:
    """The Python that a virtual environment links to. uv links through another link, so there may be two prefixes."""
    from codegenie.sandbox.bwrap import toolchain

    link = environment / "bin/python"
    if not (link.is_symlink() and link.is_file() and link.resolve().name.startswith("python")):
        return []
    targets = [target for target in (link.readlink(), link.resolve()) if target.is_absolute()]
    prefixes = [target.parent.parent for target in targets if target.parent.name == "bin"]
    return [part for prefix in prefixes if any(prefix.glob("lib*/python3*/os.py")) for part in toolchain(prefix)]


def in_repository(path: str) -> str:
    """The repository's own path for one that a program gave for a file of the copy."""
    return path.removeprefix("./").removeprefix(f"{COPY}/")
