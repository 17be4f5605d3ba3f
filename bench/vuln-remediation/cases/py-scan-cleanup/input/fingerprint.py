from PIL.Image import ANTIALIAS, open as open_image


def fingerprint(file, side=8, resample=ANTIALIAS):
    pixels = open_image(file).convert("L").resize((side, side), resample).tobytes()
    return [pixel > 127 for pixel in pixels]
