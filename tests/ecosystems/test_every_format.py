"""What holds for the reader of every format."""

import codecs
import json
import re
import tracemalloc

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from codegenie.ecosystems.discover import discover
from codegenie.text.textfile import MAX_BYTES
from tests.support.samples import SAMPLES, Memory

EXPECTED = {("leaf", "1.0.0", True), ("top", "1.10.0", True), ("tool", "2.0.0", False)}


def comment(text):
    sign = b"//" if text.startswith(("module ", "package ")) else b"#"
    return b"" if text.startswith("{") else b"\n%s caf\xe9\n" % sign


FORMS = {
    "plain": str.encode,
    "bom": lambda text: codecs.BOM_UTF8 + text.encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "stray byte": lambda text: text.encode() + comment(text),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "no final newline": lambda text: text.rstrip().encode(),
    "trailing spaces": lambda text: re.sub(r"(?<!\\)\n", "  \n", text).encode(),
    "wide indent": lambda text: re.sub(r"(?m)^ +", lambda margin: margin[0] * 2, text).encode(),
}
every_format = pytest.mark.parametrize("files", SAMPLES.values(), ids=SAMPLES)


def packages(files):
    inventories, unchecked = discover(Memory(files), [])
    found = {(*pin, bool(i.locations([pin]) & i.production)) for i in inventories for pin in i.copies}
    found = {(name.rpartition(":")[2], *rest) for name, *rest in found}  # without Maven's group
    return {each for each in found if each[0] != "stdlib"}, unchecked  # Go lists its own library too


@every_format
@pytest.mark.parametrize("form", FORMS)
def test_the_form_of_the_files_makes_no_difference(files, form):
    assert packages({name: FORMS[form](text) for name, text in files.items()}) == (EXPECTED, [])


@pytest.mark.parametrize("name", ["yarn-4", "pnpm-5", "pnpm-6", "pnpm-9", "pipenv"])
def test_nor_does_the_order_of_keys(name):
    def backwards(value):
        return {key: backwards(value[key]) for key in reversed(value)} if isinstance(value, dict) else value

    lock, text = next(iter(SAMPLES[name].items()))
    value = backwards(yaml.load(text, yaml.BaseLoader) if name != "pipenv" else json.loads(text))
    text = yaml.dump(value, sort_keys=False) if name != "pipenv" else json.dumps(value, indent="\t")
    assert packages(SAMPLES[name] | {lock: text}) == (EXPECTED, [])


@every_format
def test_each_package_has_the_line_that_locks_it(files):
    [inventory], _ = discover(Memory(files), [])
    lines = {
        pin.name.rpartition(":")[2]: files[file].split("\n")[line - 1]
        for (file, pin), line in inventory.lines().items()
    }
    assert all(name in lines[name].lower() for name in ("leaf", "top", "tool"))


@every_format
def test_merge_markers_make_the_lockfile_unreadable_and_spare_the_other_projects(files):
    lock, text = next(iter(files.items()))
    head, _, tail = text.partition("\n")
    broken = files | {lock: f"{head}\n<<<<<<< ours\n=======\n>>>>>>> theirs\n{tail}"}
    found, unchecked = packages(broken | {"other/requirements.txt": "spared==1"})
    assert ("spared", "1", True) in found
    assert any(entry.unreadable and f"{lock} has merge markers at line 2" in entry.reason for entry in unchecked)


