"""Talks to a conda channel. It is a process of its own, since rattler's threads survive neither a fork nor an exit.

Usage: CHANNEL CACHE versions PACKAGE, or CHANNEL CACHE install RELEASE FOLDER FINAL_FOLDER
"""

import asyncio
import json
import os
import sys
from pathlib import Path

import rattler


async def _main(channel: str, cache: str, verb: str, spec: str, folder: str = "", final: str = "") -> None:
    # The limit is for a whole request, and a compiler's package is unpacked as it arrives.
    client = rattler.Client.default_client(timeout=120 if verb == "versions" else 900)
    gateway = rattler.Gateway(Path(cache, "index"), client=client)
    if verb == "versions":
        found = await gateway.query([channel], [rattler.Subdir.current(), "noarch"], [spec], recursive=False)
        print(json.dumps(sorted({str(record.version) for records in found for record in records})), flush=True)
        return
    records = await rattler.solve([channel], [spec], gateway, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(
        records,
        folder,
        cache_dir=Path(cache, "packages"),
        execute_link_scripts=False,  # they would run outside the sandbox
        show_progress=False,
        client=client,
        alternative_target_prefix=final,
    )


if __name__ == "__main__":
    try:
        asyncio.run(_main(*sys.argv[1:]))
    except Exception as error:  # noqa: BLE001 (rattler's errors have no common base)
        print(error, file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(0)
