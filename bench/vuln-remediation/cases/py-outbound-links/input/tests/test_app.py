import unittest

import app


class AppTest(unittest.TestCase):
    def test_opens_other_sites_apart(self):
        html = app.to_html("[a](https://example.com)")
        self.assertEqual(html, '<p><a href="https://example.com" target="_blank">a</a></p>')

    def test_keeps_local_links(self):
        self.assertEqual(app.to_html("[a](/b)"), '<p><a href="/b">a</a></p>')
