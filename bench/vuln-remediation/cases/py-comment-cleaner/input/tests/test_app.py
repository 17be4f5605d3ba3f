import unittest

import app


class AppTest(unittest.TestCase):
    def test_keeps_bold(self):
        self.assertEqual(app.clean("<b>hi</b>"), "<b>hi</b>")

    def test_strips_the_rest(self):
        self.assertEqual(app.clean("<i>hi</i>"), "hi")
