"""Runs npm itself."""

import re
from collections.abc import Sequence

from codegenie.ecosystems.cache import cache_folder
from codegenie.ecosystems.javascript.client import NodeClient
from codegenie.sandbox.job import Run, View

# Flags outrank a project's .npmrc. Some npm releases run `prepare` despite --ignore-scripts, so the
# shell for scripts is one that does nothing.
_DOWNLOAD_FLAGS = (
    "--ignore-scripts", "--script-shell=true", "--git=git", "--node-options=", "--no-audit", "--no-fund",
    "--package-lock", "--no-global",  "--include=dev", "--include=optional", "--include=peer",
    "--loglevel=warn", "--logs-max=0", "--no-progress", "--no-color", "--fetch-retry-mintimeout=500",
    "--fetch-retry-maxtimeout=4000",
)  # fmt: skip
_OUTAGE = re.compile(
    r"npm (?:error|ERR!) code (?:E5\d\d|E429|E(?:CONN\w+|\w*TIME\w*OUT|AI_AGAIN|NOTFOUND|NETUNREACH|NOSPC|PIPE)"
    r"|ERR_SOCKET_TIMEOUT|FETCH_ERROR|\w*CERT\w*|UNABLE_TO_VERIFY\w+)\b"
)


class NpmClient(NodeClient):
    name, outage = "npm", _OUTAGE

    def download(self, view: View, folder: str, args: Sequence[str], background: bool = False) -> Run:
        cache = cache_folder("npm")
        for freshness in ("--prefer-offline", "--prefer-online"):
            argv = ["npm", "--no-dry-run", *args, *_DOWNLOAD_FLAGS, freshness, f"--cache={cache}", "--prefix=."]
            run = self.online(view, folder, argv, cache, background=background)
            if run.ok or not re.search(r"code (ETARGET|ENOVERSIONS)", run.output):  # else the cache may be old
                break
        return run
