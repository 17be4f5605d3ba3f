from io import BytesIO

from PIL import Image


def thumbnail(data, side):
    image = Image.open(BytesIO(data))
    image.thumbnail((side, side), Image.ANTIALIAS)
    return _png(image)


def preview(data, size):
    return _png(Image.open(BytesIO(data)).resize(size, Image.LINEAR))


def enlarge(data, factor):
    image = Image.open(BytesIO(data))
    return _png(image.resize((image.width * factor, image.height * factor), Image.CUBIC))


def _png(image):
    out = BytesIO()
    image.save(out, "PNG")
    return out.getvalue()
