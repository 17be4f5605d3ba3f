import unittest

import app


class AppTest(unittest.TestCase):
    def test_draws_keys(self):
        self.assertEqual(app.sheet("`Ctrl+C`"), "<p><kbd>Ctrl</kbd>+<kbd>C</kbd></p>")

    def test_can_leave_them_as_code(self):
        self.assertEqual(app.sheet("`Esc`", keys=False), "<p><code>Esc</code></p>")

    def test_prints_plain_text(self):
        self.assertEqual(app.plain("Press `Esc`"), "Press Esc")
