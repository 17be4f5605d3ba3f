import unittest

import app


class AppTest(unittest.TestCase):
    def test_names_each_statement(self):
        self.assertEqual(app.kinds("create table a (b int); select 1;"), ["CREATE", "SELECT"])

    def test_ignores_a_quoted_semicolon(self):
        self.assertEqual(app.kinds("insert into a values (';');"), ["INSERT"])
