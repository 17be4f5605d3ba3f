"""Turns a job into a container for gVisor's runsc.

runsc itself starts inside bubblewrap's namespaces. They give it a network with nothing but the job's ports, the
overlay and the rights that it needs without root, and they end all of its processes when we end.
"""

import json
import sys
from pathlib import Path

from codegenie.errors import Unavailable
from codegenie.sandbox import bwrap, disk, host
from codegenie.sandbox.job import Job, Limits

START_SECONDS = 60
REMEDY = "docs/sandbox.md says what gVisor needs, or use --sandbox bwrap"

_ROOT, _BUNDLE, _PROGRAM = "/guest", "/bundle", "/gvisor/runsc"


def check() -> None:
    if sys.platform == "linux":
        try:
            host.find("runsc")
        except Unavailable as error:
            raise Unavailable(f"no gVisor: {error}, or use --sandbox bwrap") from error
    bwrap.check()


def command(job: Job, limits: Limits, scratch: Path, own: Path, info_descriptor: int, launcher: list[str]) -> list[str]:
    """The bubblewrap command around runsc. `own` is a folder for generated files, and `launcher` runs inside."""
    args = [str(host.find("bwrap")), *bwrap.NAMESPACES, "--info-fd", str(info_descriptor)]
    args += ["--uid", "0", "--gid", "0", "--cap-add", "ALL", *bwrap.system()]
    args += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--tmpfs", _ROOT]
    args += bwrap.system(_ROOT, bwrap.etc_for(job, bwrap.USER_ID, own))
    for path in bwrap.interpreter():
        args += ["--ro-bind", str(path), str(path)]
    layout = bwrap.mounts(job, scratch)
    *others, tree = (mount for mount in layout if isinstance(mount, bwrap.Mount))
    # Side by side, and not at their places, so that a link that a job has left in one cannot move another over runsc.
    staged = {
        f"/mounts/{number}": mount
        for number, mount in enumerate([*(m for m in others if not m.inside.is_relative_to(tree.inside)), tree])
    }
    for place, mount in staged.items():
        args += mount.args(place)
    for cover in layout:
        if isinstance(cover, bwrap.Cover):
            args += cover.args(_staged_place(cover.inside, staged))
    (own / "config.json").write_text(json.dumps(_container(job, limits, staged, launcher)))
    args += ["--ro-bind", str(own / "config.json"), f"{_BUNDLE}/config.json"]
    return [*args, "--ro-bind", str(host.find("runsc")), _PROGRAM, "--chdir", "/"]


def _staged_place(path: Path, staged: dict[str, bwrap.Mount]) -> Path:
    """Where runsc finds what a job sees at `path`: in the innermost mount around it, or else in the system."""
    for place, mount in reversed(staged.items()):
        if path.is_relative_to(mount.inside):
            return Path(place, path.relative_to(mount.inside))
    return Path(f"{_ROOT}{path}")


def runsc(networked: bool, listens: bool) -> list[str]:
    """The command that starts runsc. Its "host" network is the empty one where the launcher opened the job's ports."""
    flags = ["--rootless", "--ignore-cgroups", "--root=/tmp/state", "--overlay2=none"]
    if listens:
        flags.append("--host-uds=create")
    return [_PROGRAM, *flags, f"--network={'host' if networked else 'none'}", "run", f"--bundle={_BUNDLE}", "job"]


def memory(pids: list[int]) -> int:
    """The bytes of memory in use inside gVisor, which keeps all of it in one anonymous file."""
    held = (status for name, status in disk.open_files(pids) if name.startswith("/memfd:runsc-memory"))
    return next((status.st_blocks * 512 for status in held), 0)


def _container(job: Job, limits: Limits, staged: dict[str, bwrap.Mount], launcher: list[str]) -> dict[str, object]:
    """The job's container, in the form of the OCI runtime specification."""
    size = f"size={bwrap.temporary_bytes(limits)}"
    mounts: list[dict[str, object]] = [{"destination": "/proc", "type": "proc"}]
    mounts += [{"destination": folder, "type": "tmpfs", "options": [size, "mode=1777"]} for folder in bwrap.TEMPORARY]
    mounts += [
        {"destination": str(m.inside), "type": "bind", "source": at, "options": ["rbind", "rw" if m.writable else "ro"]}
        for at, m in staged.items()
    ]
    # To gVisor, our files belong to user 0. A namespace inside gives them and the job the usual user.
    as_user = ["unshare", f"--map-user={bwrap.USER_ID}", f"--map-group={bwrap.USER_ID}"]
    return {
        "ociVersion": "1.0.2",
        "hostname": "sandbox",
        "root": {"path": _ROOT, "readonly": True},
        "mounts": mounts,
        "process": {
            "args": [*as_user, *launcher],
            "cwd": str(job.view.tree_inside / job.folder),
            "env": ["PATH=/usr/bin:/bin"],
            "user": {"uid": 0, "gid": 0},
            "capabilities": {},
            "noNewPrivileges": True,
        },
        "linux": {"namespaces": [{"type": name} for name in ("pid", "mount", "ipc", "uts")]},
    }
