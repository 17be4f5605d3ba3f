import unittest

import app


class AppTest(unittest.TestCase):
    def test_retries_a_read(self):
        self.assertIs(app.retries("GET", "https://example.com", 503), True)

    def test_never_retries_a_write(self):
        self.assertIs(app.retries("POST", "https://example.com", 503), False)
