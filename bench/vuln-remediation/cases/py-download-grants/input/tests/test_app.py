import unittest

import app


class AppTest(unittest.TestCase):
    def test_allows_only_its_path(self):
        grants = app.Grants("k" * 32)
        grant = grants.grant("/a.zip", 600)
        self.assertEqual([grants.status(grant, path) for path in ("/a.zip", "/b.zip")], [200, 403])

    def test_expires(self):
        grants = app.Grants("k" * 32)
        self.assertEqual(grants.status(grants.grant("/a.zip", -600), "/a.zip"), 410)
