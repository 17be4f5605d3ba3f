import pytest

from codegenie.gather.probes.code import definitions, dynamic, environment, generated, imports, package_graph
from codegenie.gather.probes.runtime import signals, subprocesses


def resolved(done, file):
    """Each specifier's file, or else its package, or else what it is."""
    rows = (row for row in done.rows("imports") if row["file"] == file)
    return [(row["specifier"], row.get("target") or row.get("package") or row["to"]) for row in rows]


def importing(expected):
    return "".join(f"import '{specifier}'\n" for specifier in expected)


def test_every_form_of_javascript_import_is_read_and_text_is_not(gathered):
    code = """import a from 'one'
import type { B } from "two"
export * from 'three'
import c = require('four')
const d = await import(`five`), e = require.resolve('six')
type F = typeof import('seven')
import {
  g,
} from 'eight'
// import h from 'comment'
const i = "require('string')", j = other.require('method'), k = require(name)
"""
    assert gathered({"a.ts": code}, imports.PROBE).rows("imports", "line", "specifier", "kind") == [
        (1, "one", "static"),
        (2, "two", "type"),
        (3, "three", "static"),
        (4, "four", "require"),
        (5, "five", "dynamic"),
        (5, "six", "resolve"),
        (6, "seven", "type"),
        (7, "eight", "static"),
    ]


def test_relative_imports_resolve_as_node_and_typescript_do(gathered, world):
    expected = {
        "./b.js": "src/b.ts",
        "./c": "src/c/index.tsx",
        "./d": "src/d.d.ts",
        "../e.json": "e.json",
        "./f.svg?raw": "src/f.svg",
        "./g": "src/g/lib/main.js",
        "./link": "src/b.ts",
        "./missing": "unresolved",
        "../../outside": "unresolved",
        "node:fs": "builtin",
        "fs/promises": "builtin",
        "@scope/name/deep": "@scope/name",
        "old": "real",
        "virtual:thing": "unresolved",
    }
    world.write(
        dict.fromkeys(["src/b.ts", "src/c/index.tsx", "src/d.d.ts", "e.json", "src/f.svg", "src/g/lib/main.js"], "")
    )
    (world.repo / "src/link.ts").symlink_to("b.ts")
    files = {"src/a.ts": importing(expected), "src/g/package.json": {"main": "lib/main"}}
    done = gathered(files | {"package.json": {"dependencies": {"old": "npm:real@1"}}}, imports.PROBE)
    assert dict(resolved(done, "src/a.ts")) == expected


def test_tsconfig_paths_follow_extends_and_references(gathered):
    files = {
        "base.json": "{ // comment\n"
        '"compilerOptions": {"paths": {"@/*": ["none/*", "./app/src/*"], "@/x/*": ["./x/*"],},},}',
        "app/tsconfig.json": {"files": [], "references": [{"path": "./node.json"}, {"path": "./web.json"}]},
        "app/web.json": {"extends": "../base", "include": ["src"]},
        "app/node.json": {"extends": "./node.json", "compilerOptions": {"baseUrl": "src"}, "include": ["*.config.ts"]},
        "app/src/a.ts": importing(["@/b", "@/x/c", "b"]),
        "app/my.config.ts": importing(["@/b", "b"]),
        "app/src/b.ts": "",
        "x/c.ts": "",
    }
    done = gathered(files, imports.PROBE)
    assert resolved(done, "app/src/a.ts") == [("@/b", "app/src/b.ts"), ("@/x/c", "x/c.ts"), ("b", "b")]
    assert resolved(done, "app/my.config.ts") == [("@/b", "unresolved"), ("b", "app/src/b.ts")]


