"""Runs the peers, and the repositories' own code, in codegenie's sandbox."""

import json
import shutil
import threading
import zipfile
from collections import defaultdict
from contextlib import contextmanager
from gzip import decompress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from codegenie.sandbox.job import Job
from codegenie.sandbox.network import Address


def osv_scanner():
    found = shutil.which("osv-scanner")
    if not found:
        raise SystemExit("osv-scanner is not on PATH; conda-forge has it")
    return Path(found).resolve()


def osv_database(box, *dumps):
    """The folder that osv-scanner reads when it is offline. Each dump lies in a folder named for its ecosystem."""
    folder = box.folder("osv")
    for dump in dumps:
        (folder / "osv-scanner" / dump.parent.name).mkdir(parents=True)
        shutil.copyfile(dump, folder / "osv-scanner" / dump.parent.name / "all.zip")
    return folder


def run_osv(client, database, tree, args, online=False):
    """`online` opens the npm registry and nothing else."""
    with client.box.view(tree) as view:
        job = Job(
            [str(osv_scanner()), *args],
            view,
            env={"OSV_SCANNER_LOCAL_DB_CACHE_DIRECTORY": str(database)},
            path=[client.tools / "bin"],
            readable=[osv_scanner(), database, *client.readable()],
            proxied=client.settings.registries() if online else frozenset(),
        )
        return client.box.run(job)


def osv_groups(client, database, tree, *args):
    """The file, the package and the group of aliases of each of osv-scanner's findings."""
    run = run_osv(client, database, tree, ["scan", "--offline", "--format", "json", "--output", "osv.json", *args])
    if run.code not in (0, 1):
        raise SystemExit(run.output)
    for result in json.loads((tree / "osv.json").read_text())["results"]:
        file = result["source"]["path"].removeprefix(f"{tree}/")
        yield from ((file, entry["package"], group) for entry in result["packages"] for group in entry["groups"])


def osv_findings(client, database, tree):
    """Package, version and advisory in an npm project, by osv-scanner."""
    groups = osv_groups(client, database, tree, "-L", "package-lock.json")
    return {(package["name"], package["version"], min(group["ids"])) for _, package, group in groups}


def npm_audit_fix(client, tree, dump, *flags):
    registry = client.settings.values["registry"]
    with _audit_server(dump, registry) as address, client.box.view(tree) as view:
        options = ["--package-lock-only", "--ignore-scripts", "--omit-lockfile-registry-resolved"]
        job = Job(
            ["npm", "audit", "fix", *flags, *options, f"--registry=http://{address}/"],
            view,
            env=client.trust(),
            path=[client.tools / "bin"],
            readable=client.readable(),
            proxied=client.settings.registries() | {address},
        )
        return client.box.run(job)


@contextmanager
def _audit_server(dump, registry):
    """Answers npm's audit from the dump, and sends its other requests on to the registry."""
    advisories = _as_npm_advisories(dump)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self._answer(307, b"", Location=registry.rstrip("/") + self.path)

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            names = json.loads(decompress(body) if self.headers["Content-Encoding"] == "gzip" else body)
            self._answer(200, json.dumps({name: advisories[name] for name in names if name in advisories}).encode())

        def _answer(self, status, body, **headers):
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield Address(*server.server_address)
        server.shutdown()


def _as_npm_advisories(dump):
    signs = {"introduced": "|| >=", "fixed": "<", "last_affected": "<="}
    found = defaultdict(list)
    with zipfile.ZipFile(dump) as archive:
        for number, name in enumerate(archive.namelist()):
            record = json.loads(archive.read(name))
            for affected in () if record.get("withdrawn") else record["affected"]:
                events = [pair for span in affected.get("ranges", ()) for e in span["events"] for pair in e.items()]
                terms = [signs[kind] + ("0.0.0-0" if bound == "0" else bound) for kind, bound in events]
                terms += [f"|| {version}" for version in affected.get("versions", ())]
                found[affected["package"]["name"]].append(
                    {
                        "id": number * 100 + len(found[affected["package"]["name"]]),
                        "title": record["id"],
                        "url": record["id"],
                        "severity": "high",
                        "vulnerable_versions": " ".join(terms).removeprefix("|| "),
                    }
                )
    return found
