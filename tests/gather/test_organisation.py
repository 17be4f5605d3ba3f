from codegenie.gather.probes.organisation import decisions, documents, instructions, notes, policies, skills

MIT = """MIT License

Permission is hereby granted, free of charge, to any person obtaining a copy
of this software, to deal in it.

The above copyright notice and this permission notice shall be included in all
copies or substantial portions of the Software.
"""


def skill(name, more=""):
    return f"---\nname: {name}\ndescription: Does it.\n{more}---\nThe body.\n"


def test_instruction_files_have_an_agent_a_scope_and_headings(world, gathered):
    (world.repo / "CLAUDE.md").symlink_to("AGENTS.md")
    found = gathered(
        {
            "AGENTS.md": "\ufeff# Guide #\r\n```sh\r\n# a comment\r\n```\r\n\r\nC#\r\n---\r\n",
            "web/.cursor/rules/ui/react.mdc": "---\nglobs: *.tsx, *.jsx\n---\n# React\n",
            ".github/instructions/py.instructions.md": "---\napplyTo: '**/*.{py,pyi}'\n---\n",
            "api/.clinerules": "Be brief.",
            "docs/agents.md": "# Not instructions",
        },
        instructions.PROBE,
    )
    assert found.rows("instructions", "file", "agent", "scope", "link", "globs", "headings") == [
        ("AGENTS.md", "any", ".", None, None, ["Guide", "C#"]),
        ("CLAUDE.md", "Claude Code", ".", True, None, None),
        ("api/.clinerules", "Cline", "api", None, None, None),
        (".github/instructions/py.instructions.md", "Copilot", ".", None, ["**/*.{py,pyi}"], None),
        ("web/.cursor/rules/ui/react.mdc", "Cursor", "web", None, ["*.tsx", "*.jsx"], ["React"]),
    ]
    assert "is a link to the text of `AGENTS.md`" in found.report


def test_a_malformed_skill_is_reported_and_the_rest_load(gathered):
    found = gathered(
        {
            ".codegenie/skills/bump/SKILL.md": skill("bump", "metadata:\n  tasks: a, b\nlanguages: [Python]\n"),
            ".codegenie/skills/bad/SKILL.md": "---\nname: bad\ndescription: [\n---\n",
            ".claude/skills/bump/SKILL.md": skill("bump"),
            "skills/bare/SKILL.md": "# No front matter",
            "skills/other/SKILL.md": skill("Odd--Name"),
        },
        skills.PROBE,
    )
    assert found.rows("skills", "name", "tasks", "languages", "duplicate_of") == [
        ("bump", ["a", "b"], ["python"], None),
        ("Odd--Name", None, None, None),
        ("bump", None, None, ".codegenie/skills/bump/SKILL.md"),
    ]
    assert len(found.rows("skills")[1]["problems"]) == 2
    assert found.rows("gaps", "file", "level") == [
        (".codegenie/skills/bad/SKILL.md", "unreadable"),
        ("skills/bare/SKILL.md", "unchecked"),
    ]
    assert found.rows("flags", "kind", "file") == [("duplicate-skill", ".claude/skills/bump/SKILL.md")]
    assert not any(b"The body" in data for data in found.files().values())