def test_workspaces_resolve_through_exports_and_make_the_package_graph(gathered):
    exports = {".": {"require": "./a.cjs", "import": "./a.mjs"}, "./parts/*": "./src/*.js", "./parts/hidden": None}
    needs = {"lib": "workspace:*", "built": "^1.0.0", "namesake": "^9.0.0", "unused": "1"}
    files = {
        "package.json": {"workspaces": ["packages/*"]},
        "packages/lib/package.json": {"name": "lib", "exports": exports},
        "packages/built/package.json": {"name": "built", "version": "1.2.0", "main": "dist/index.js"},
        "packages/namesake/package.json": {"name": "namesake", "version": "1.0.0"},
        "packages/app/package.json": {"name": "app", "dependencies": needs, "imports": {"#own/*": "./*.js"}},
        "packages/app/a.js": importing(
            ["lib", "lib/parts/b", "lib/parts/hidden", "built", "namesake", "#own/a", "stray"]
        )
        + "require('lib')",
        **dict.fromkeys([f"packages/lib/{name}" for name in ("a.cjs", "a.mjs", "src/b.js", "src/hidden.js")], ""),
        **dict.fromkeys(["packages/built/src/index.ts", "packages/namesake/index.js"], ""),
    }
    done = gathered(files, package_graph.PROBE)
    assert done.rows("imports", "target", "workspace", "built_from") == [
        ("packages/lib/a.mjs", "packages/lib", None),
        ("packages/lib/src/b.js", "packages/lib", None),
        (None, "packages/lib", None),
        (None, "packages/built", "packages/built/src/index.ts"),
        (None, None, None),
        ("packages/app/a.js", None, None),
        (None, None, None),
        ("packages/lib/a.cjs", "packages/lib", None),
    ]
    assert done.rows("package_graph", "package", "declared", "imports", "workspace") == [
        ("lib", "prod", 4, "packages/lib"),
        ("built", "prod", 1, "packages/built"),
        ("namesake", "prod", 1, None),
        ("stray", None, 1, None),
        ("unused", "prod", 0, None),
    ]


def test_an_import_from_the_sites_root_leads_to_the_public_folder(gathered):
    files = {
        "package.json": {},
        "src/a.js": "import '/logo.svg'\nimport '/src/b'",
        "src/b.js": "",
        "public/logo.svg": "",
    }
    done = gathered(files, imports.PROBE)
    assert resolved(done, "src/a.js") == [("/logo.svg", "public/logo.svg"), ("/src/b", "src/b.js")]


def test_a_components_script_is_read_at_its_own_lines(gathered):
    files = {
        "A.vue": "<template>import 'no'</template>\n<script setup lang=\"ts\">\nimport B from './B.vue'\n</script>",
        "B.vue": "",
    }
    assert gathered(files, imports.PROBE).rows("imports", "line", "target") == [(3, "B.vue")]


def test_python_imports_resolve_in_a_src_layout(gathered):
    code = """from __future__ import annotations
import json, yaml.parser as p
from . import sibling, NAME
from ..top import *
from app.space import leaf
from google.cloud import storage
import app.missing, redis
if typing.TYPE_CHECKING:
    from ....out import x
importlib.import_module("app.top")
"""
    names = ["__init__", "top", "json", "sub/__init__", "sub/sibling", "space/leaf"]
    files = dict.fromkeys([f"src/app/{name}.py" for name in names], "") | {
        "pyproject.toml": '[project]\nname = "app"\ndependencies = ["PyYAML>=6", "google-cloud-storage"]',
        "src/app/sub/a.py": code,
        "redis/redis.conf": "",
        "tests/test_a.py": "from app import top\nimport helper",
        "tests/helper.py": "",
    }
    done = gathered(files, imports.PROBE)
    assert resolved(done, "src/app/sub/a.py") == [
        ("__future__", "builtin"),
        ("json", "builtin"),
        ("yaml.parser", "pyyaml"),
        (".", "src/app/sub/sibling.py"),
        (".", "src/app/sub/__init__.py"),
        ("..top", "src/app/top.py"),
        ("app.space", "src/app/space/leaf.py"),
        ("google.cloud", "google-cloud-storage"),
        ("app.missing", "unresolved"),
        ("redis", "redis"),
        ("....out", "unresolved"),
        ("app.top", "src/app/top.py"),
    ]
    assert resolved(done, "tests/test_a.py") == [("app", "src/app/top.py"), ("helper", "tests/helper.py")]
    assert [(row["specifier"], row["kind"]) for row in done.rows("imports") if row["kind"] != "static"] == [
        ("....out", "type"),
        ("app.top", "dynamic"),
    ]


