import unittest

import app


class AppTest(unittest.TestCase):
    def test_marks_the_current_page(self):
        self.assertEqual(app.menu(["Home", "Help"], "Help"), "<li>Home</li><li><b>Help</b></li>")

    def test_escapes_names(self):
        self.assertEqual(app.menu(["Q&A"], None), "<li>Q&amp;A</li>")
