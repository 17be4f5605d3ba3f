import struct
import unittest

import app


def picture(width, height):
    return b"P5 %d %d 255\n" % (width, height) + bytes(width * height)


def size(png):
    return struct.unpack(">II", png[16:24])


class AppTest(unittest.TestCase):
    def test_keeps_the_proportions(self):
        self.assertEqual(size(app.thumbnail(picture(40, 20), 10)), (10, 5))

    def test_previews_at_a_size(self):
        self.assertEqual(size(app.preview(picture(40, 20), (8, 8))), (8, 8))

    def test_enlarges(self):
        self.assertEqual(size(app.enlarge(picture(4, 2), 3)), (12, 6))
