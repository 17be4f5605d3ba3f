import unittest

import app


class AppTest(unittest.TestCase):
    def test_reads_its_own_link(self):
        self.assertEqual(app.email_of(app.reset_link("a@example.com", "k" * 32), "k" * 32), "a@example.com")

    def test_refuses_another_secret(self):
        self.assertIsNone(app.email_of(app.reset_link("a@example.com", "k" * 32), "x" * 32))
