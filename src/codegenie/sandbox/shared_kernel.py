"""The two kinds of sandbox whose jobs are processes of this machine's kernel: bubblewrap, and no isolation."""

import os
import re
import resource
import shlex

from codegenie.sandbox import bwrap, host
from codegenie.sandbox.kind import Kind, Launch, Start

# Variables that dash and bash both let a script set.
_SETTABLE = re.compile(r"(?!BASH|(E?UID|PPID|SHELLOPTS|OPTIND)$)[A-Za-z_]\w*", re.ASCII)


class Unisolated(Kind):
    runs_images = True

    def start(self, launch: Launch) -> Start:
        request, wrapper = launch.request("none", []), host.as_root() if launch.job.as_root else []
        return Start([*wrapper, *launch.launcher(request)], request, (launch.channel,))


class Bubblewrap(Kind):
    runs_images = shares_temporary = True

    def check(self) -> None:
        bwrap.check()

    def start(self, launch: Launch) -> Start:
        job = launch.job
        wrapper = bwrap.command(job, launch.limits, launch.scratch, launch.info)
        if launch.ports or job.background or job.as_root or not all(map(_SETTABLE.fullmatch, launch.env)):
            request = launch.request("root" if job.as_root else "bwrap", launch.ports)
            return Start([*wrapper, *launch.launcher(request)], request, (launch.channel, launch.info))
        return Start([*wrapper, "/bin/sh"], _script(launch), (launch.info,), stdin=launch.channel)


def _script(launch: Launch) -> bytes:
    """A shell script that stands in for the launcher. A shell starts in a tenth of Python's time."""
    kilobytes = _within_own_limit(resource.RLIMIT_DATA, launch.limits.memory_mb << 20) >> 10
    blocks = _within_own_limit(resource.RLIMIT_FSIZE, launch.largest_file) // 512
    exported = shlex.join(f"{name}={value}" for name, value in launch.env.items())
    start = f"ulimit -c 0 && ulimit -d {kilobytes} && ulimit -f {blocks} && export {exported} && printf ! >&0"
    return os.fsencode(f"{start} && exec {shlex.join(launch.job.argv)} </dev/null; exit\n")


def _within_own_limit(kind: int, wanted: int) -> int:
    """Caps a resource limit at our own, since no process can raise one above its parent's."""
    ceiling = resource.getrlimit(kind)[1]
    return wanted if ceiling == resource.RLIM_INFINITY else min(wanted, ceiling)
