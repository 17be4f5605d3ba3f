import json

from hypothesis import given
from hypothesis import strategies as st

from codegenie.text.jsontext import rewrite
from codegenie.text.textfile import decode

KEYS = st.sampled_from(["a", "b", "é", '"}', ""])
TABLES = st.dictionaries(
    KEYS,
    st.recursive(
        st.text(max_size=3) | st.none(), lambda v: st.dictionaries(KEYS, v) | st.lists(v, max_size=2), max_leaves=8
    ),
)


@given(TABLES, TABLES, st.sampled_from([None, 2, "\t"]), st.sampled_from(["\n", "\r\n"]))
def test_a_rewrite_holds_the_new_value_and_an_unchanged_one_is_identical(old, new, indent, newline):
    data = json.dumps(old, indent=indent).replace("\n", newline).encode()
    assert rewrite(decode("f", data), old) == data
    assert json.loads(rewrite(decode("f", data), new)) == new


def test_an_edit_changes_only_its_span():
    text = '{\r\n\t"files" : ["a","b"],\r\n\r\n\t"n": 1.0, "e": "\\u00e9",'
    text += '\r\n\t"dependencies": { "a": "1.0.0" , "b": "1.0.0" }\r\n}'
    value = json.loads(text) | {"dependencies": {"a": "1.0.0", "b": "2.0.0"}, "overrides": {"c": "3"}}
    expected = text.replace('"b": "1.0.0" }', '"b": "2.0.0" },\r\n\t"overrides": {\r\n\t\t"c": "3"\r\n\t}')
    assert rewrite(decode("f", text.encode()), value).decode() == expected
