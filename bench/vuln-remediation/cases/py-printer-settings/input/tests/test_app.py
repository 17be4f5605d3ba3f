import unittest

import app


class AppTest(unittest.TestCase):
    def test_reads_a_list(self):
        self.assertEqual(app.trays("[printer]\ntrays = a4, a3"), ["a4", "a3"])

    def test_reads_one(self):
        self.assertEqual(app.trays("[printer]\ntrays = a4"), ["a4"])
