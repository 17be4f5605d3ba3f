"""Real builds and runs, on the bench's stand-ins for the base images."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from codegenie.config import SandboxSettings
from codegenie.environment import access
from codegenie.sandbox import container, host, images, launcher
from codegenie.sandbox.box import Sandbox
from codegenie.sandbox.grants import Grants
from codegenie.sandbox.job import Limits, Run
from codegenie.sandbox.network import Address
from codegenie.sandbox.scratch import remove
from codegenie.tasks.distroless.prove import explained
from tests.support.world import run
from tests.tasks.distroless.registry import serving

pytestmark = pytest.mark.slow

STANDINS = Path(__file__).parents[3] / "bench/migration-chainguard-distroless/tools/standins.py"
BASES = (
    "node:22-slim cgr.dev/chainguard/node:latest python:3.13-slim-trixie gcr.io/distroless/python3-debian13:nonroot "
    "cgr.dev/chainguard/python:latest cgr.dev/chainguard/python:latest-dev"
)
OUR_PYTHON = f"3.{sys.version_info.minor}"  # which the stand-ins have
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
    assert "authorities.pem" not in str(image["notes"])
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


def test_a_moving_tag_is_read_and_pinned_for_every_platform_and_python_keeps_its_zones(
    world, store, registry, tmp_path, monkeypatch
):
    stored = {
        "latest": "cgr.dev/chainguard/python:latest",
        "latest-dev": "cgr.dev/chainguard/python:latest-dev",
        "3": "python:3.13-slim-trixie",
    }
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("CONTAINERS_STORAGE_CONF", str(store))
    with serving(tmp_path / "served") as served:
        digests = {tag: served.publish(name, tag) for tag, name in stored.items()}
        (tmp_path / "storage").write_text(store.read_text().replace(str(store.parent), str(tmp_path / "pulled")))
        (tmp_path / "registries").write_text(f'[[registry]]\nlocation = "{served.address}"\ninsecure = true\n')
        monkeypatch.setenv("CONTAINERS_STORAGE_CONF", str(tmp_path / "storage"))
        monkeypatch.setenv("CONTAINERS_REGISTRIES_CONF", str(tmp_path / "registries"))
        (tmp_path / "home").mkdir(exist_ok=True)
        (tmp_path / "home/targets.toml").write_text(f'[mirrors]\n"cgr.dev/chainguard" = "{served.address}"')
        python = f"{served.address}/python"
        job = "import time, zoneinfo\nzoneinfo.ZoneInfo('Asia/Tokyo')\nassert time.tzname[0] == 'JST'"
        # The stand-ins hold this machine's Python, which may have been built to look for zones in its own folder.
        zone = "ENV TZ=Asia/Tokyo PYTHONTZPATH=/usr/share/zoneinfo"
        world.commit(
            {
                "Dockerfile": f"FROM {python}:3\n{zone}\nWORKDIR /app\nCOPY . .\nCMD python job.py",
                "pyproject.toml": f'[project]\nrequires-python = "=={OUR_PYTHON}.*"',
                "compose.yaml": "services:\n  job:\n    build: .\n    command: python job.py --all",
                "job.py": job,
            }
        )
        result = run("fix", world.repo, "--task=distroless", "--format=json")
    [image] = result["images"]
    assert (result.code, image["proof"]) == (0, "tested"), result.out
    assert (image["runtime_from"], image["runtime_to"], image["runtime_to_assumed"]) == (OUR_PYTHON, OUR_PYTHON, False)
    assert (image["to"], image["pinned"]) == (f"{python}:latest", digests["latest"])
    new = world.git("show", f"{result['branch']}:Dockerfile")
    assert [line.split()[1] for line in new.splitlines() if line.startswith("FROM")] == [
        f"{python}:{tag}@{digests[tag]}" for tag in ("latest-dev", "latest")
    ]


def test_a_limit_that_only_the_image_itself_fails_is_a_blocker(migrate):
    own = subprocess.check_output(["node", "-p", "parseInt(process.versions.node)"], text=True).strip()
    files = {"Dockerfile": NODE + 'CMD ["node", "a.js"]', "package.json": {"engines": {"node": f"<{own} || >{own}"}}}
    result, image = migrate(files)
    assert (result.code, result["branch"], image["runtime_to"]) == (1, None, own)
    assert f"chainguard/node:latest has Node {own}" in image["blockers"][0]["reason"]


WRITE = """const fs = require('fs')
for (const path of process.argv.slice(2)) {
  fs.mkdirSync(require('path').dirname(path), {recursive: true})
  fs.writeFileSync(path, 'data')
  fs.utimesSync(path, 1, 1)
}"""


def test_files_that_a_program_in_the_build_makes_are_carried_and_a_link_stays_one(migrate, world):
    paths = ["/opt/models/en/a", "/var/lib/app/db", "/usr/share/app/b", "/etc/app.conf", "/tmp/seed"]
    job = f"const fs = require('fs'); {paths}.map((path) => fs.readFileSync(path)); fs.readlinkSync('/var/log/a.log')"
    dockerfile = "FROM node:22-slim\nWORKDIR /app\nCOPY . .\nRUN node make.js\nRUN ln -s /dev/stdout /var/log/a.log\n"
    make = WRITE.replace("process.argv.slice(2)", str([*paths, "/root/.npm/log", "/tmp/npm-1/x"]))
    result, _ = migrate({"Dockerfile": dockerfile + "CMD node job.js", "make.js": make, "job.js": job})
    assert (result.code, result["proof"]) == (0, "tested"), result.out
    assert ".npm" not in world.git("show", f"{result['branch']}:Dockerfile")


def test_a_file_that_cannot_be_carried_is_a_blocker_though_both_images_run(migrate):
    dockerfile = "FROM node:22-slim\nWORKDIR /app\nCOPY . .\nRUN node make.js $HOME/.cache/model/a\nCMD node job.js"
    result, image = migrate({"Dockerfile": dockerfile, "make.js": WRITE, "job.js": ""})
    assert (result.code, result["branch"], image["status"], image["proof"]) == (1, None, "declined", "untested")
    assert "lacks files that the old one has: /root/.cache/model/a" in image["blockers"][0]["reason"]


def test_the_libraries_that_a_module_asks_for_are_read(tmp_path):
    (tmp_path / "cut.so").write_bytes(Path(shutil.which("ls")).read_bytes()[:100])
    (tmp_path / "empty.so").touch()
    shutil.copy(shutil.which("ls"), tmp_path / "whole.so")
    (tmp_path / "a.py").write_text("find_library('zbar'); CDLL('libmagic.so.1')")
    libraries = container._measure(tmp_path)["libraries"]
    assert "libc.so.6" in libraries.pop("/whole.so")
    assert libraries == {"/a.py": ["libzbar.so", "libmagic.so"]}


def test_with_no_base_at_hand_it_is_untested(migrate):
    result, image = migrate({"Dockerfile": NODE.replace("22", "18") + 'CMD ["node", "a.js"]'})
    assert (result.code, result["proof"], image["status"]) == (1, "untested", "migrated")
    assert (image["builder"], image["runtime_to_assumed"]) == (None, False)
    assert "node:18-slim is not at hand" in image["untested_because"]


@pytest.fixture
def observe(tmp_path):
    """Runs Python as an image with no build, /etc or PATH. Its /usr is ours, put where it is not measured."""
    mount = """mount -t tmpfs usr /dev/pts; ln -s dev/pts usr; pwd
    for part in bin lib lib64; do mount --mkdir --rbind /usr/$part /dev/pts/$part; ln -s usr/$part; done"""

    def observe(code):
        box = Sandbox("bwrap", Limits(output_bytes=1 << 20), tmp_path / "tmp")
        image = images.Image({"User": "65532", "Cmd": ["python3", "-c", code]}, ["sh", "-c", mount])
        with box.view() as view:
            view.tree.chmod(0o755)
            seen, log = images.observe(
                box, view, image, images.ObservationPlan(10, [80], ["/"], {}, None), lambda job: job
            )
        assert seen, log
        return seen

    return observe


ANSWER = """import os, signal, socket, time
signal.signal(signal.SIGTERM, lambda *_: os._exit(3))
server = socket.create_server(%s)
for status in %s:
    (client := server.accept()[0]).recv(999)
    client.sendall(b"HTTP/1.0 %%d X\\r\\n\\r\\nx" %% status)
