import json
import os

from codegenie.mcp.tools import TOOLS
from tests.support.samples import SAMPLES
from tests.support.world import CODEGENIE, run

TOKEN = "gh" + "p_" + "a1" * 18
FILES = SAMPLES["yarn-4"] | {
    "src/a.js": "import 'top'\nexport function pay() {}",
    "test/a.test.js": "import { pay } from '../src/a.js'\nit('pays', pay)",
    ".codegenie/notes/keys.md": f"# Keys\n\nWe rotate {TOKEN} monthly.",
    ".codegenie/skills/bump/SKILL.md": f"---\nname: bump\ndescription: Upgrades.\n---\nLog in with {TOKEN}.",
}


def test_the_sdks_client_gets_current_redacted_answers_and_nothing_from_outside(world, tmp_path):
    # Imported here, since the SDK would add a second to each collection, and make each later fork slower.
    import anyio
    from mcp import Client, StdioServerParameters

    (tmp_path / "outside.js").write_text("export function outsider() {}")
    (world.repo / "link.js").symlink_to(tmp_path / "outside.js")
    world.commit(FILES)
    used, said = set(), []

    async def talk(client):
        async def call(tool, fails=False, **arguments):
            result = await client.call_tool(tool, arguments)
            used.add(tool)
            said.append(text := result.content[0].text)
            assert result.is_error == fails, text
            return json.loads(text) if text.startswith("{") else text

        async def first(tool, field="file", **arguments):
            return (await call(tool, **arguments))["results"][0][field]

        offered = (await client.list_tools()).tools
        assert all(tool.annotations.read_only_hint and tool.description for tool in offered)
        assert await first("importers", target="top") == "src/a.js"
        assert await first("consumers", "path", target="leaf") == ["app", "top@1.10.0", "leaf@1.0.0"]
        assert await first("tests", target="src/a.js") == "test/a.test.js"
        assert await first("docs", words="rotation") == ".codegenie/notes/keys.md"
        assert (await call("skills"))["skills"][0]["name"] == "bump"
        assert await call("skill", name="bump") == "Log in with REDACTED."

        assert "holds no npm advisories" in await call("scan", fails=True)
        world.advise("A", "top", "2.0.0")
        run("advisories", "import", world.advisories)
        assert (await call("scan"))["findings"][0]["imported_at"] == [{"file": "src/a.js", "line": 1}]

        assert await first("consumers", "path", target="A") == ["app", "top@1.10.0"]
        assert "no advisory CVE-2024-1" in await call("consumers", fails=True, target="CVE-2024-1")
        assert (await call("consumers", target="absent"))["complete"] is False

        assert "export function pay" in await call("bundle", seeds=["src/a.js"])
        assert "tokens" in await call("bundle", fails=True, task="vuln-remediation", max_tokens=5)

        limited = await call("refs", target="pay", limit=1)
        assert (len(limited["results"]), limited["total"], limited["freshness"]) == (1, 3, {"kind": "Fresh"})
        world.write({"src/b.js": "pay()"})
        assert (await call("refs", target="pay"))["total"] == 4
        (world.repo / "src/b.js").unlink()

        assert (await call("refs", target="outsider"))["results"] == []
        assert "outside the repository" in await call("importers", fails=True, target="../outside.js")
        assert "no skill" in await call("skill", fails=True, name="../../outside.js")
        assert "not valid" in await call("tests", fails=True, target="a", repo=TOKEN)
        assert used == {tool.name for tool in offered} == TOOLS.keys()

    async def main():
        arguments = [*CODEGENIE[1:], "mcp", "--repo", str(world.repo)]
        async with Client(StdioServerParameters(command=CODEGENIE[0], args=arguments, env=dict(os.environ))) as client:
            await talk(client)

    anyio.run(main)
    assert TOKEN not in "".join(said) and world.git("status", "--porcelain", "--ignored") == ""
