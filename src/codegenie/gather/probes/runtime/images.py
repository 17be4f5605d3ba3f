"""What the name of a container image tells. No image is pulled."""

import re
from typing import NamedTuple


class Reference(NamedTuple):
    image: str
    tag: str | None
    digest: str | None


def reference(text: str) -> Reference:
    name, _, digest = text.partition("@")
    image, colon, tag = name.rpartition(":")
    if not colon or "/" in tag or image.count("{") > image.count("}"):  # a registry's port, or a variable's default
        image, tag = name, ""
    return Reference(image, tag or None, digest or None)


def is_known_non_root(image: str, tag: str | None) -> bool:
    if "root" in (tag or "").split("-"):
        return False
    known = r"(?:^|/)(?:chainguard/(?:node|python|static|glibc-dynamic|jre|nginx)|ubi\d+/(?:nodejs|python)-.*)$"
    return bool(re.search(r"nonroot|rootless|unprivileged", f"{image}:{tag}") or re.search(known, image))


def known_entrypoint(image: str) -> tuple[str, ...]:
    """The ENTRYPOINT of a base that is known to start its runtime, so that CMD holds only the arguments."""
    runtime = re.search(r"(?:^|/)(?:distroless|chainguard)/(node|python)(?:js)?\d*(?:-debian\d+)?$", image)
    return (runtime[1],) if runtime else ()
