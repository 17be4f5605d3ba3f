import unittest

import app


class AppTest(unittest.TestCase):
    def test_links_to_pages(self):
        self.assertEqual(app.render("[home](Start)"), '<p><a href="/wiki/Start">home</a></p>')

    def test_renders_bold(self):
        self.assertEqual(app.render("**a**"), "<p><strong>a</strong></p>")
