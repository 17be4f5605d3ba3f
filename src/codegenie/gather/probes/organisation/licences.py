"""The SPDX id of a licence file that holds one common licence and little else."""

import re

# The id, the most words that its text has with a few copyright lines, and phrases that it holds. Narrower ones first.
_BSD = "redistributions in binary form must reproduce"
_MIT = "permission is hereby granted free of charge to any person obtaining a copy of this software"
_ISC = "distribute this software for any purpose with or without fee is hereby granted"
_LICENCES = (
    ("MIT", 250, (_MIT, "the above copyright notice and this permission notice", "shall be included in all copies")),
    ("ISC", 190, (_ISC, "provided that the above copyright notice")),
    ("0BSD", 170, (f"{_ISC} the software is provided",)),
    ("BSD-4-Clause", 330, (_BSD, "all advertising materials")),
    ("BSD-3-Clause", 300, (_BSD, "endorse or promote products")),
    ("BSD-2-Clause", 260, (_BSD, "with the distribution this software is provided")),
    ("Apache-2.0", 1680, ("apache license version 2 0",)),
    ("MPL-2.0", 2500, ("mozilla public license version 2 0",)),
    ("AGPL-3.0", 5700, ("gnu affero general public license version 3 19 november 2007",)),
    ("LGPL-3.0", 1320, ("gnu lesser general public license version 3 29 june 2007",)),
    ("LGPL-2.1", 4500, ("gnu lesser general public license version 2 1 february 1999",)),
    ("GPL-3.0", 5800, ("gnu general public license version 3 29 june 2007",)),
    ("GPL-2.0", 3070, ("gnu general public license version 2 june 1991",)),
    ("CC0-1.0", 1160, ("cc0 1 0 universal",)),
    ("Unlicense", 250, ("this is free and unencumbered software released into the public domain",)),
)
_RIDERS = ("commons clause", "good not evil", "llvm exceptions", "business source license", "functional source license")


def spdx_id(text: str) -> str | None:
    if len(tags := re.findall(r"SPDX-License-Identifier:[ \t]*(\w[\w .+()-]{0,99})", text)) == 1:
        return str(tags[0]).rstrip(" -")
    words = re.findall(r"[a-z0-9]+", text[:60_000].lower())
    joined = " ".join(words)
    found = [(name, most) for name, most, phrases in _LICENCES if all(phrase in joined for phrase in phrases)]
    if len({name.partition("-")[0] for name, _ in found}) != 1 or any(rider in joined for rider in _RIDERS):
        return None
    name, most = found[0]
    return name if len(words) <= most else None
