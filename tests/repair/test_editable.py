import json

import pytest

from codegenie.ecosystems.javascript.layout import NodeLayout
from codegenie.ecosystems.python.layout import PythonLayout
from codegenie.repair import editable
from codegenie.repo.files import Commit

SOURCE = (
    "main.js index.js server.js src/app.config.ts lib/contest.js bin/cli.js web/src/a.tsx app/tasks.py pkg/latest.py"
)
OTHER = """test.ts tests.ts test-api.js a.spec.js src/__tests__/a.js integration-tests/a.js e2e/a.ts check.js smoke/a.js
webpack.prod.js web/own.config.js global-setup.ts bin/release.js scripts/a.js .github/a.js boot.js env.js gulpfile.js
app_tests.py testmodels.py unit_tests/a.py conftest.py setup.py noxfile.py verify.py"""
BY_CONTENT = {
    "cases.js": "describe('a', () => {});",
    "tasks.py": "from invoke import task",
    "helpers.js": "exports.same = require('assert').equal; 'kitchen';",
    "check.sh": "set -e\nnode proof.js\n",
    "Makefile": "all: dev\ndev:\n\tnode made.js\nrun:\n\tnode bin/cli.js\n",
    "made.js": "a = 1",
    "main.js": "require('assert'); require('kit');",
    "proof.js": "a = 1",
    "server.js": "require('assert')(require('./lib/contest'));",
    "lib/contest.js": "require('node:assert');",
    "bundle.js": "a();" * 500,
    "jest.config.js": "module.exports = { setupFilesAfterEnv: ['<rootDir>/env'] };",
}
MANIFEST = {
    "scripts": {"start": "node server.js", "test": "make && node check && sh check.sh && mocha 'smoke/**/*.js'"},
    "dependencies": {"kit": "1"},
    "exports": {"require": "./index.js"},
    "mocha": {"require": "./boot.js"},
}


def test_a_repair_may_edit_source_and_nothing_that_judges_or_builds_it(world):
    world.commit(dict.fromkeys([*SOURCE.split(), *OTHER.split()], "a = 1\n") | BY_CONTENT)
    commit = Commit(world.repo, world.git("rev-parse", "HEAD"))
    manifests = {"package.json": json.dumps(MANIFEST).encode(), "web/package.json": b"{}"}
    layouts = (NodeLayout(), PythonLayout())
    found = [editable.sources(commit, "", each, manifests, ["python -m verify"]) for each in layouts]
    assert {*found[0], *found[1]} == set(SOURCE.split())


TEST_JS = "require('../app'); require('../lib/compare');"
HELPERS = {
    "the product starts elsewhere": (
        {"package.json": {"main": "app.js"}, "app.js": "require('./lib/db')", "lib/db.js": "a", "test/a.js": TEST_JS,
         "lib/compare.js": "require('./deep'); require('./db')", "lib/deep.js": "a"},
        "app.js lib/db.js",
    ),
    "no entry point is declared": (
        {"app.js": "a", "helpers.js": "a", "test.js": "require('./app'); require('./helpers');"}, "app.js",
    ),
    "another package has an entry point": (
        {"a/package.json": {"main": "main.js"}, "a/main.js": "a", "b/package.json": {}, "b/app.js": "a",
         "b/test.js": "require('./app')"},
        "a/main.js b/app.js",
    ),
    "the product imports it too": (
        {"app.js": "require('./helpers')", "helpers.js": "a", "test.js": "require('./app'); require('./helpers');"},
        "app.js helpers.js",
    ),
    "it is published": (
        {"package.json": {"main": "app.js", "files": ["lib"]}, "app.js": "a", "lib/compare.js": "a",
         "test/a.js": TEST_JS},
        "app.js lib/compare.js",
    ),
    "its folder is loaded whole": (
        {"package.json": {"main": "app.js"}, "app.js": "load(__dirname, 'lib')", "lib/compare.js": "a",
         "test/a.js": TEST_JS},
        "app.js lib/compare.js",
    ),
    "its entry point is built from the sources": (
        {"package.json": {"main": "dist/lib.js"}, "dist/lib.js": "a", "src/core.js": "a",
         "test/a.js": "require('../src/core')"},
        "src/core.js",
    ),
    "a framework or a platform starts it": (
        {"package.json": {"main": "local.js"}, "local.js": "a", "pages/about.js": "a", "src/users.js": "a",
         "serverless.yml": "handler: src/users.create",
         "test/a.js": "require('../pages/about'); require('../src/users')"},
        "local.js pages/about.js src/users.js",
    ),
    "another program runs only in the build": (
        {"Dockerfile": "RUN python seed.py\nCMD flask run", "seed.py": "a", "shop.py": "a", "test_a.py": "import shop"},
        "seed.py shop.py",
    ),
    "a Python service": (
        {"Procfile": "web: gunicorn app:server", "app.py": "import db", "db.py": "a", "compare.py": "a",
         "test_a.py": "import app, db\nfrom compare import same"},
        "app.py db.py",
    ),
    "a Python package": (
        {"pkg/__init__.py": "", "pkg/extra.py": "a", "pkg/fakes.py": "a", "Procfile": "web: python run.py",
         "run.py": "a", "tests/test_a.py": "from pkg import extra, fakes"},
        "pkg/__init__.py pkg/extra.py run.py",
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", HELPERS)
def test_a_file_that_only_serves_the_tests_may_not_be_edited(world, name):
    files, expected = HELPERS[name]
    world.commit(files)
    commit = Commit(world.repo, world.git("rev-parse", "HEAD"))
    layout = PythonLayout() if ".py" in expected else NodeLayout()
    assert set(editable.sources(commit, "", layout, {}, [])) == set(expected.split())
