import unittest

import app


class AppTest(unittest.TestCase):
    def test_links_to_the_next_page(self):
        self.assertEqual(app.paging("old maps", 1, 2), ['</old%20maps?page=2>; rel="next"'])

    def test_has_no_link_on_a_single_page(self):
        self.assertEqual(app.paging("maps", 1, 1), [])
