import json

from codegenie.ecosystems.files import Commit
from codegenie.tasks.vuln.repair import editable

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
    found = [editable.sources(commit, "", python, manifests, ["python -m verify"]) for python in (False, True)]
    assert {*found[0], *found[1]} == set(SOURCE.split())
