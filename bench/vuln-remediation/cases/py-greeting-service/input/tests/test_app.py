import unittest

import app


class AppTest(unittest.TestCase):
    def test_greets(self):
        self.assertEqual(app.service.test_client().get("/hello/A&B").text, "Hello, A&amp;B")

    def test_refuses_a_post(self):
        self.assertEqual(app.service.test_client().post("/hello/a").status_code, 405)
