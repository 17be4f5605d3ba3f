"""Real builds and runs, on the bench's stand-ins for the base images."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from codegenie.sandbox import host
from codegenie.sandbox.scratch import remove
from tests.support.world import run

pytestmark = pytest.mark.slow

STANDINS = Path(__file__).parents[3] / "bench/migration-chainguard-distroless/tools/standins.py"
BASES = "node:22-slim cgr.dev/chainguard/node:latest python:3.13-slim-trixie gcr.io/distroless/python3-debian13:nonroot"
SERVER = "require('http').createServer((q, r) => { %s }).listen(80)"
NODE = "FROM node:22-slim\nWORKDIR /app\nCOPY . .\nEXPOSE 80\n"
# A Docker command line over buildah's store, since no daemon can run where the tests do.
DOCKER = """#!/bin/sh
echo "$1 $DOCKER_CONFIG" >> "$0.log"
case $1 in
version) echo 1 ;;
context) echo unix:///none ;;
image) buildah inspect --type image "$3" | python3 -c 'import json, sys; i = json.load(sys.stdin)
print(json.dumps([{"Id": i["FromImageID"], "Config": i["Docker"]["config"]}]))' ;;
build) shift; buildah build --isolation chroot --pull-never "$@" ;;
create) buildah from --pull-never "$2" ;;
export) tar -cf "${2#*=}" -C "$(buildah mount "$3")" . ;;
rm) buildah rm "$3" ;;
esac
"""


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    root = tmp_path_factory.mktemp("store")
    options = '[storage.options.overlay]\nskip_mount_home = "true"\n'
    (root / "conf").write_text(
        f'[storage]\ndriver = "overlay"\ngraphroot = "{root}/s"\nrunroot = "{root}/r"\n{options}'
    )
    make = f"import standins; [standins.make(name) for name in {BASES!r}.split()]"
    env = os.environ | {"CONTAINERS_STORAGE_CONF": str(root / "conf")}
    subprocess.run(
        [*host.as_root(), "unshare", "-m", sys.executable, "-Bc", make], cwd=STANDINS.parent, env=env, check=True
    )
    yield root / "conf"
    remove(root)


@pytest.fixture
def migrate(world, store, registry, monkeypatch):
    monkeypatch.setenv("CONTAINERS_STORAGE_CONF", str(store))
    monkeypatch.setenv("PIP_NO_INDEX", "1")

    def migrate(files, *flags):
        world.commit(files)
        result = run("fix", world.repo, "--task=distroless", "--offline", "--format=json", *flags)
        return result, result["images"][0]

    return migrate


def test_a_node_service_is_built_without_credentials_and_seen_to_serve_and_stop(migrate, registry, tmp_path):
    registry.publish("leaf@1.0.0")
    with (tmp_path / "npmrc").open("a") as settings:
        settings.write(f"{registry.url.removeprefix('http:')}/:_authToken=own-secret-token\n")
    dockerfile = f"""{NODE}COPY <<EOF /etc/page/text
hello
EOF
RUN <<EOF
set -e
test -z "$(env | grep secret)"
npm install
EOF
HEALTHCHECK CMD curl -f http://localhost/up || exit 1
CMD ["npm", "start"]
"""
    files = {
        "Dockerfile": dockerfile,
        "package.json": {"scripts": {"start": "node a.js"}, "dependencies": {"leaf": "1"}},
        "a.js": SERVER % "require('leaf'); r.end(require('fs').readFileSync('/etc/page/text'))",
    }
    smoke = "python3 -c \"import urllib.request as u; print(u.urlopen('http://localhost:$PORT').read())\" | grep hello"
    result, image = migrate(files, "--test-command", smoke)
    assert (result.code, result["proof"], image["builder"].split()[0]) == (0, "tested", "buildah"), result.out
    assert {"GET /up on port 80 gives HTTP 200 in both", "the health check passes", "the smoke command passes"} < set(
        image["checks"]
    )
    assert [(image[side]["user"], image[side]["stops"]) for side in ("before", "after")] == [(0, True), (65532, True)]
    assert image["bases"][0]["digest"].startswith("sha256:")
    assert list((tmp_path / "tmp").iterdir()) == []


def test_python_runs_on_googles_interpreter_and_stops_without_its_init(migrate):
    command = 'CMD ["./tini", "python", "-m", "http.server"]'
    dockerfile = f"FROM python:3.13-slim-trixie\nCOPY . .\nRUN chmod +x tini\nEXPOSE 8000\n{command}"
    files = {"Dockerfile": dockerfile, "tini": '#!/bin/sh\ntrap "exit" TERM\n"$@" &\nwait\n'}
    result, image = migrate(files, "--target=google")
    assert (result.code, image["before"]["stops"], image["after"]["stops"]) == (0, True, True), result.out
    assert image["after"]["packages"] < image["before"]["packages"]


def test_a_break_that_only_running_shows_is_declined_even_with_a_named_daemon(migrate, tmp_path, monkeypatch):
    (docker := tmp_path / "bin/docker").parent.mkdir()
    docker.write_text(DOCKER)
    docker.chmod(0o755)
    monkeypatch.setenv("PATH", f"{docker.parent}:{os.environ['PATH']}")
    answer = "r.statusCode = require('fs').existsSync('/usr/bin/useradd') ? 200 : 500; r.end()"
    answer += "; process.on('SIGTERM', () => process.exit())"
    result, image = migrate({"Dockerfile": NODE + 'CMD ["node", "a.js"]', "a.js": SERVER % answer}, "--builder=docker")
    assert (result.code, result["branch"], image["builder"]) == (1, None, "docker 1")
    assert "GET / on port 80 gives HTTP 500, and gave HTTP 200" in result["blockers"][0]["reason"]
    builds = [line for line in (tmp_path / "bin/docker.log").read_text().splitlines() if line.startswith("build ")]
    assert [str(tmp_path / "tmp") in line for line in builds] == [True, True]


def test_with_no_base_at_hand_it_is_untested(migrate):
    result, image = migrate({"Dockerfile": NODE.replace("22", "18") + 'CMD ["node", "a.js"]'})
    assert (result.code, result["proof"], image["status"]) == (1, "untested", "migrated")
    assert "node:18-slim is not at hand" in image["untested_because"]
