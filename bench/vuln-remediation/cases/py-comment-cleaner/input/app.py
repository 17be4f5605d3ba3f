import bleach


def clean(comment):
    return bleach.clean(comment, tags=["b"], strip=True)
