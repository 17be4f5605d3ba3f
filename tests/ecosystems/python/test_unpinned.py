"""What a requirements file leaves unpinned is resolved from the user's index, or listed as not checked."""

import base64
import io
import os
import random
import tarfile
import tracemalloc
from contextlib import closing
from types import SimpleNamespace

import pytest

from codegenie.ecosystems import web
from codegenie.ecosystems.model import Pin
from codegenie.ecosystems.python import settings as pip_settings
from codegenie.ecosystems.python.index import PackageIndex as Client
from codegenie.ecosystems.python.settings import PipSettings
from tests.support.servers import Index
from tests.support.world import run, run_here, use_index

_PIPS_ANSWERS = {}


@pytest.fixture(scope="module")
def shared_index():
    """Its address stays the same from test to test, and so do pip's settings."""
    with closing(Index()) as server:
        yield server


@pytest.fixture
def index(shared_index, world, tmp_path, monkeypatch):
    """The user's index. `web` needs a `leaf` that is vulnerable, and `safe` needs one that is not."""
    ask_pip = pip_settings._pip_config

    def ask_pip_once():
        """pip takes far longer to list its settings than the scan takes, so it is asked once for each set of them."""
        variables = frozenset(item for item in os.environ.items() if item[0].startswith("PIP_"))
        if variables not in _PIPS_ANSWERS:
            _PIPS_ANSWERS[variables] = ask_pip()
        return dict(_PIPS_ANSWERS[variables])

    monkeypatch.setattr(pip_settings, "_pip_config", ask_pip_once)
    shared_index.reset()
    use_index(shared_index, tmp_path, monkeypatch)
    for version in ("1.0", "1.5", "2.0"):
        shared_index.publish(f"leaf@{version}")
    shared_index.publish("web@1.0", ["leaf<2", "absent; os_name == 'nt'", "setuptools"])
    shared_index.publish("safe@1.0", ["leaf"])
    world.advise("A", "leaf", "2.0", ecosystem="PyPI")
    return shared_index


@pytest.fixture
def no_waits(monkeypatch):
    """Every attempt to reach the index is still made."""
    monkeypatch.setattr(web, "time", SimpleNamespace(sleep=lambda seconds: None))


def scan(world, files, *flags, run=run_here):
    world.write({"requirements.txt": files} if isinstance(files, str) else files)
    return world.scan(*flags, online=True, run=run)


def test_a_dependency_of_a_pin_is_found_at_the_release_that_pip_would_take(world, index):
    index.publish("leaf@1.6", yanked=True)
    index.publish("leaf@1.7", python=">=3.99")
    index.publish("leaf@1.8rc1")
    result = scan(world, {"requirements.txt": "", "requirements-dev.txt": "web==1.0\n"}, run=run)
    [finding] = result["findings"]
    assert (result.code, result["unchecked"], finding["path"][1:]) == (1, [], ["web@1.0", "leaf@1.5"])
    assert (finding["file"], finding["dev"]) == ("requirements-dev.txt", True)


@pytest.mark.parametrize(
    ("files", "version"),
    [
        ("safe==1.0\n", None),
        ("leaf>=1\n", None),
        ("leaf>=1,<1.5\n", "1.0"),
        ("safe==1.0\nweb\n", "1.5"),
        ("plain[more]==1.0\n", "1.5"),
        ("plain==1.0\n", None),
        ("lax==1.0\n", "1.0"),
        ("web==1.0\nleaf==2.0; os_name == 'nt'\n", "1.5"),
        ("# pip-compile is not used here\nweb==1.0\nplain==1.0  # via web\n", "1.5"),
        ({"requirements.txt": "web==1.0\n", "requirements-dev.txt": "web==1.0 --hash=sha256:aa\n"}, "1.5"),
        ({"requirements.txt": "", "setup.py": "setup(install_requires=['leaf==1.0; os_name == \"nt\"'])"}, "1.0"),
        ({"requirements.txt": "", "setup.cfg": "[options]\r  install_requires =\r    leaf==1.0\r"}, "1.0"),
        ({"requirements.txt": "-c constraints.txt\nsafe==1.0\n", "constraints.txt": "leaf<1.5\nabsent<1\n"}, "1.0"),
        ({"requirements.txt": "", "setup.py": "setup(install_requires=['web>=1'])"}, "1.5"),
        ({"requirements.txt": "", "setup.cfg": "[options.extras_require]\nx = leaf==1.0\n"}, "1.0"),
    ],
)
def test_ranges_extras_constraints_and_manifests_take_part(world, index, files, version):
    index.publish("plain@1.0", ["web; extra == 'more'"])
    index.publish("lax@1.0", ["leaf (<1.5,>=0.5.*)"])
    result = scan(world, files)
    assert (result.found, result["unchecked"]) == ({("leaf", version, "A")} if version else set(), [])


