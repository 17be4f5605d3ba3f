import unittest

import app


class AppTest(unittest.TestCase):
    def test_reads_its_own_token(self):
        self.assertEqual(app.user_of(app.issue("ada", "a" * 32), "a" * 32), "ada")

    def test_refuses_another_key(self):
        self.assertIs(app.user_of(app.issue("ada", "a" * 32), "b" * 32), None)
