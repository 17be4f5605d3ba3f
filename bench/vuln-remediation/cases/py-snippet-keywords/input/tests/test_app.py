import unittest

import app


class AppTest(unittest.TestCase):
    def test_finds_keywords(self):
        self.assertEqual(app.keywords("python", "if a: pass"), ["if", "pass"])

    def test_skips_comments(self):
        self.assertEqual(app.keywords("sql", "-- select"), [])
