import os
import tempfile
from pathlib import Path

import click
import msgspec

from codegenie import config
from codegenie.advisories.index import Index, index_path
from codegenie.advisories.source import DataAge
from codegenie.cli import options, output
from codegenie.ecosystems.contract import Checks
from codegenie.ecosystems.supported import ECOSYSTEMS
from codegenie.errors import Exit, Unavailable, UserError
from codegenie.sandbox import host, images
from codegenie.sandbox.box import open_sandbox
from codegenie.sandbox.job import Job, Limits
from codegenie.secrets.redact import short


class Check(msgspec.Struct):
    name: str
    ok: bool
    detail: str


def _home() -> str:
    try:
        config.home().mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=config.home()).close()
    except OSError as error:
        raise Unavailable(f"{config.home()} cannot be written ({error.strerror}); set CODEGENIE_HOME") from error
    config.load_user()
    return str(config.home())


def _git() -> str:
    return host.git(Path(os.sep), "--version").text


def _sandbox() -> str:
    with open_sandbox("bwrap", Limits(seconds=30)) as box, box.throwaway(box.folder("doctor")) as view:
        if not (run := box.run(Job(["true"], view))).ok:
            raise Unavailable(f"a command fails in the sandbox ({run.output.strip()}); see docs/sandbox.md")
        trees = "overlays" if box.overlays else "copies (overlays are quicker, and need bubblewrap 0.11)"
    return f"{host.ask('bwrap', '--version').text}, testing in {trees}"


def _gvisor() -> str:
    """gVisor is optional, so its absence is no failure."""
    try:
        with open_sandbox("gvisor", Limits(seconds=30)) as box, box.view() as view:
            lists = box.run(Job(["ls", "-d", "/"], view)).ok
    except Unavailable as error:
        return f"optional, and not usable: {error}"
    version = host.ask("runsc", "--version").text.partition("\n")[0]
    return version if lists else f"{version}, under which `ls PATH` and `stat` fail; try a newer one"


def _microvm() -> str:
    """A microVM is optional, so its absence is no failure."""
    notices: list[str] = []
    try:
        with open_sandbox("microvm", Limits(memory_mb=256), notices.append):
            return " ".join(notices)
    except Unavailable as error:
        return f"optional, and not usable: {error}"


def _buildah() -> str:
    """Buildah is optional, so its absence is no failure."""
    try:
        version = host.ask("buildah", "--version").text
        with open_sandbox("bwrap", Limits(seconds=30)) as box, box.view() as view:
            run = box.run(images.with_store(Job(["buildah", "info"], view)))
    except Unavailable as error:
        return f"optional, and not usable: {error}"
    return version if run.ok else f"optional, and it fails in the sandbox: {short(run.output)}"


def _advisories() -> str:
    ages = [str(DataAge.of(coverage)) for coverage in Index(index_path()).coverage().values()]
    return "; ".join(ages) or "none yet; the first scan downloads them, or run `codegenie advisories sync` or `import`"


def _checks() -> Checks:
    machines = [ecosystem.load_machine() for ecosystem in ECOSYSTEMS]
    toolchains = {name: check for machine in machines for name, check in machine.TOOLCHAIN_CHECKS.items()}
    registries = {name: check for machine in machines for name, check in machine.REGISTRY_CHECKS.items()}
    sandboxes = {"sandbox": _sandbox, "gvisor": _gvisor, "microvm": _microvm, "buildah": _buildah}
    return {"home": _home, "git": _git, **toolchains, **sandboxes, **registries, "advisories": _advisories}


def _show_environments(path: Path, output_format: str) -> Exit:
    from codegenie.environment.projects import describe_folder

    described = describe_folder(path, config.load_user())
    output.warn(described.warnings)
    output.show_as(output_format, described, described.text())
    return Exit.BAD_INPUT if described.unreadable else Exit.DONE


@click.command()
@click.argument("path", required=False, type=options.FOLDER)
@options.formats()
def doctor(path: Path | None, output_format: str) -> Exit:
    """Say what this machine lacks, and how to get it. With PATH, show how `fix` would test each project there."""
    if path:
        return _show_environments(path, output_format)
    checks, code = [], Exit.DONE
    for name, check in _checks().items():
        try:
            checks.append(Check(name, True, check()))
        except UserError as error:
            checks.append(Check(name, False, str(error)))
            code = max(code, error.exit_code)
    if output_format == "json":
        output.show_json({"checks": checks})
    else:
        output.show("\n".join(f"{'ok' if c.ok else 'MISSING':8} {c.name:11} {c.detail}" for c in checks))
    return code
