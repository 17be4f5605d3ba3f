import msgspec

from codegenie.gather.probes.operations import contracts, owners, slos


def owners_from(result):
    return owners.owners_of(msgspec.convert(result.rows("owners"), list[owners.OwnerRule]))


def test_the_last_match_in_the_first_codeowners_file_wins(gathered):
    rules = "* @all\n*.js @js # why\ndocs/* d@a.test\napps/ @apps\n/apps/free\n**/logs @logs\na\\ b/ @space\n!x @no\n"
    files = {".github/CODEOWNERS": rules, "CODEOWNERS": "* @ignored", "a.js": "", "apps/free/a.js": ""}
    result = gathered(files, owners.PROBE)
    expected = {
        "src/é.js": ("@js",), "docs/a.md": ("d@a.test",), "docs/deep/a.md": ("@all",), "x/docs/a.md": ("@all",),
        "x/apps/a.js": ("@apps",), "apps/free/a.js": (), "logs/a": ("@logs",), "a b/c": ("@space",), "apps": ("@all",),
    }  # fmt: skip
    assert dict(zip(expected, map(owners_from(result), expected), strict=True)) == expected
    assert result.entry("owners")["summary"] == {"owned": 3, "unowned": 1, "files_by_owner": {"@all": 2, "@js": 1}}
    assert result.rows("gaps", "file") == [(".github/CODEOWNERS",)]


def test_each_gitlab_section_adds_its_owners(gathered):
    rules = "* @all\n^[Docs][2] @writers\n*.md\n!/old/\n[docs]\nguide/a.md @guide\n"
    of = owners_from(gathered({".gitlab/CODEOWNERS": rules}, owners.PROBE))
    assert [of("a.md"), of("x/guide/a.md"), of("old/a.md")] == [("@all", "@writers"), ("@all", "@guide"), ("@all",)]


def test_a_pattern_that_would_backtrack_is_matched_at_once(gathered):
    rules = "".join(f"/team{n}/ @t{n}\n" for n in range(600)) + "*a" * 40 + "*b @slow\n"
    result = gathered({"CODEOWNERS": rules, "a" * 200: "", "team599/a": ""}, owners.PROBE)
    assert result.entry("owners")["summary"]["files_by_owner"] == {"@t599": 1}


def test_contracts_are_found_by_content_with_their_operations(gathered):
    files = {
        "a.yaml": "openapi: 3.1.0\ninfo: {title: A}\npaths:\n  /a:\n    parameters: []\n    get: {}\n",
        "b.json": {"swagger": "2.0", "info": {"title": "B"}, "paths": {"/b": {"post": {}}}},
        "c.yml": "asyncapi: 3.0.0\ninfo: {title: C}\nchannels: {c: {address: made}}\n"
        "operations:\n  tell: {action: send, channel: {$ref: '#/channels/c'}}\n",
        "d.proto": 'package p;\n// service No {\nservice S {\n  rpc Get(stream A) returns (B) { option (x) = "}"; }\n}',
        "e.graphql": 'schema { query: Root }\n"""type Query { no: Int }"""\ntype Root {\n'
        "  user(id: ID = 1): User @cost(by: 2)\n}\ntype User { name: String }\nextend type Root { type: Int }",
        "client.graphql": "query type { user { type } }",
        "package.json": {"info": {"a": 1}, "dependencies": {"swagger": "1.0.0"}},
    }
    rows = gathered(files, contracts.PROBE).rows("contracts", "file", "operations")
    assert [(file, each["action"], each["name"], each["line"]) for file, found in rows for each in found] == [
        ("a.yaml", "GET", "/a", 6),
        ("b.json", "POST", "/b", 8),
        ("c.yml", "send", "made", 5),
        ("d.proto", "rpc", "Get", 4),
        ("e.graphql", "query", "user", 4),
        ("e.graphql", "query", "type", 7),
    ]


def test_objectives_of_each_openslo_version_have_one_shape(gathered):
    specs = {
        "openslo/v1alpha": "timeWindows: [{unit: Day, count: 28, isRolling: true}], objectives: [{target: 0.99}]",
        "openslo/v1": "timeWindow: [{duration: 1M, calendar: {}}], objectives: [{targetPercent: 99.9}]",
        "openslo.com/v2alpha": "objectives: [{target: 99}]",
    }
    text = "---\n".join(f"apiVersion: {v}\nkind: SLO\nspec: {{service: web, {spec}}}\n" for v, spec in specs.items())
    result = gathered({"slo.yaml": text}, slos.PROBE)
    assert result.rows("slos", "service", "target", "window", "rolling") == [
        ("web", 0.99, "28 Day", True),
        ("web", 0.999, "1M", False),
        ("web", None, None, None),
    ]
    assert "line 11 has no valid target" in result.report
