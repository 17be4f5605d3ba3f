import hashlib
import io
import json
import os
import sqlite3
import subprocess
import tarfile
from contextlib import closing

import pytest

from codegenie.gather import deep
from codegenie.gather.probes.runtime import grype, image_sbom, syft, trace
from codegenie.gather.probes.scans import gitleaks, semgrep
from codegenie.secrets import secretscan
from tests.support.gathering import gather
from tests.support.tools import program, put_on_path

DEEP = deep.DeepOptions()
TOKEN = "ghp_" + "a1B2c3" * 6
RULE = "rules:\n- {{id: {0}, pattern: '{0}($X)', message: 'Given $X', languages: [python], severity: {1}}}\n"
GEMS = "GEM\n  specs:\n    leaf (1.0.0)\n"


@pytest.fixture
def install(world, monkeypatch):
    monkeypatch.setenv("GRYPE_DB_CACHE_DIR", str(world.root / "grype"))
    return lambda *names: put_on_path(monkeypatch, world.root / "bin", *names)


def stand_in(world, name, script):
    (world.root / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
    (world.root / "bin" / name).chmod(0o755)


def scenarios(**commands):
    tables = (f"[[gather.scenarios]]\nname = '{name}'\n{rest}\n" for name, rest in commands.items())
    return {".codegenie/config.toml": "".join(tables)}


def test_a_missing_program_is_skipped_with_how_to_get_it(gathered, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    files = {".semgrep.yml": RULE.format("eval", "ERROR")} | scenarios(a="command = 'true'")
    done = gathered(files, semgrep.PROBE, gitleaks.PROBE, syft.PROBE, grype.PROBE, trace.PROBE, deep=DEEP)
    assert {(s.status, "install it with" in s.reason) for s in done.result.probes.values()} == {("skipped", True)}


def test_a_program_that_fails_is_not_a_clean_result_and_a_new_one_runs_again(world, gathered, install):
    install()
    stand_in(world, "gitleaks", "echo [] > report")
    assert gathered({"a.py": ""}, gitleaks.PROBE, deep=deep.DeepOptions("none")).entry("gitleaks")["count"] == 0
    stand_in(world, "gitleaks", f"echo [] > report; echo 'cannot use {TOKEN}'; exit 2")
    done = gather(world.repo, gitleaks.PROBE, deep=deep.DeepOptions("none"))
    assert done.entry("gitleaks")["reason"] == "gitleaks exited with 2: cannot use [redacted]"
    assert done.result.exit_code == 3


@pytest.mark.slow
def test_gitleaks_gives_fingerprints_and_sees_none_of_the_repositorys_settings(world, gathered, install):
    install()
    finding = {"RuleID": "odd", "StartLine": 1, "Match": "k = shapeless", "Secret": "shapeless", "File": "repo/a.py"}
    unseen = f"! test -e repo/.gitleaks.toml -o -e repo/.gitleaksignore -o -e '{world.repo}'"
    stand_in(world, "gitleaks", f"test -f repo/a.py && {unseen} && echo '{json.dumps([finding])}' > report")
    done = gathered({"a.py": "k = shapeless", ".gitleaks.toml": "", ".gitleaksignore": ""}, gitleaks.PROBE, deep=DEEP)
    assert done.rows("gitleaks", "file", "fingerprint") == [("a.py", secretscan.Secret("", 1, "shapeless").fingerprint)]
    assert not any(b"shapeless" in data for data in done.files().values())


@pytest.mark.slow
def test_semgrep_runs_local_rules_and_cannot_be_silenced(world, gathered, install):
    install("semgrep")
    code = "eval('shapeless')  # nosemgrep\nexec(b)\n"
    files = {"app/a.py": code, "tests/b.py": code, ".semgrepignore": "app/\n", "app/.semgrepignore": "*.py\n"}
    assert gathered(files, semgrep.PROBE, deep=DEEP).entry("semgrep")["status"] == "skipped"
    (world.root / "home/semgrep").mkdir()
    (world.root / "home/semgrep/own.yaml").write_text(RULE.format("exec", "INFO"))
    done = gathered({".semgrep/rules.yml": RULE.format("eval", "ERROR")}, semgrep.PROBE, deep=DEEP)
    expected = [(file, *rest) for file in ("app/a.py", "tests/b.py") for rest in [(1, "eval"), (2, "exec")]]
    assert done.rows("semgrep", "file", "line", "rule") == expected, done.report
    assert done.rows("flags", "file", "severity") == [("app/a.py", "high")]
    assert not any(b"shapeless" in data for data in done.files().values())


def tar(files):
    with io.BytesIO() as buffer:
        with tarfile.open(fileobj=buffer, mode="w") as archive:
            for name, data in files.items():
                member = tarfile.TarInfo(name)
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))
        return buffer.getvalue()


def write_image(path, form, version):
    blobs = {}

    def blob(kind, content):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        digest = hashlib.sha256(data).hexdigest()
        blobs[f"blobs/sha256/{digest}"] = data
        return {"mediaType": f"application/vnd.oci.image.{kind}", "digest": f"sha256:{digest}", "size": len(data)}

    package = json.dumps({"name": "leaf", "version": version}).encode()
    layer = blob("layer.v1.tar", tar({"app/node_modules/leaf/package.json": package}))
    rootfs = {"type": "layers", "diff_ids": [layer["digest"]]}
    config = blob("config.v1+json", {"architecture": "amd64", "os": "linux", "rootfs": rootfs})
    if form == "docker":
        layer_file, config_file = blobs
        blobs["manifest.json"] = json.dumps([{"Config": config_file, "Layers": [layer_file]}]).encode()
    else:
        manifest = blob("manifest.v1+json", {"schemaVersion": 2, "config": config, "layers": [layer]})
        blobs["index.json"] = json.dumps({"schemaVersion": 2, "manifests": [manifest]}).encode()
        blobs["oci-layout"] = b'{"imageLayoutVersion": "1.0.0"}'
    for name, data in blobs.items() if form == "layout" else [("", tar(blobs))]:
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(data)
    return deep.DeepOptions(image=str(path))


