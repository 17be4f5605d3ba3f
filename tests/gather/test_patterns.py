import ast_grep_py

from codegenie import config
from codegenie.gather.probes.scans import patterns

JAVASCRIPT = r"""const { exec } = require("node:child_process");
eval(code); // js-eval
new Function("a", `return ${body}`); // js-eval
eval("1"); new Function(name, "return 1"); page.eval(code);
exec(`git ${ref}`); // js-shell-from-string
cp.execSync("git " + ref + " -q"); // js-shell-from-string
exec("git " + "log"); exec(`ls`); pattern.exec(`a${b}`);
connect({ rejectUnauthorized: false }); // js-tls-verification-off
process.env.NODE_TLS_REJECT_UNAUTHORIZED = "0"; // js-tls-verification-off
connect({ rejectUnauthorized: true });
db.query(`SELECT a FROM b WHERE c = ${c}`); // js-sql-from-string
db.query("delete from b where c = " + c); // js-sql-from-string
db.query("SELECT a FROM b " + "WHERE c = ?", [c]); db.query(sql`SELECT a FROM ${b}`);
crypto.createHash("md5"); // js-weak-hash
crypto.createHash("sha256");
jwt.verify(text, "", { algorithms: ["HS256", "none"] }); // js-jwt-verification-off
jwt.verify(text, key, { algorithms: ["HS256"] });
eval(code); // ast-grep-ignore
// ast-grep-ignore: other, js-eval
eval(code);
// ast-grep-ignore: other
eval(code); // js-eval
"""
PYTHON = """eval(text)  # py-eval
eval("1", scope); model.eval(); ast.literal_eval(text)
os.system("rm " + name)  # py-shell-from-string
subprocess.run(f"rm {name}", shell=True)  # py-shell-from-string
subprocess.run("ls", shell=True); subprocess.run(f"{program}")
requests.get(url, verify=False)  # py-tls-verification-off
ssl._create_unverified_context()  # py-tls-verification-off
save(verify=False)
yaml.load(text)  # py-unsafe-yaml
yaml.load(text, Loader=yaml.Loader)  # py-unsafe-yaml
yaml.load(text, Loader=yaml.SafeLoader); yaml.safe_load(text)
pickle.loads(data)  # py-pickle-load
db.execute(f"SELECT a FROM b WHERE c = {c}")  # py-sql-from-string
db.execute("UPDATE a SET b = %s" % b)  # py-sql-from-string
db.execute("UPDATE a SET b = %s", (b,))
hashlib.md5(data)  # py-weak-hash
hashlib.md5(data, usedforsecurity=False)
jwt.decode(text, options={"verify_signature": False})  # py-jwt-verification-off
jwt.decode(text, key)
app.run(debug=True)  # py-debug-server
asyncio.run(main(), debug=True)
"""


def rule(name, body, language="js", more=""):
    return f"---\nid: {name}\nlanguage: {language}\nrule: {body}\n{more}"


def test_built_in_rules_match_the_marked_lines_and_no_others(gathered):
    files = {"a.js": JAVASCRIPT, "a.ts": JAVASCRIPT, "a.tsx": JAVASCRIPT, "a.py": PYTHON}
    expected = {
        (file, number, line.split()[-1])
        for file, text in files.items()
        for number, line in enumerate(text.splitlines(), 1)
        if "; // js-" in line or "# py-" in line
    }
    found = gathered(files, patterns.PROBE)
    assert set(found.rows("patterns", "file", "line", "rule")) == expected
    assert len({name for _, _, name in expected}) == found.entry("patterns")["summary"]["rules"]


def test_only_errors_and_warnings_in_source_files_are_flagged(gathered):
    found = gathered({"a.py": "eval(a)\nhashlib.md5(a)\n", "tests/a.py": "eval(a)\n"}, patterns.PROBE)
    assert found.rows("flags", "file", "line", "severity") == [("a.py", 1, "medium")]
    assert len(found.rows("patterns")) == 3


def test_own_rules_run_beside_those_that_are_wrong(gathered):
    rules = [
        rule("bad-kind", "{kind: nothing}"),
        rule("bad-language", "{pattern: a}", "cobol"),
        rule("log", "{matches: call}", more="utils: {call: {pattern: console.$M($$$)}}\nseverity: error\n"),
        "constraints: {M: {regex: ^log$}}\nfiles: ['src/**/*.{js,mjs}']\nignores: [src/cli.js]\n",
        rule("either", "{any: [{pattern: absent()}, {kind: debugger_statement}]}"),
        rule("last", "{kind: number, nthChild: {position: 1, reverse: true}}"),
        rule("quiet", "{pattern: console}", more="severity: off\n"),
    ]
    code = "console.log(a)\nconsole.warn(1, a)\nf(a, 2)\n"
    files = {"src/a.js": code, "src/cli.js": "console.log(a)", "b.js": "debugger", "a.go": "package a\nvar b = 1"}
    (config.home() / "rules").mkdir(parents=True)
    (config.home() / "rules/go.yml").write_text(rule("go", "{kind: int_literal}", "Go"))
    found = gathered({".codegenie/rules/a.yaml": "".join(rules), **files}, patterns.PROBE)
    assert found.rows("patterns", "rule", "file", "line", "severity") == [
        ("log", "src/a.js", 1, "error"),
        ("go", "a.go", 2, "hint"),
        ("either", "b.js", 1, "hint"),
        ("last", "src/a.js", 3, "hint"),
    ]
    [(kind,), (language,)] = found.rows("gaps", "reason")
    assert ("line 2" in kind, "`nothing` is invalid" in kind, "cobol" in language) == (True, True, True)
    assert found.result.exit_code == 2


def test_a_panic_is_a_gap_and_a_file_without_the_words_is_not_parsed(gathered, monkeypatch):
    real = ast_grep_py.SgRoot

    def panicking(text, language):
        if text:
            raise BaseException("panicked")
        return real(text, language)

    monkeypatch.setattr(ast_grep_py, "SgRoot", panicking)
    files = {".codegenie/rules/a.yml": rule("alert", "{pattern: alert($A)}"), "a.js": "alert(1)", "b.js": "other(1)"}
    assert gathered(files, patterns.PROBE).rows("gaps", "file", "reason") == [("a.js", "ast-grep says: panicked")]
