import unittest

import app

SETTINGS = {"key": "k" * 32}


class AppTest(unittest.TestCase):
    def test_knows_the_device(self):
        self.assertEqual(app.device(app.register("SN-1", SETTINGS), SETTINGS), "SN-1")

    def test_notices_an_old_session(self):
        self.assertEqual(app.device(app.register("SN-1", SETTINGS, -60), SETTINGS), "expired")
