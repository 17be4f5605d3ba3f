from enum import Enum
from io import BytesIO

import PIL.Image


class Scale(Enum):
    LINEAR = "linear"
    SQUARED = "squared"


FILTERS = {"fast": PIL.Image.LINEAR, "best": PIL.Image.ANTIALIAS}


def shade(height, scale=Scale.LINEAR):
    return round(255 * (height if scale is Scale.LINEAR else height**2))


def zoom_out(tile, quality="best"):
    with PIL.Image.open(BytesIO(tile)) as source:
        half = source.resize((source.width // 2, source.height // 2), resample=FILTERS[quality])
    half.save(out := BytesIO(), "PNG")
    return out.getvalue()
