import unittest

import app

PROVIDER = app.Provider("https://example.com/oauth/", "shop")


class AppTest(unittest.TestCase):
    def test_finds_an_endpoint(self):
        self.assertEqual(PROVIDER.endpoint("token"), "https://example.com/oauth/token")

    def test_asks_for_consent(self):
        query = PROVIDER.consent(["read", "write"], "x").location.partition("?")[2]
        self.assertEqual(query, "client_id=shop&scope=read+write&state=x")
