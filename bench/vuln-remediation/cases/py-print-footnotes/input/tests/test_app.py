import unittest

import app


class AppTest(unittest.TestCase):
    def test_numbers_the_links(self):
        html, notes = app.printable('[a](/one) [b](/two "Two")')
        self.assertEqual((html, notes), ("<p>a<sup>1</sup> b<sup>2</sup></p>", ["/one", "Two: /two"]))

    def test_lists_the_chapters(self):
        self.assertEqual(app.contents([("Start", 3)]), ["1. Start (3)"])
