from ecdsa import BadSignatureError, NIST256p, SigningKey

KEY = SigningKey.generate(curve=NIST256p)


def sign(image):
    return KEY.sign_deterministic(image)


def genuine(image, signature):
    try:
        return KEY.verifying_key.verify(signature, image)
    except BadSignatureError:
        return False
