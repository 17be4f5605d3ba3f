"""A peer as a command agent: `peer.py OSV_SCANNER npm|osv-scanner`.

Neither peer can decline, so an offline scan writes what they leave. osv-scanner has no flag for a date, so it reads the
registry through a filter that hides later releases.
"""

import json
import os
import subprocess
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen

AS_OF = os.environ["CODEGENIE_AS_OF"]
ENV = os.environ | {
    "OSV_SCANNER_LOCAL_DB_CACHE_DIRECTORY": str(Path.home()),
    "npm_config_before": f"{AS_OF}T23:59:59Z",
    "npm_config_ignore_scripts": "true",
    "npm_config_omit_lockfile_registry_resolved": "true",
}


def write_database():
    (folder := Path.home() / "osv-scanner/npm").mkdir(parents=True)
    with zipfile.ZipFile(folder / "all.zip", "w", strict_timestamps=False) as archive:
        for path in Path(os.environ["CODEGENIE_ADVISORIES"]).glob("*.json"):
            archive.write(path, path.name)


def serve_dated_registry():
    registry = subprocess.check_output(["npm", "config", "get", "registry"], text=True).strip().rstrip("/")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            try:
                with urlopen(registry + self.path, timeout=60) as reply:
                    package = json.load(reply)
            except HTTPError as error:
                return self.send_error(error.code)
            if "versions" in package:
                kept = {v: about for v, about in package["versions"].items() if package["time"][v][:10] <= AS_OF}
                tags = {tag: v for tag, v in package["dist-tags"].items() if v in kept}
                package |= {"versions": kept, "dist-tags": tags}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(package).encode())

        def log_message(self, *args):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return {"npm_config_registry": f"http://127.0.0.1:{server.server_port}/", "npm_config_noproxy": "127.0.0.1"}


def vulnerable(scanner):
    command = [scanner, "scan", "--offline", "--format=json", "-L", "package-lock.json"]
    results = json.loads(subprocess.run(command, env=ENV, stdout=subprocess.PIPE, check=False).stdout)["results"]
    return sorted({entry["package"]["name"] for result in results for entry in result["packages"]})


def osv_fix(scanner):
    """A run takes one strategy, so the more invasive one gets what the other leaves."""
    env = ENV | serve_dated_registry()
    command = [scanner, "fix", "--offline-vulnerabilities", "--data-source=native", "-L", "package-lock.json"]
    for flags in (["--strategy=in-place"], ["--strategy=relax", "-M", "package.json"]):
        if vulnerable(scanner):
            print(flags[0], "exited with", subprocess.run([*command, *flags], env=env, check=False).returncode)
    for cache in Path().glob("*.resolve.*"):
        cache.unlink()


def main(scanner, peer):
    write_database()
    if peer == "npm":
        subprocess.run(["npm", "update", "--package-lock-only"], env=ENV, check=True)
    else:
        osv_fix(scanner)
    if left := vulnerable(scanner):
        Path(os.environ["CODEGENIE_DECLINE"]).write_text(f"Still vulnerable: {', '.join(left)}\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