def test_decisions_are_read_in_each_form(gathered):
    records = {
        "0001-a.md": "# 1. Use A\n\nDate: 2020-01-02\n\n## Status\n\nSuperceded by [2. Use B](0002-b.md)\n",
        "0002-b.md": "---\nstatus: 'accepted'\ndate: 2021-03-04\n---\n# Use B\n",
        "0003-c.md": "# ADR-0003: Use C\n\n* Status: superseded by [a later one](0005-e.md)\n* Date: 2022-05-06\n",
        "0004-d.rst": "=====\nUse D\n=====\n\n:Date: 2023-07-08\n\nStatus\n------\n\nAccepted\n\nSupersedes ADR 2\n",
        "0005-e.md": "# 3 tiers\n\n**Status:** Proposed\n\nSupersedes: [4](0004-d.rst)\n",
        "2024-09-10-f.md": "# Use F\n\n```\nStatus: accepted\n```\n",
        "0000-template.md": "# Title\n\nStatus: proposed\n",
        "README.md": "# Index\n",
    }
    found = gathered({f"docs/adr/{name}": text for name, text in records.items()}, decisions.PROBE)
    assert found.rows("decisions", "number", "title", "status", "date", "superseded_by") == [
        (5, "3 tiers", "proposed", None, None),
        (4, "Use D", "accepted", "2023-07-08", None),
        (3, "Use C", "superseded", "2022-05-06", [5]),
        (2, "Use B", "accepted", "2021-03-04", [4]),
        (1, "Use A", "superseded", "2020-01-02", [2]),
        (None, "Use F", None, "2024-09-10", None),
    ]


def test_policy_files_are_listed_by_kind(gathered):
    found = gathered(
        {
            "LICENSE": MIT,
            "lib/LICENSE.md": MIT + "\nThe Commons Clause applies.",
            ".github/SECURITY.md": "",
            ".github/rulesets/main.json": "{}",
            ".github/PULL_REQUEST_TEMPLATE/bug.md": "",
            "renovate.json5": "{}",
            "src/license.py": "",
            "k8s/all.yaml": "kind: Pod\n---\napiVersion: kyverno.io/v1\nkind: ClusterPolicy\nmetadata: {name: tags}\n",
        },
        policies.PROBE,
    )
    assert found.rows("policies", "kind", "file", "spdx", "name") == [
        ("license", "LICENSE", "MIT", None),
        ("security", ".github/SECURITY.md", None, None),
        ("renovate", "renovate.json5", None, None),
        ("license", "lib/LICENSE.md", None, None),
        ("pull-request-template", ".github/PULL_REQUEST_TEMPLATE/bug.md", None, None),
        ("branch-rules", ".github/rulesets/main.json", None, None),
        ("kyverno", "k8s/all.yaml", None, "tags"),
    ]


def test_notes_have_titles_and_what_is_not_read_is_named(gathered):
    files = {"a.md": "# Releases\n## Steps\n".encode("utf-16"), "test/b.txt": "Words.", "c.pdf": "%PDF", ".gitkeep": ""}
    found = gathered({f".codegenie/notes/{name}": text for name, text in files.items()}, notes.PROBE)
    assert found.rows("notes", "title", "headings") == [("Releases", ["Releases", "Steps"]), ("b", None)]
    assert found.rows("gaps", "file") == [(".codegenie/notes/c.pdf",)]


def test_odd_files_fail_no_probe(gathered):
    texts = ["", "---", "---\n- a\n---\n#\n===", "---\nname: {a: b}\n---\n## Status", b"\xff\0\1"]
    names = ("%/AGENTS.md", "%/SKILL.md", "adr/%-a.md", "adr/%-b.rst", "%/LICENSE", ".codegenie/notes/%.adoc")
    files = {name.replace("%", str(number)): text for number, text in enumerate(texts) for name in names}
    found = gathered(files, documents.PROBE, skills.PROBE, policies.PROBE)
    assert {state.status for state in found.result.probes.values()} == {"ok"}


def test_a_decision_status_in_a_table_is_read_down_or_across(gathered):
    files = {
        "adr/1-a.md": "# A\n\n| Status | Date |\n| --- | --- |\n| Accepted | 2022-01-01 |\n",
        "adr/2-b.md": "# B\n\n| Status | Accepted |\n| --- | --- |\n| Date | 2022-01-01 |\n",
        "adr/3-c.md": "# C\n\n| Key | Value |\n| --- | --- |\n| Status | Accepted |\n| Date | 2022-01-01 |\n",
    }
    assert gathered(files, decisions.PROBE).rows("decisions", "status", "date") == [("accepted", "2022-01-01")] * 3
