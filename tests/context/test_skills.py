from codegenie import config
from codegenie.context import skills
from tests.support.world import run


def skill(name, body="Do it.", fields=""):
    return f"---\nname: {name}\ndescription: About {name}.\n{fields}---\n{body}\n"


def put(folder, files):
    for name, text in files.items():
        (folder / name).mkdir(parents=True)
        (folder / name / "SKILL.md").write_text(text)


def test_the_nearest_skill_wins_and_a_malformed_one_stops_no_other(context, world, tmp_path):
    token = "gh" + "p_" + "a1" * 18
    put(
        config.home() / "skills",
        {"bump": skill("bump"), "mine": skill("mine", f"Use {token}."), "bad": "---\nname: [\n---"},
    )
    put(tmp_path / "org", {"mine": skill("mine"), "slim": skill("slim", fields="metadata:\n  tasks: distroless\n")})
    put(tmp_path / "elsewhere", {"linked": skill("linked", fields="languages: [python]\n")})
    (tmp_path / "org/linked").symlink_to(tmp_path / "elsewhere/linked")
    (config.home() / "config.toml").write_text(f'[skills]\norganisation = "{tmp_path}/org"')
    facts = context({".codegenie/skills/bump/SKILL.md": skill("bump", "Ours."), "tests/a/SKILL.md": skill("a")})
    found = skills.index(facts)
    assert [(each.name, each.origin) for each in found.skills] == [
        ("bump", "repository"),
        ("linked", "organisation"),
        ("mine", "user"),
        ("slim", "organisation"),
    ]
    assert [(each.place, each.shadowed_by) for each in found.shadowed] == [
        ("user: bump/SKILL.md", "repository: .codegenie/skills/bump/SKILL.md"),
        ("organisation: mine/SKILL.md", "user: mine/SKILL.md"),
    ]
    assert [each.name for each in found.applying("migration-chainguard-distroless", ["TypeScript"])] == [
        "bump",
        "mine",
        "slim",
    ]
    assert [each.name for each in found.applying("vuln-remediation", ["Python"])] == ["bump", "linked", "mine"]
    assert [skills.body(facts, skills.find(facts, name)) for name in ("bump", "mine")] == ["Ours.", "Use REDACTED."]
    listed = run("skills", "list", "--repo", world.repo)
    assert listed.code == 2 and "slim (organisation)" in listed.out and "bad/SKILL.md did not load" in listed.err
    assert run("skills", "show", "bump", "--repo", world.repo).out == "Ours.\n"


def test_a_skill_may_be_called_test_and_one_that_links_outside_is_reported(context, world, tmp_path):
    put(world.repo, {folder: skill(folder.rpartition("/")[2]) for folder in (".claude/skills/test", "tests/fixture")})
    put(tmp_path, {"away": skill("away")})
    (world.repo / ".claude/skills/away").symlink_to(tmp_path / "away")
    world.commit({"a.js": ""})
    found = skills.index(context({}))
    assert [each.name for each in found.skills] == ["test"]
    assert [each.file for each in found.problems] == [".claude/skills/away"]
