import struct
import unittest

import app


def picture(width, height):
    return b"P5 %d %d 255\n" % (width, height) + bytes(width * height)


def size(png):
    return struct.unpack(">II", png[16:24])


class AppTest(unittest.TestCase):
    def test_turns_a_page(self):
        self.assertEqual(size(app.straighten(picture(20, 30), 90)), (30, 20))

    def test_knows_a_page_at_another_resolution(self):
        self.assertTrue(app.same_page(picture(20, 30), picture(40, 60)))
