import unittest

import app


class AppTest(unittest.TestCase):
    def test_remembers_the_next_page(self):
        self.assertEqual(app.to_login("a&b").location, "https://example.com/login?next=a%26b")

    def test_quotes_a_name(self):
        self.assertEqual(app.to_profile("Ada L").location, "/people/Ada%20L")

    def test_reads_a_name(self):
        self.assertEqual(app.profile_name("/people/Ada%20L"), "Ada L")