time.sleep(0.3)
os._exit(1)
"""


def test_a_service_that_dies_of_its_first_request_is_seen_to(observe):
    seen = observe(ANSWER % ('("127.0.0.1", 80)', [200]))
    assert (seen.ended, seen.local) == (1, [80])


def test_a_user_has_what_docker_gives_and_may_log_much_warm_up_and_serve_on_ipv6(observe):
    start = "open('/dev/stdout', 'w').write('a line\\n' * 300_000); open('/dev/shm/lock', 'w')\n"
    seen = observe(start + ANSWER % ('("::", 80), family=socket.AF_INET6', [503, 200, 200]))
    assert (seen.answers, seen.local, seen.stop_code) == ([(80, "/", 200)], [], 3)


@pytest.mark.parametrize(
    ("outer", "inner"),
    [(b"0 0 4294967295\n", b"0 0 65536\n"), (b"0 1000 1\n1 100000 65536\n", b"0 0 1\n1 1 65535\n")],
)
def test_ids_are_mapped_for_root_and_for_a_user_with_a_range(outer, inner):
    assert launcher.same_ids(outer) == inner


def test_a_failure_is_given_only_the_advice_that_applies_to_it():
    output = "STEP 2/3: ARG OURS\nAPI_URL is not set\ncurl: not found"
    log, grants = Run(1, output, 0, denied=frozenset([Address("a.test", 80)])), Grants.parse(SandboxSettings())
    build, start = (explained("it fails", log, grants, True, building) for building in (True, False))
    assert ["--registry-host" in build, "--env" in build, "OURS" in build] == [True, False, False]
    assert ["--env API_URL" in start, "--mount" in start] == [True, False]


def test_a_python_index_that_is_down_stops_no_build(server, tmp_path, monkeypatch):
    server.status = 503
    monkeypatch.delenv("PIP_NO_INDEX", raising=False)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_INDEX_URL", f"{server.url}/simple")
    monkeypatch.setattr("codegenie.ecosystems.web._ATTEMPTS", 1)
    allowed = access.registries(SandboxSettings(), tmp_path)
    assert "/simple/pip/" in server.requests
    assert allowed.env["PIP_INDEX_URL"] == f"{server.url}/simple"
    assert Address("127.0.0.1", server.port) in allowed.hosts
