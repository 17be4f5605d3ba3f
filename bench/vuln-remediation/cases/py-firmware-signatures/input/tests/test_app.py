import unittest

import app


class AppTest(unittest.TestCase):
    def test_accepts_a_signed_image(self):
        self.assertIs(app.genuine(b"v1", app.sign(b"v1")), True)

    def test_refuses_another_image(self):
        self.assertIs(app.genuine(b"v2", app.sign(b"v1")), False)
