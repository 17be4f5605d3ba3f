import pytest

from codegenie.repair.expectations import are_kept


@pytest.mark.parametrize(
    ("path", "before", "after", "kept"),
    [
        ("a.js", "const m = require('m'); m(1)", "const { m } = require('m'); m.parse(1)", True),
        ("a.js", "it('a', () => { expect(m.old(1)).toBe(2) })", "it('a', () => { expect(m.new(1)).toBe(2) })", True),
        ("a.js", "m.old(1).should.equal(2)", "m.new(1).should.equal(2)", True),
        ("a.js", "expect(f()).toBe(m.old(1))", "expect(f()).toBe(m.new(1))", False),
        ("a.js", "expect(m.old()).toBe(2)", "expect(2).toBe(2)", False),
        ("a.js", "assert.throws(f, m.Old)", "assert.throws(f, m.New)", False),
        ("a.js", "const wanted = m.OLD", "const wanted = m.NEW", False),
        ("a.js", "it('a', () => { assert(1) })", "it('b', () => { assert(1) })", False),
        ("a.py", "from m import a\nassert a(1) == 2", "from n import b\nassert b(1) == 2", True),
        ("a.py", "x = m.zeros(1, dtype=m.real)", "x = m.zeros(1, dtype=float)", True),
        ("a.py", "assert f() == m.OLD", "assert f() == m.NEW", False),
        ("a.py", "self.assertEqual(f(), m.old(1))", "self.assertEqual(f(), m.new(1))", False),
        ("a.py", "spy.assert_called_with(m.old(1))", "spy.assert_called_with(m.new(1))", False),
        ("a.py", "x = m.old(1)\nassert f() == x", "x = m.new(1)\nassert f() == x", False),
        ("a.py", "x = m.old(1)\nassert x == 2", "x = m.new(1)\nassert x == 2", True),
        ("a.py", "self.assertEqual(m.old(1), f())", "self.assertEqual(m.new(1), f())", False),
        ("a.py", "@cases([(1, m.OLD)])\ndef t(): pass", "@cases([(1, m.NEW)])\ndef t(): pass", False),
        ("a.js", "it.each([m.OLD])('a', () => {})", "it.each([m.NEW])('a', () => {})", False),
        ("a.py", "with pytest.raises(m.Old): f()", "with pytest.raises(m.New): f()", False),
    ],
)
def test_only_imports_and_calls_may_change(path, before, after, kept):
    assert are_kept(path, before, after) == kept
