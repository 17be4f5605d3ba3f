import unittest

import app


class AppTest(unittest.TestCase):
    def test_accepts_200(self):
        self.assertIs(app.healthy(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"), True)

    def test_refuses_503(self):
        self.assertIs(app.healthy(b"HTTP/1.1 503 Busy\r\nContent-Length: 0\r\n\r\n"), False)
