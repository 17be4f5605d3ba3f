import unittest
from types import SimpleNamespace

import app


class AppTest(unittest.TestCase):
    def test_names_the_download(self):
        self.assertEqual(app.disposition("a b.txt"), "attachment; filename=a_b.txt; filename*=UTF-8''a%20b.txt")

    def test_splits_a_path(self):
        self.assertEqual(app.folders("/my%20files/2024/"), ["my files", "2024"])

    def test_links_to_the_storage(self):
        storage = SimpleNamespace(url_join=lambda *parts: "/" + "/".join(parts))
        self.assertEqual(app.share_link(storage, "caf\xe9"), "/shared/caf%C3%A9")
