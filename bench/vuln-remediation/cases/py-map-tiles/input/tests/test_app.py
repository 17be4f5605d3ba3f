import struct
import unittest

import app


def picture(width, height):
    return b"P5 %d %d 255\n" % (width, height) + bytes(width * height)


def size(png):
    return struct.unpack(">II", png[16:24])


class AppTest(unittest.TestCase):
    def test_halves_a_tile(self):
        for quality in ("fast", "best"):
            self.assertEqual(size(app.zoom_out(picture(32, 32), quality)), (16, 16))

    def test_shades_by_height(self):
        self.assertEqual([app.shade(0.2, app.Scale[name]) for name in ("LINEAR", "SQUARED")], [51, 10])