@pytest.mark.parametrize("name", sorted(SAMPLES.keys() - {"pip", "pylock"}))
def test_a_lockfile_that_is_cut_short_anywhere_never_hides_a_package_in_silence(name):
    """The other two formats do not say what they should hold."""
    lock, text = next(iter(SAMPLES[name].items()))
    for length in range(len(text)):
        found, unchecked = packages(SAMPLES[name] | {lock: text[:length]})
        assert unchecked or {entry[:2] for entry in found} == {entry[:2] for entry in EXPECTED}, text[:length]


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("yarn-1", "lockfile v1", "lockfile v7"),
        ("yarn-4", "version: 8", "version: 99"),
        ("pnpm-9", "'9.0'", "'14.0'"),
        ("bun", '"lockfileVersion": 1', '"lockfileVersion": 9'),
        ("uv", "version = 1\n", "version = 2\n"),
        ("poetry", 'lock-version = "2.0"', 'lock-version = "3.0"'),
        ("pipenv", ": 6", ": 7"),
        ("pdm", '"4.5.0"', '"5.0"'),
        ("pylock", '"1.0"', '"2.0"'),
        ("cargo-4", "version = 4", "version = 5"),
    ],
)
def test_an_unknown_format_version_is_named(name, old, new):
    lock, text = next(iter(SAMPLES[name].items()))
    found, [entry] = packages(SAMPLES[name] | {lock: text.replace(old, new)})
    assert (found, entry.file, entry.unreadable) == (set(), lock, True)
    assert "format version" in entry.reason


JUNK = [
    "",
    "\n",
    " ",
    "  ",
    "\t",
    ":",
    ",",
    '"',
    "'",
    "\\",
    "@",
    "/",
    "#",
    "=",
    "[",
    "]",
    "{",
    "}",
    "(",
    "-",
    "*",
    "&",
    "1",
]
JUNK += ["[]", "{}", "null", "true", "npm:", "link:", "workspace:", "patch:", "../", "\0", "é", "-r ", "==", ";", "- a"]


@every_format
@settings(max_examples=150)
@given(data=st.data())
def test_damage_gives_an_answer_and_never_a_crash(files, data):
    name = data.draw(st.sampled_from(sorted(files)))
    words = re.findall(r"[\w.^-]+|\s+|.", files[name])
    for _ in range(data.draw(st.integers(1, 3))):
        at = data.draw(st.integers(0, len(words) - 1))
        words[at : at + data.draw(st.integers(0, 4))] = [data.draw(st.sampled_from(JUNK + words))]
    inventories, unchecked = discover(Memory(files | {name: "".join(words)}), [])
    assert inventories or unchecked
    for inventory in inventories:
        assert all(inventory.path_to(location) for location in inventory.packages)
        assert all(line > 0 for line in inventory.lines().values())


ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(60))
MERGES = "a0: &a0 {x: y}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(60))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("pnpm-lock.yaml", ALIASES, "values"),
        ("pnpm-lock.yaml", MERGES, "values"),
        ("yarn.lock", f"__metadata:\n  version: 8\n{ALIASES}", "values"),
        ("pnpm-lock.yaml", "a: " + "[" * 100_000, "nested"),
        ("yarn.lock", "".join(f"{' ' * n}a:\n" for n in range(300)), "nested"),
        ("bun.lock", "[" * 100_000, "nested"),
        ("Pipfile.lock", '{"a":' * 300 + "1" + "}" * 300, "nested"),
        ("uv.lock", "a = " + "[" * 100_000, "nested"),
        ("poetry.lock", "a." * 100_000 + "a = 1", "nested"),
        ("package-lock.json", "[" + "{}," * 3_000_000, "values"),
    ],
    ids=lambda value: value[:16].partition("\n")[0],
)
def test_a_file_past_a_limit_is_refused_by_name_in_little_memory(name, text, cause):
    tracemalloc.start()
    _, [entry] = packages({name: text})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (entry.file, entry.unreadable, cause in entry.reason, name in entry.reason) == (name, True, True, True)
    assert peak < 50 << 20


def test_a_lockfile_of_a_gigabyte_is_refused_unread(world):
    world.advise("A", "leaf", "1.0.1")
    with (world.repo / "pnpm-lock.yaml").open("wb") as sparse:
        sparse.truncate(1 << 30)
    result = world.scan()
    assert result.code == 2
    assert f"pnpm-lock.yaml is over the limit of {MAX_BYTES >> 20} MB" in result["unchecked"][0]["reason"]
