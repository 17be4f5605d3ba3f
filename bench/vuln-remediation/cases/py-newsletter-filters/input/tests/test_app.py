import unittest

import app


class AppTest(unittest.TestCase):
    def test_formats_money(self):
        self.assertEqual(app.render("{{ 3 | money }}", currency="$"), "<b>$3.00</b>")

    def test_escapes_values(self):
        self.assertEqual(app.render("{{ name }}", name="<i>"), "&lt;i&gt;")
