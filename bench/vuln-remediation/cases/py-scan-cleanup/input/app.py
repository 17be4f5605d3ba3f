from io import BytesIO

from PIL import Image as PILImage

from fingerprint import fingerprint


def straighten(scan, degrees):
    page = PILImage.open(BytesIO(scan)).rotate(degrees, PILImage.CUBIC, expand=True, fillcolor=255)
    result = BytesIO()
    page.save(result, "PNG")
    return result.getvalue()


def same_page(first, second):
    return fingerprint(BytesIO(first)) == fingerprint(BytesIO(second))
