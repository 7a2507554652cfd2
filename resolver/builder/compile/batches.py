"""Compiling many files as one, so that their common headers are parsed and instantiated once."""

import re
from collections.abc import Callable, Sequence

from resolver.host.templates import render

_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(if|endif|define)[a-z]*[ \t]*(\w*)", re.MULTILINE)


def batch_text(sources: Sequence[str], read: Callable[[str], str], check: str = "") -> str:
    """C++ that includes each file with its macros isolated, and then the header `check`."""
    members = [
        {
            "source": source,
            "identifier": re.sub(r"\W", "_", source),
            "macros": _own_macros(text),
            "leaves_protobuf_macros": text.count("/port_def.inc") > text.count("/port_undef.inc"),
        }
        for source, text in zip(sources, map(read, sources), strict=True)
    ]
    return render("kernels/batch.cc.j2", members=members, check=check)


def _own_macros(text: str) -> list[str]:
    """Those that a file always defines. One under a condition may be a system header's as well."""
    names, depth = set(), 0
    for directive, name in _DIRECTIVE.findall(text):
        depth += (directive == "if") - (directive == "endif")
        if directive == "define" and depth == 0:
            names.add(name)
    return sorted(names)
