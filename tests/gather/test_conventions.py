import json
from datetime import UTC, datetime, timedelta

from codegenie import config
from codegenie.gather.probes.organisation import conventions, exceptions

CONVENTIONS, EXCEPTIONS = ".codegenie/conventions.yaml", ".codegenie/exceptions.yaml"


def written(**entries):
    return "conventions:\n" + "".join(f"- {json.dumps({'id': name, **entry})}\n" for name, entry in entries.items())


def results(found):
    return {
        row["id"]: (row["result"], *((each["file"], each.get("line")) for each in row.get("breaches", ())))
        for row in found.rows("conventions")
    }


def test_each_kind_passes_fails_or_does_not_apply(gathered):
    rules = written(
        readme={"kind": "must-exist", "files": "/README*"},
        changelog={"kind": "must-exist", "files": ["CHANGELOG.md"]},
        go={"kind": "must-exist", "files": "go.sum", "when": "go.mod"},
        env={"kind": "must-not-exist", "files": ".env"},
        header={"kind": "must-contain", "files": "./src/*.{js,ts}", "pattern": "^// Ours$"},
        log={"kind": "must-not-contain", "files": ["*", "!scripts/"], "pattern": "console.log"},
        ruby={"kind": "must-not-contain", "files": "*.rb", "pattern": "puts"},
        request={"kind": "must-not-depend", "package": "request"},
        yaml={"kind": "must-depend", "package": "Ruamel_YAML"},
        vitest={"kind": "must-depend", "package": "vitest", "files": "package.json"},
    )
    logs = "// Ours\r\nconsole.log(1)\r\n"
    files = {"README.md": "", "a/.env": "", "src/a.js": logs, "scripts/a.js": logs, "src/b.ts": ""}
    files |= {"package.json": {"dependencies": {"old": "npm:request@2"}}, "requirements.txt": "ruamel.yaml==1\n"}
    found = gathered({CONVENTIONS: rules, **files}, conventions.PROBE)
    assert results(found) == {
        "readme": ("pass",),
        "changelog": ("fail",),
        "go": ("not-applicable",),
        "env": ("fail", ("a/.env", None)),
        "header": ("fail", ("src/b.ts", None)),
        "log": ("fail", ("src/a.js", 2)),
        "ruby": ("not-applicable",),
        "request": ("fail", ("package.json", 3)),
        "yaml": ("pass",),
        "vitest": ("fail", ("package.json", None)),
    }
    assert (len(found.rows("flags")), found.result.exit_code) == (6, 1)


def test_a_file_that_cannot_be_read_does_not_pass(world, gathered):
    (world.repo / "broken.js").symlink_to("nowhere")
    (world.repo / "linked.ts").symlink_to("real.txt")
    rules = written(
        js={"kind": "must-not-contain", "files": "*.js", "pattern": "x"},
        ts={"kind": "must-not-contain", "files": "*.ts", "pattern": "x"},
        md={"kind": "must-not-contain", "files": "*.md", "pattern": "x"},
        left={"kind": "must-not-depend", "package": "left-pad"},
    )
    found = gathered({CONVENTIONS: rules, "real.txt": "x", "a.md": "", "package.json": "{"}, conventions.PROBE)
    assert found.rows("conventions", "id", "result", "unread") == [
        ("js", "fail", ["broken.js"]),
        ("ts", "fail", None),
        ("left", "fail", ["package.json"]),
        ("md", "pass", None),
    ]


def test_an_absent_submodule_does_not_pass_unless_the_globs_leave_it_out(world, gathered):
    world.commit({"src/a.js": ""})
    world.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},lib")
    (world.repo / "lib").mkdir()
    globs = {"all": ["*.js"], "src": ["src/*.js"], "rest": ["*.js", "!lib/"]}
    rules = written(
        **{name: {"kind": "must-not-contain", "files": each, "pattern": "x"} for name, each in globs.items()}
    )
    found = gathered({CONVENTIONS: rules}, conventions.PROBE)
    assert results(found) == {"all": ("fail",), "src": ("pass",), "rest": ("pass",)}


def test_the_users_conventions_apply_and_a_change_to_them_is_seen(gathered):
    own = config.home() / "conventions/ours.yml"
    own.parent.mkdir(parents=True)
    for pattern, line in (("one", 1), ("three", 2)):
        own.write_text(written(word={"kind": "must-not-contain", "files": "*.py", "pattern": pattern}))
        found = gathered({"a.py": "one\nthree\n", ".codegenie/conventions/bad.yaml": "["}, conventions.PROBE)
        assert results(found) == {"word": ("fail", ("a.py", line))}
    assert found.rows("conventions", "file") == [("$CODEGENIE_HOME/conventions/ours.yml",)]
    assert found.result.exit_code == 2


def test_a_pattern_may_be_a_secret_and_is_not_written_out(gathered):
    value = "k9Qz" + "7xLm2Vb4"
    entry = {"kind": "must-not-contain", "files": "*.ini", "pattern": f"password={value}", "description": value}
    found = gathered({CONVENTIONS: written(old=entry), "a.ini": f"password={value}\n"}, conventions.PROBE)
    assert results(found) == {"old": ("fail", ("a.ini", 1))}
    assert not any(value.encode() in data for data in found.files().values())


def test_a_wrong_file_is_named_with_the_cause(gathered):
    wrong = {
        "has version 2": "version: 2\nconventions: []",
        "unknown key `rules`": "rules: []",
        "under `conventions:`": "- id: a",
        "unknown field `file`": "conventions: [{id: a, kind: must-exist, file: b}]",
        "needs a `pattern`": "conventions: [{id: a, kind: must-contain, files: b}]",
        "not valid RE2": "conventions: [{id: a, kind: must-contain, files: b, pattern: '(?=a)'}]",
        "every glob starts": "conventions: [{id: a, kind: must-exist, files: '!b'}]",
        "both have the id": "conventions: [&a {id: a, kind: must-exist, files: b}, *a]",
    }
    files = {f".codegenie/conventions/{number}.yaml": text for number, text in enumerate(wrong.values())}
    files[EXCEPTIONS] = "exceptions: [{id: a, tasks: b, reason: c, expires: 01/02/2030}]"
    found = gathered(files, conventions.PROBE, exceptions.PROBE)
    reasons = dict(found.rows("gaps", "file", "reason"))
    for file, cause in zip(files, [*wrong, "YYYY-MM-DD"], strict=True):
        assert cause in reasons[file]
    assert found.result.exit_code == 2


def test_exceptions_and_ignores_lapse_at_the_start_of_their_day(gathered):
    today = datetime.now(UTC).date()
    listed = f"""version: 1
exceptions:
  - {{id: later, tasks: distroless, paths: [api/], reason: Needs a shell, owner: ops, expires: {today + timedelta(2)}}}
  - {{id: today, tasks: [vuln-remediation], packages: lodash, reason: Frozen, expires: {today}}}
  - {{id: always, tasks: [a], reason: Never, expires: null}}
"""
    settings = '\n[[ignore]]\nid = "GHSA-1"\nreason = "Unused"\nexpires = 2020-01-01\n'
    found = gathered({EXCEPTIONS: listed, ".codegenie/config.toml": settings}, exceptions.PROBE)
    assert found.rows("exceptions", "id", "state", "line", "tasks") == [
        ("today", "expired", 4, ["vuln-remediation"]),
        ("GHSA-1", "expired", 2, None),
        ("later", "active", 3, ["distroless"]),
        ("always", "no-expiry", 5, ["a"]),
    ]
    assert found.rows("flags", "kind") == [("expired-exception",), ("expired-ignore",)]
