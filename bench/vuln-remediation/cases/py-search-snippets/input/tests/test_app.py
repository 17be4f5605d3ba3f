import unittest

import app


class AppTest(unittest.TestCase):
    def test_marks_the_query(self):
        self.assertEqual(app.results("c++", ["<c++>"]), "1 for c++: &lt;<mark>c++</mark>&gt;")

    def test_takes_the_query_literally(self):
        self.assertEqual(app.results("a.c", ["abc"]), "1 for a.c: abc")
