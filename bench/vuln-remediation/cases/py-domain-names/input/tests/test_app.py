import unittest

import app


class AppTest(unittest.TestCase):
    def test_encodes_the_domain(self):
        self.assertEqual(app.to_ascii("a@Bücher.example"), "a@xn--bcher-kva.example")

    def test_keeps_ascii(self):
        self.assertEqual(app.to_ascii("a@example.com"), "a@example.com")