@pytest.mark.parametrize(
    ("other", "start"),
    [
        ("requirements-dev.txt", ""),
        ("requirements-gpu.txt", ""),
        ("requirements-dev.txt", "-r requirements.txt\n"),
        ("requirements-local.txt", "-r requirements.txt\n"),
    ],
)
def test_a_pin_in_another_file_does_not_hide_what_production_installs(world, index, other, start):
    [finding] = scan(world, {"requirements.txt": "web==1.0\n", other: f"{start}leaf==2.0\n"})["findings"]
    assert (finding["version"], finding["file"], finding["dev"]) == ("1.5", "requirements.txt", False)


@pytest.mark.parametrize(
    "files",
    [
        {"requirements.txt": "web==1.0\n", "requirements-dev.txt": "safe==1.0\n"},
        {
            "pyproject.toml": '[project]\ndependencies = ["leaf"]\n',
            "requirements/aws.txt": "# nothing yet\n",
            "requirements/prod.txt": "leaf==1.5\n    # via app (pyproject.toml)\n",
            "requirements/dev.txt": "safe==1.0\n",
        },
    ],
)
def test_no_version_is_checked_that_no_install_has(world, index, files):
    world.advise("B", "leaf", introduced="2.0", ecosystem="PyPI")
    assert scan(world, files).found == {("leaf", "1.5", "A")}


@pytest.mark.parametrize(("start", "unchecked"), [("-r base.txt\n", 0), ("", 1)])
def test_a_conflict_with_a_development_file_does_not_hide_productions_findings(world, index, start, unchecked):
    index.publish("modern@1.0", ["leaf>=2"])
    files = {"base.txt": "safe==1.0\n", "prod.txt": "-r base.txt\nweb==1.0\n", "dev.txt": f"{start}modern==1.0\n"}
    result = scan(world, {f"requirements/{name}": text for name, text in files.items()})
    assert (result.found, len(result["unchecked"])) == ({("leaf", "1.5", "A")}, unchecked)


def test_an_excluded_setup_py_is_not_read(world, index):
    files = {"requirements.txt": "leaf==2.0\n", "setup.py": "setup(install_requires=['web==1.0', *more()])"}
    assert scan(world, files, "--exclude=setup.py").code == 0


def test_a_token_in_the_path_of_an_index_is_not_shown(world, index, no_waits):
    index.status = 500
    result = scan(world, f"-i {index.url}/${{FEED}}/simple\nweb==1.0\n", "--env=FEED=Zx81kQ2mVb77")
    assert ("500" in result.out, "Zx81kQ2mVb77" in result.out + result.err) == (True, False)


def test_a_release_that_a_pin_rules_out_gives_way_to_an_older_one(world, index):
    index.publish("base@1.0")
    index.publish("plugin@1.0", ["base", "leaf<2"])
    index.publish("plugin@2.0", ["base>=2", "leaf"])
    assert scan(world, "base==1.0\nplugin\n").found == {("leaf", "1.5", "A")}


def test_the_python_that_the_project_names_decides(world, index):
    index.publish("old@1.0", ["leaf<2; python_version < '3.9'"])
    assert scan(world, "old==1.0\n").found == set()
    assert scan(world, {".python-version": "3.8.18\n"}).found == {("leaf", "1.5", "A")}


@pytest.mark.parametrize("text", ["web==1.0 --hash=sha256:aa\n", "web==1.0\n    # via -r requirements.in\n"])
def test_a_hashed_or_compiled_file_needs_no_look_up(world, index, text):
    assert (scan(world, text).code, index.requests) == (0, [])


def test_a_freeze_is_confirmed_once(world, index, monkeypatch):
    world.write({"requirements.txt": "leaf==2.0\nsafe==1.0\n"})
    assert (world.scan().code, index.requests) == (1, [])
    assert scan(world, {}, run=run).code == 0
    index.requests.clear()
    monkeypatch.setenv("PIP_TIMEOUT", "99")
    assert (scan(world, {}, run=run).code, world.scan().code, index.requests) == (0, 0, [])