@pytest.mark.slow
def test_syft_reads_other_ecosystems_and_images(world, install):
    install("syft")
    world.write({"Gemfile.lock": GEMS, "requirements.txt": "flask==1.0\n", ".syft.yaml": "exclude: ['**/*']\n"})
    assert gather(world.repo, syft.PROBE, deep=DEEP).rows("syft", "file", "name") == [("Gemfile.lock", "leaf")]
    for form, name, version in [("docker", "a.tar", "1.0.0"), ("oci", "a.tar", "2.0.0"), ("layout", "b", "3.0.0")]:
        done = gather(world.repo, image_sbom.PROBE, deep=write_image(world.root / name, form, version))
        assert done.rows("image_sbom", "name", "version") == [("leaf", version)], done.report


def import_database(world):
    """In grype's schema 6. Importing it adds the other tables."""
    about = {"id": "GHSA-test", "severities": [{"scheme": "CHMLN", "value": "high", "rank": 1}]}
    affected = {"ranges": [{"version": {"constraint": "<1.0.1"}, "fix": {"version": "1.0.1", "state": "fixed"}}]}
    path = world.root / "vulnerability.db"
    with closing(sqlite3.connect(path)) as database:
        database.executescript(f"""
            CREATE TABLE db_metadata (build_timestamp datetime, model integer, revision integer, addition integer);
            INSERT INTO db_metadata VALUES ('2020-01-02 00:00:00+00:00', 6, 1, 0);
            CREATE TABLE blobs (id integer PRIMARY KEY, value text);
            INSERT INTO blobs VALUES (1, '{json.dumps(about)}'), (2, '{json.dumps(affected)}');
            CREATE TABLE providers (id text PRIMARY KEY, date_captured datetime);
            INSERT INTO providers VALUES ('github', '2020-01-02 00:00:00+00:00');
            CREATE TABLE vulnerability_handles (
                id integer PRIMARY KEY, name text, status text, provider_id text, blob_id integer);
            INSERT INTO vulnerability_handles VALUES (1, 'GHSA-test', 'active', 'github', 1);
            CREATE TABLE packages (id integer PRIMARY KEY, ecosystem text, name text);
            INSERT INTO packages VALUES (1, 'gem', 'leaf'), (2, 'npm', 'leaf');
            CREATE TABLE affected_package_handles (
                id integer PRIMARY KEY, vulnerability_id integer, package_id integer, blob_id integer);
            INSERT INTO affected_package_handles VALUES (1, 1, 1, 2), (2, 1, 2, 2);
        """)
    offline = os.environ | {"GRYPE_CHECK_FOR_APP_UPDATE": "false", "GRYPE_DB_AUTO_UPDATE": "false"}
    subprocess.run([program("grype"), "db", "import", path], check=True, env=offline)


@pytest.mark.slow
def test_grype_uses_only_its_local_database(world, gathered, install):
    install("grype")
    files = {"Gemfile.lock": GEMS, ".grype.yaml": "ignore: [{vulnerability: GHSA-test}]\n"}
    assert "grype db update" in gathered(files, grype.PROBE, deep=DEEP).entry("grype")["reason"]
    import_database(world)
    done = gather(world.repo, grype.PROBE, deep=write_image(world.root / "a.tar", "docker", "1.0.0"))
    assert done.rows("grype", "file", "id", "severity", "fixed_in", "in_image") == [
        ("Gemfile.lock", "GHSA-test", "high", ["1.0.1"], None),
        ("app/node_modules/leaf/package.json", "GHSA-test", "high", ["1.0.1"], True),
    ], done.report
    assert "database of 2020-01-02" in done.report


SERVER = """
require('leaf'), require('own');
const fs = require('fs'), net = require('net');
fs.writeFileSync('out.log', ''), fs.writeFileSync(require('os').tmpdir() + '/' + Math.random(), '');
try { fs.writeFileSync('node_modules/leaf/index.js', 'changed') } catch {}
net.createServer().listen(8123, '127.0.0.1', () => net.connect(8123, '127.0.0.1'));
"""


@pytest.mark.slow
def test_scenarios_are_traced_without_touching_the_checkout(world, install):
    install("strace")
    commands = scenarios(
        serve="command = 'node server.js shapeless'\nseconds = 3", broken="command = 'echo no; exit 4'"
    )
    files = {"package.json": {}, "server.js": SERVER, "own/index.js": "", "node_modules/leaf/index.js": ""}
    world.commit(files | commands | {".gitignore": "node_modules\n"})
    (world.repo / "node_modules/own").symlink_to("../own")
    done = gather(world.repo, trace.PROBE, deep=DEEP)
    rows = set(done.rows("trace", "did", "target"))
    assert rows >= {
        ("listened", "127.0.0.1:8123"),
        ("connected", "127.0.0.1:8123"),
        ("wrote", "out.log"),
        ("wrote", "/tmp/*"),
        ("read", "own/index.js"),
        ("read", "node_modules/leaf/*"),
    }, done.report
    assert any(did == "executed" and target.endswith("/node") for did, target in rows)
    assert any(did == "loaded" and "libc.so" in target for did, target in rows)
    assert done.rows("gaps", "reason") == [("the scenario `broken` exited with 4: no",)]
    assert not any(b"shapeless" in data or bytes(world.root) in data for data in done.files().values())
    assert not world.git("status", "--porcelain")
    assert not (world.repo / "node_modules/leaf/index.js").read_text()
