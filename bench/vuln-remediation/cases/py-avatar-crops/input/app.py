import io

from PIL import Image, ImageOps

SIDES = {"small": 16, "large": 64}


def avatars(upload):
    original = Image.open(io.BytesIO(upload))
    made = {}
    for name, side in SIDES.items():
        buffer = io.BytesIO()
        ImageOps.fit(original, (side, side), method=Image.ANTIALIAS).save(buffer, format="PNG")
        made[name] = buffer.getvalue()
    return made
