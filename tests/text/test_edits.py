"""An edit changes only its span, in every format that `fix` writes."""

import tomllib

import yaml
from hypothesis import given
from hypothesis import strategies as st

from codegenie.ecosystems.python import needs
from codegenie.ecosystems.python.pip import lines, rewrite
from codegenie.text import tomltext, yamltext
from codegenie.text.textfile import TextFile

NEWLINES, ENDS = st.sampled_from(["\n", "\r\n"]), st.booleans()
SPACES, COMMENTS = st.sampled_from(["", " ", "\t "]), st.sampled_from(["", "  # leaf==1.0 é", " #1.0"])
QUOTES = st.sampled_from(["'", '"'])


def laid_out(rows, newline, end):
    return newline.join(rows) + newline * end


@given(
    SPACES,
    SPACES,
    COMMENTS,
    NEWLINES,
    ENDS,
    st.sampled_from(["", "[a]"]),
    st.sampled_from(["", ";os_name=='1.0'"]),
    st.integers(0, 3),
)
def test_a_pin_and_its_hashes(one, other, comment, newline, end, extra, marker, hashes):
    def text(version, digests):
        own = f" \\{newline}  ".join(
            [f"{one}Le_af{extra}{one}=={other}{version}{marker}", *(f"--hash=sha256:{d}" for d in digests)]
        )
        return laid_out(["# leaf==1.0", f"same==1.0{comment}", own + comment], newline, end)

    file = lines.parse(TextFile("f", text("1.0", "abc"[:hashes])))
    spans = rewrite.repin(file, file.lines[-1], "1.0.12", lambda: ["x", "y"])
    assert rewrite.spliced(file.file.text, spans) == text("1.0.12", "xy" if hashes else "")


@given(SPACES, COMMENTS, NEWLINES, ENDS)
def test_a_range_in_a_requirements_file(space, comment, newline, end):
    def text(spec):
        return laid_out(
            [f"leaf{space}<2{comment}", f"leaf[a]{space}{spec} ; python_version<'2'{comment}"], newline, end
        )

    file = TextFile("f", text(">=1, <2"))
    need = lines.parse(file).lines[1].need
    assert rewrite.with_requirement(file, "leaf", 1, needs.with_spec(need.written, need.spec, ">=2.1, <3")) == text(
        ">=2.1, <3"
    )


@given(SPACES, COMMENTS, NEWLINES, ENDS, QUOTES, st.booleans())
def test_a_toml_string(space, comment, newline, end, quote, inline):
    def text(item, value):
        rows = [
            "[project]",
            f"dependencies{space}={space}[",
            f'{space}"a<2",{comment}',
            f"  {quote}{item}{quote}{comment}",
            "]",
        ]
        own = f"{{version={quote}{value}{quote},{space}optional=true}}" if inline else f"{quote}{value}{quote}"
        return laid_out([*rows, "", "[tool.x]", f"leaf{space}={space}{own}{comment}"], newline, end)

    old = TextFile("f", text("a<2", "^1"))
    assert tomltext.with_value(old, ("project", "dependencies", "1"), "a<3") == text("a<3", "^1")
    path = ("tool", "x", "leaf", "version") if inline else ("tool", "x", "leaf")
    assert tomltext.with_value(old, path, "^2") == text("a<2", "^2")


@given(
    st.sampled_from(
        [
            "",
            "[tool.ruff]\na = 1",
            "[tool.uv]\nb = 1 # c",
            "[tool.uv.sources]\nb = 1\n[z]\n[tool.y]",
            "[tool.uv]\nlist = [\n  'a',\n]",
            "tool.uv.a = 1",
        ]
    ),
    NEWLINES,
    ENDS,
)
def test_a_new_toml_item_keeps_every_line(more, newline, end):
    old = laid_out([*more.split("\n"), "[project]", "name = 'a'"], newline, end)
    new = tomltext.with_value(TextFile("f", old), ("tool", "uv", "list", "+leaf"), "leaf>=2")
    expected = tomllib.loads(old)
    expected.setdefault("tool", {}).setdefault("uv", {}).setdefault("list", []).append("leaf>=2")
    assert tomllib.loads(new) == expected
    assert set(old.split(newline)) <= set(new.split(newline))


@given(
    st.sampled_from(["", "'", '"']),
    COMMENTS,
    NEWLINES,
    ENDS,
    st.sampled_from([" ", "    "]),
    st.sampled_from(["", "&v "]),
)
def test_a_yaml_scalar(quote, comment, newline, end, margin, anchor):
    def text(value):
        rows = [
            f"é: 1{comment}",
            "catalog:",
            f"{margin}a: ^1.0.0",
            f"{margin}'@s/b':  {anchor}{quote}{value}{quote}{comment}",
        ]
        return laid_out(rows, newline, end)

    assert yamltext.with_value(TextFile("f", text("^1.0.0")), ("catalog", "@s/b"), "^1.2.3") == text("^1.2.3")


@given(
    st.sampled_from(["", "overrides:", "overrides: {}", "overrides: {a: b}", "overrides:\n    # c\n    a: b"]),
    NEWLINES,
    ENDS,
    st.booleans(),
)
def test_a_new_yaml_member(more, newline, end, last):
    rows = ["packages:", "  - a # b"]
    old = laid_out([*rows, *more.split("\n")] if last else [*more.split("\n"), *rows], newline, end)
    new = yamltext.with_value(TextFile("f", old), ("overrides", "@s/p>leaf"), "^2.0.0")
    assert yaml.safe_load(new) == {
        "packages": ["a"],
        "overrides": (yaml.safe_load(old).get("overrides") or {}) | {"@s/p>leaf": "^2.0.0"},
    }
    assert {*rows, *(row for row in more.split("\n") if "{" not in row)} <= {"", *new.split(newline)}