def test_a_source_file_too_large_to_parse_makes_the_graph_stale(gathered):
    done = gathered({"big.js": "import 'a'\n" + "// x\n" * 500_000}, imports.PROBE)
    assert done.entry("imports")["freshness"] == {
        "kind": "Stale",
        "reason": {"kind": "CoverageGap", "count": 1, "files": ["big.js"]},
    }
    assert done.result.exit_code == 1


@pytest.mark.parametrize(
    ("name", "code", "expected"),
    [
        (
            "a.ts",
            "export class A { b() {} c = () => 1; d = 2 }\ninterface E {}\n"
            "const f = () => { function inner() {} }, g = 1\n"
            "export { f }\nexport default function () {}\ndeclare enum H {}\nexport type I = 1\nexport const { j } = k",
            "class:A! method:A.b method:A.c interface:E function:f! variable:g "
            "function:default! enum:H type:I! variable:j!",
        ),
        (
            "a.js",
            "const x = require('x')\nfunction A() {}\nA.prototype.b = function () {}\nexports.c = () => 1\n"
            "const d = 1\nmodule.exports = { A, e() {}, f: d, ...x }",
            "function:A! method:A.b function:c! variable:d! function:e!",
        ),
        (
            "a.py",
            "@d\nclass A:\n    x = 1\n    async def b(self):\n        def inner(): ...\ntry:\n    def _c(): ...\n"
            "except E:\n    d, e = 1, 2\nif __name__ == '__main__':\n    f = 1\n",
            "class:A! method:A.b function:_c variable:d! variable:e!",
        ),
    ],
)
def test_definitions_have_their_kind_and_say_whether_they_are_exported(gathered, name, code, expected):
    rows = gathered({name: code}, definitions.PROBE).rows("definitions")
    assert " ".join(f"{row['kind']}:{row['name']}{'!' if row.get('exported') else ''}" for row in rows) == expected


def test_a_syntax_error_is_noted_and_the_rest_is_read(gathered):
    done = gathered({"a.js": "function a() {}\nlet = = 1\nfunction b() {}\n"}, definitions.PROBE)
    assert {("a",), ("b",)} <= set(done.rows("definitions", "name"))
    assert "line 2" in done.rows("gaps")[0]["reason"] and done.result.exit_code == 0


def test_environment_reads(gathered):
    files = {
        "a.js": "process.env.A; process.env['B']\nconst { C, D: d = 1 } = process.env\n"
        "process.env.W = 1; import.meta.env.E\n"
        "process.env[name] // process.env.NO",
        "a.py": "import os\nos.environ['F']; os.getenv('G'); os.environ.get('H', 1)\nos.environ['W'] = '1'\n"
        "'I' in os.environ\ndef app(environ): environ['PATH_INFO']",
        "b.py": "from os import environ\nenviron['J']",
    }
    rows = gathered(files, environment.PROBE).rows("environment", "name")
    assert sorted(name or "?" for (name,) in rows) == list("?ABCDEFGHIJ")


def test_what_is_decided_at_run_time(gathered):
    files = {
        "a.js": "require('a'); require(`./${b}`)\nimport(c)\neval(d); redis.eval(e)\nnew Function(f)\n"
        "Reflect.get(g, h)",
        "a.py": "import_module(a); import_module('b')\nexec(c); model.eval()\ngetattr(d, e); getattr(d, 'f')",
    }
    assert gathered(files, dynamic.PROBE).rows("dynamic", "line", "through") == [
        *enumerate(["require", "import", "eval", "Function", "Reflect.get"], 1),
        *enumerate(["import_module", "exec", "getattr"], 1),
    ]


