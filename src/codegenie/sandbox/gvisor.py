"""Turns a job into a container for gVisor's runsc.

runsc itself starts inside bubblewrap's namespaces. They give it a network with nothing but the job's ports, the
overlay and the rights that it needs without root, and they end all of its processes when we end.
"""

import json
import sys
import tempfile
from pathlib import Path

from codegenie.errors import Unavailable
from codegenie.sandbox import bwrap, disk, host, staging
from codegenie.sandbox.job import Job, Limits
from codegenie.sandbox.kind import Kind, Launch, Start

_ROOT, _BUNDLE, _PROGRAM = "/guest", "/bundle", "/gvisor/runsc"


class Gvisor(Kind):
    title, start_seconds = "gVisor", 60
    remedy = "docs/sandbox.md says what gVisor needs, or use --sandbox bwrap"

    def check(self) -> None:
        if sys.platform == "linux":
            try:
                host.find("runsc")
            except Unavailable as error:
                raise Unavailable(f"no gVisor: {error}, or use --sandbox bwrap") from error
        bwrap.check()

    def start(self, launch: Launch) -> Start:
        job, inner = launch.job, launch.request("gvisor", [])
        outer = launch.outer_request(_runsc(bool(launch.ports), job.listens), launch.ports)
        args = [str(host.find("bwrap")), *bwrap.NAMESPACES, "--info-fd", str(launch.info)]
        args += ["--uid", "0", "--gid", "0", "--cap-add", "ALL", *bwrap.system()]
        args += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--tmpfs", _ROOT]
        for path in bwrap.interpreter():
            args += ["--ro-bind", str(path), str(path)]
        staged = staging.stage(job, launch.scratch, _ROOT, "/mounts", "/mounts")
        config = Path(tempfile.mkdtemp(dir=job.view.state), "config.json")
        config.write_text(json.dumps(_container(job, launch.limits, staged.mounts, launch.launcher(inner, 0))))
        args += [*staged.args, "--ro-bind", str(config), f"{_BUNDLE}/config.json"]
        args += ["--ro-bind", str(host.find("runsc")), _PROGRAM, "--chdir", "/"]
        return Start([*args, *launch.launcher(outer)], outer + inner, (launch.channel, launch.info))

    def hidden_memory(self, pids: list[int]) -> int:
        """gVisor keeps all of a job's memory in one anonymous file."""
        held = (status for name, status in disk.open_files(pids) if name.startswith("/memfd:runsc-memory"))
        return next((status.st_blocks * 512 for status in held), 0)


def _runsc(networked: bool, listens: bool) -> list[str]:
    """The command that starts runsc. Its "host" network is the empty one where the launcher opened the job's ports."""
    flags = ["--rootless", "--ignore-cgroups", "--root=/tmp/state", "--overlay2=none"]
    if listens:
        flags.append("--host-uds=create")
    return [_PROGRAM, *flags, f"--network={'host' if networked else 'none'}", "run", f"--bundle={_BUNDLE}", "job"]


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
