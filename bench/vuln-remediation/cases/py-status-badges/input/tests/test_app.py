import unittest

import app


class AppTest(unittest.TestCase):
    def test_draws_a_badge(self):
        self.assertEqual(app.render("{{ '<up>' | badge }}", theme="dark"), '<span class="dark">&lt;up&gt;</span>')

    def test_names_the_site(self):
        self.assertEqual(app.render("{{ site_name() }}", site="Shop"), "Shop")
