import struct
import unittest

import app


def picture(width, height):
    return b"P5 %d %d 255\n" % (width, height) + bytes(width * height)


def size(png):
    return struct.unpack(">II", png[16:24])


class AppTest(unittest.TestCase):
    def test_crops_to_a_square(self):
        self.assertEqual(size(app.avatars(picture(90, 30))["small"]), (16, 16))

    def test_enlarges_a_small_upload(self):
        self.assertEqual(size(app.avatars(picture(8, 8))["large"]), (64, 64))
