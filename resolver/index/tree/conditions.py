"""Removing from C++ text the `#if` branches that a CPU or a mobile build certainly skips."""

import re
from collections.abc import Mapping

ON_CPU = dict.fromkeys(
    ("GOOGLE_CUDA", "TENSORFLOW_USE_ROCM", "TENSORFLOW_USE_SYCL", "INTEL_MKL", "PLATFORM_GOOGLE"),
    False,
)
MOBILE = {**ON_CPU, "IS_MOBILE_PLATFORM": True}

_DIRECTIVE = re.compile(
    r"^[ \t]*#[ \t]*(if|ifdef|ifndef|elif|else|endif)\b((?:.*\\\n)*.*)", re.MULTILINE
)
_TERM = re.compile(r"\(*(!?)(?:defined)?\(?(\w+)\)*")


def compiled_part(text: str, macros: Mapping[str, bool]) -> str:
    """`macros` says which macros are set or unset. Branches that depend on others are kept."""
    kept, position = [], 0
    # For each open `#if`: whether its present branch is skipped, and whether one was surely taken.
    levels: list[tuple[bool, bool]] = []
    for directive in _DIRECTIVE.finditer(text):
        if not any(skipped for skipped, _ in levels):
            kept.append(text[position : directive.start()])
        position, kind = directive.end(), directive[1]
        taken = not kind.startswith("if") and bool(levels) and levels.pop()[1]
        if kind != "endif":
            condition = "!" * (kind == "ifndef") + directive[2]
            holds = None if kind == "else" else _holds(condition, macros)
            levels.append((taken or holds is False, taken or holds is True))
    return "".join([*kept, text[position:]])


def _holds(condition: str, macros: Mapping[str, bool]) -> bool | None:
    """The condition's value. None if that is unknown, or if the condition mixes `&&` and `||`."""
    bare = re.sub(r"//.*|/\*.*?\*/|[\s\\]", "", condition)
    if ("&&" in bare and "||" in bare) or "!(" in bare:
        return None
    values = {
        macros[term[2]] != bool(term[1]) if term and term[2] in macros else None
        for term in map(_TERM.fullmatch, re.split(r"&&|\|\|", bare))
    }
    deciding = "||" in bare
    return deciding if deciding in values else None if None in values else not deciding