def test_another_index_is_asked_anew(world, index, monkeypatch):
    assert scan(world, "safe==1.0\n").code == 0
    with closing(Index()) as other:
        other.publish("safe@1.0", ["leaf"])
        other.publish("leaf@1.0")
        monkeypatch.setenv("PIP_INDEX_URL", f"{other.url}/simple")
        assert scan(world, {}).found == {("leaf", "1.0", "A")}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("private==1.0\n", "no files for private"),
        ("private\n", "no files for private"),
        ("linking==1.0\n", "takes leaf from a URL"),
        ("-i http://user:${WORD}@127.0.0.1:1/simple\nsafe==1.0\n", "--env WORD"),
        ("web==9.0\n", "does not have web@9.0"),
        ("web==1.0\nleaf>=2\n", "no releases"),
        ("-i http://127.0.0.1:1/simple\nsafe==1.0\n", "--registry-host 127.0.0.1:1"),
        ("-i http://127.0.0.1:1/${FEED}\nsafe==1.0\n", "--env FEED"),
    ],
)
def test_what_cannot_be_confirmed_is_not_checked(world, index, text, cause):
    index.publish("linking@1.0", ["leaf @ https://files.example/leaf.zip"])
    result = scan(world, text)
    assert (result.code, result["findings"]) == (1, [])
    assert any(cause in entry["reason"] for entry in result["unchecked"]), result.out


def test_pins_are_still_scanned_when_the_index_is_down(world, index, no_waits):
    index.status = 503
    result = scan(world, {"requirements.txt": "safe==1.0\n", "setup.py": "setup(install_requires=['leaf==1.0'])"})
    assert [(f["file"], f["version"]) for f in result["findings"]] == [("setup.py", "1.0")]
    assert "503" in result["unchecked"][0]["reason"]


def test_a_source_archive_is_read_and_never_built(world, index):
    def publish(name, files):
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
            for path, text in {"setup.py": "raise SystemExit", "PKG-INFO": "Metadata-Version: 1.1\n", **files}.items():
                member = tarfile.TarInfo(f"{name}-1.0/{path}")
                member.size = len(text)
                archive.addfile(member, io.BytesIO(text.encode()))
        index.add_file(name, f"{name}-1.0.tar.gz", buffer.getvalue())

    publish("egg", {"egg.egg-info/requires.txt": "leaf<1.5\n\n[more]\nabsent\n\n[:os_name == 'nt']\nabsent\n"})
    publish("mute", {})
    result = scan(world, "egg==1.0\nmute==1.0\n")
    assert (result.found, [entry["package"] for entry in result["unchecked"]]) == ({("leaf", "1.0", "A")}, ["mute"])


def test_variables_fill_in_an_index_and_its_login(world, index, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", "http://127.0.0.1:1/simple")
    index.token = "made-up-word"
    text = f"--index-url http://user:${{WORD}}@127.0.0.1:{index.port}/${{FEED}}\nweb==1.0\n"
    result = scan(
        world, text, "--env=WORD=made-up-word", "--env=FEED=simple", f"--registry-host=127.0.0.1:{index.port}"
    )
    assert (result.found, result["unchecked"]) == ({("leaf", "1.5", "A")}, [])


def test_an_extra_index_that_answers_403_blocks_nothing(world, index, server, monkeypatch):
    server.status = 403
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"{server.url}/simple")
    result = scan(world, "web==1.0\nprivate==1.0\n")
    assert result.found == {("leaf", "1.5", "A")}
    assert [(entry["package"], "403" in entry["reason"]) for entry in result["unchecked"]] == [("private", True)]


def test_two_indexes_on_one_host_keep_their_own_logins(index, monkeypatch):
    seen = {}

    def note(path, login):
        seen[path] = login and base64.b64decode(login[6:]).decode()

    monkeypatch.setattr(index, "refuses", note)
    index.files["/b/web/"] = index.files["/simple/web/"]
    places = [f"{index.url}/{name}" for name in ("a", "b", "open")]
    logins = ["one:first-word@", "two:second-word@", ""]
    urls = [url.replace("://", f"://{login}") for url, login in zip(places, logins, strict=True)]
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", " ".join(urls))
    settings = PipSettings.load()
    with closing(Client(settings, (), lambda name: places, (), ())) as client:
        assert client.needs(Pin("web", "1.0"))
    assert list(seen.values()) == ["one:first-word", "two:second-word", None, "two:second-word"]
    assert settings.netrc_for(places) == ""
    assert settings.netrc_for(places[:1]) == "machine 127.0.0.1 login one password first-word\n"


@pytest.mark.parametrize("ranges", [False, True])
def test_a_large_wheel_is_never_held_in_memory(index, ranges):
    index.publish("big@1.0", ["leaf"], files={"big.bin": random.Random(0).randbytes(40 << 20)})
    index.ranges = ranges
    settings = PipSettings.load()
    with closing(Client(settings, (), lambda name: settings.indexes, (), ())) as client:
        tracemalloc.start()
        names = [need.name for need in client.needs(Pin("big", "1.0"))]
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert (names, peak < 20 << 20, index.sent < 2 << 20) == (["leaf"], True, ranges)