def test_programs_that_the_code_starts(gathered):
    files = {
        "a.js": "import cp, { spawn as run, exec } from 'node:child_process'\ncp.execSync(`git log ${a}`)\n"
        "run('ls', [])\n"
        "/a/.exec(b)\nconst later = promisify(exec)\nlater(c)\ncp.spawn('npm', [], { shell: true })",
        "b.js": "db.exec('select 1')",
        "c.py": "import os, subprocess as sp\nfrom subprocess import run\nsp.call(['sh', '-c', a])\n"
        "run(['ls'], shell=False)\n"
        "os.system('rm x')\napp.run()",
    }
    assert gathered(files, subprocesses.PROBE).rows("subprocesses", "line", "through", "program", "shell") == [
        (2, "child_process.execSync", "git", True),
        (3, "child_process.spawn", "ls", False),
        (6, "child_process.exec", None, True),
        (7, "child_process.spawn", "npm", True),
        (3, "subprocess.call", "sh", True),
        (4, "subprocess.run", "ls", False),
        (5, "os.system", "rm", True),
    ]


def test_signal_handlers(gathered):
    files = {
        "a.js": "process.on('SIGTERM', f)\nfor (const s of ['SIGINT', 'SIGHUP']) process.once(s, f)\n"
        "child.on('SIGQUIT', f)",
        "a.py": "signal.signal(signal.SIGUSR1, f)",
    }
    assert gathered(files, signals.PROBE).rows("signals", "signal") == [
        ("SIGTERM",),
        ("SIGINT",),
        ("SIGHUP",),
        ("SIGUSR1",),
    ]


def test_generated_files_are_known_by_their_evidence(gathered):
    files = {
        "a.go": "package a\n// Code generated by a tool. DO NOT EDIT.\n",
        "b.js": "a=1;" * 1000,
        "api/c.ts": "",
        "api/mine.ts": "// Returns the generated id.\n",
        "d_pb2.py": "",
        ".gitattributes": "api/** linguist-generated=true\napi/mine.ts -linguist-generated\n",
    }
    assert gathered(files, generated.PROBE).rows("generated", "file", "evidence", "line") == [
        ("a.go", "header", 2),
        ("b.js", "minified", None),
        ("api/c.ts", "gitattributes", None),
        ("d_pb2.py", "name", None),
    ]


def test_environment_reads_through_settings_libraries_and_casts(gathered):
    files = {
        "a.ts": "const { A } = process.env as Env; (process.env as any).B",
        "a.py": "class S(BaseSettings):\n    model_config = SettingsConfigDict(env_prefix='app_')\n    port: int = 1\n"
        "    url: str = Field(alias='C')\n    _own: int\n    kind: ClassVar[int] = 1\n    def f(self): pass\n",
        "b.py": "import environ\nenv = environ.Env()\nenv('D'); env.db('E'); app.config.get('NO')",
        "c.py": "from decouple import config\nconfig('F', default=1); config.get('NO')",
        "d.py": "config('NO')",
    }
    rows = gathered(files, environment.PROBE).rows("environment", "name")
    assert sorted(name for (name,) in rows) == ["A", "APP_PORT", *"BCDEF"]


def test_a_declared_package_is_not_called_undeclared(gathered):
    files = {
        "package.json": '{"workspaces": ["lib"], "devDependencies": {"@types/a__b": "1", "lib": "*"}}',
        "lib/package.json": '{"name": "lib"}',
        "a.ts": "import '@a/b'; import 'stray'",
        "requirements.txt": "django-cors-headers\ndjango-filter\n",
        "a.py": "import corsheaders, django_filters",
    }
    done = gathered(files, package_graph.PROBE)
    assert "matched to nothing in a manifest: `stray`." in done.report
    assert ("lib", "lib") in done.rows("package_graph", "package", "workspace")
