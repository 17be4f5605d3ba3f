"""Runtimes that the machine lacks come from the channel."""

import pytest

from codegenie import config
from tests.support.managers import PROJECT

pytestmark = pytest.mark.slow

# V8's own interface, which only the headers of the Node that loads it fit.
ADDON = """#include <node.h>
void Init(v8::Local<v8::Object> exports) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  exports->Set(isolate->GetCurrentContext(), 0, v8::Integer::New(isolate, NODE_MAJOR_VERSION)).Check();
}
NODE_MODULE(NODE_GYP_MODULE_NAME, Init)
"""


@pytest.fixture(autouse=True)
def no_version_managers(tmp_path, monkeypatch):
    for name in ("NVM_DIR", "PYENV_ROOT", "UV_PYTHON_INSTALL_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "absent"))


def runtime_of(result):
    assert (result.code, result["proof"]) == (0, "tested"), result.out
    return result["evidence"][0]["environment"]["runtime"]


def test_a_named_node_is_fetched_and_builds_a_native_module_offline(world, registry, conda_forge):
    gyp = '{"targets": [{"target_name": "addon", "sources": ["addon.cc"]}]}'
    code = "module.exports = require('./build/Release/addon.node');"
    native = {"code": code, "files": {"binding.gyp": gyp, "addon.cc": ADDON}}
    registry.publish("native@1.0.0", **native)
    test = "require('assert').deepStrictEqual([require('native')[0], parseInt(process.versions.node)], [12, 12]);"
    world.project({"native": "^1.0.0"}, test=test, files={".nvmrc": "12\n"})
    registry.publish("native@1.0.1", **native)
    world.advise("A", "native", "1.0.1")
    result = world.fix()
    runtime = runtime_of(result)
    assert (runtime["used"].partition(".")[0], runtime["file"]) == ("12", ".nvmrc")
    # The tests ran on the oldest runtime, so nothing more was run for it.
    assert "oldest runtime" not in [gate["gate"] for gate in result["evidence"][0]["gates"]]


def test_a_named_python_is_fetched(conda_forge, open_manager):
    pip = open_manager("pip")
    pip.publish("leaf@1.0.0")
    test = "import sys, unittest, leaf\nclass Test(unittest.TestCase):\n    def test_python(self):\n"
    test += "        self.assertIn('conda-python', sys.base_prefix)\n"
    pip.world.commit({"requirements.txt": "leaf==1.0.0\n", "test_app.py": test, ".tool-versions": "python 3.8.10\n"})
    pip.publish("leaf@1.0.1")
    pip.advise("A", "leaf", "1.0.1")
    assert runtime_of(pip.world.fix())["used"].startswith("3.8.")


def test_a_channel_that_fails_is_named_with_the_line_that_replaces_it(open_manager, server, monkeypatch):
    server.status = 403
    monkeypatch.setenv("CODEGENIE_CHANNEL", f"{server.url}/mirror")
    pip = open_manager("pip")
    pip.world.commit({"requirements.txt": "leaf==1.0.0", "pyproject.toml": PROJECT.replace(">=3.9", "==3.7.*")})
    pip.advise("A", "leaf", "1.0.1")
    result = pip.world.fix()
    assert result.code == 3
    parts = ("needs Python ==3.7.*", f"{server.url}/mirror fails", 'runtimes.channel = "URL"', str(config.home()))
    assert all(part in " ".join(result.err.split()) for part in parts), result.err
