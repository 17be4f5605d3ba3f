import unittest

import app


class AppTest(unittest.TestCase):
    def test_encodes_the_query(self):
        self.assertEqual(app.search("a b").url, "https://example.com/find?q=a+b")

    def test_sends_json(self):
        self.assertEqual(app.search("a").body, b'{"limit": 5}')
