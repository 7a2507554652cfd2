"""Finding TensorFlow's registration errors in a log, in every wording since 0.9."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import IO

from resolver import dtypes
from resolver.dtypes import Types
from resolver.explain.cleaning import blocks, clean
from resolver.index import Kernel
from resolver.index.summaries import parse_kernels, parse_types
from resolver.plan import Kind

MAX_SYMPTOMS = 1000
MAX_MESSAGE = 1 << 16
"""How far a message is followed, in characters."""

_OP = r"[A-Za-z_][\w>]{0,200}"
# Each wording, as it reads with no white space. The group, if any, is the op.
_WORDINGS = {
    "no_kernel": rf"NoOpKernelwasregisteredtosupportOp['\"]?({_OP}?)(?:['\"]|usedby|withthese)",
    "not_on_device": rf"Noregistered['\"]?({_OP}?)['\"]?OpKernelfor",
    "no_device": r"Couldnotfind(?:valid)?devicefornode()",
    "pinned": r"nosupportedkernelfor(?=\w{1,20}?devicesisavailable)()",
    "undefined": rf"Optypenotregistered['\"]?({_OP}?)(?:['\"]|inbinary)",
    "undefined_in_python": rf"Noopnamed({_OP}?)indefinedoperations",
    "orphan": rf"OpKernel\(['\"]?op:['\"]({_OP})['\"].{{0,1000}}?\)forunknownop",
    "attribute": r"NodeDefmentionsattr()",
    "flex": rf"(?:Nodenumber\d{{1,9}}\(|unresolvedcustomop:|customopforname')Flex({_OP})",
    "flex_unnamed": r"TensorFlowop(?:s|\(s\))[^.]{0,60}?notsupportedbythisinterpreter()",
}
_ANY = re.compile("|".join(_WORDINGS.values()))
# Every wording has at least two of these, so a line break cannot hide them all.
_HINTS = (
    *("ernel", "egister", "evice", "NodeDef", "mention", "Flex", "TensorFlow", "Op type"),
    *("custom op", "failed to prep", "interpreter", "unknown op", "Could not find"),
    *("No op", "in defined", "operations."),
)
_VERSION = re.compile(r"TensorFlow:v(\d{1,2}\.\d{1,2}\.\d)")
_OPTIMIZERS = re.compile(r"ArithmeticOptimizer/|ConstantFolding/|LayoutOptimizer|/unary_ops_comp")


@dataclass(frozen=True)
class Symptom:
    """What one error's text shows."""

    op: str
    """Empty if the text does not name it."""
    kind: Kind
    device: str = ""
    types: Types = field(default_factory=dict)
    listed: tuple[Kernel, ...] = ()
    """The kernels that the failing build says it has."""
    devices: tuple[str, ...] = ()
    """The devices that the failing build says it has."""
    attribute: str = ""
    optimized: bool = False
    """The node's name shows that Grappler made it."""
    count: int = 1


@dataclass
class Reading:
    symptoms: list[Symptom]
    version: str = ""
    """The TensorFlow version that the log states."""
    overflowed: bool = False


def read_log(stream: IO[bytes]) -> Reading:
    """The distinct errors in a log, in order. Time is linear in its size, and memory is bounded."""
    reading = Reading([])
    found: dict[tuple[str, ...], Symptom] = {}
    for wording, op, text in _messages(stream, reading):
        symptom = _symptom(wording, op, text)
        key = (
            symptom.op,
            symptom.kind,
            symptom.device,
            dtypes.describe(symptom.types),
            symptom.attribute,
        )
        if first := found.get(key):
            fuller = max(first, symptom, key=lambda each: len(each.listed))
            found[key] = replace(fuller, count=first.count + 1)
        elif len(found) < MAX_SYMPTOMS:
            found[key] = symptom
        else:
            reading.overflowed = True
    named = {symptom.kind for symptom in found.values() if symptom.op}
    reading.symptoms = [s for s in found.values() if s.op or s.kind not in named]
    return reading


def _messages(stream: IO[bytes], reading: Reading) -> Iterator[tuple[str, str, str]]:
    """Each error's wording, its op, and the text from there to the next error."""
    text = ""
    follows_hint = False
    for block in blocks(stream):
        has_hint = any(hint in block for hint in _HINTS)
        if has_hint or follows_hint:
            text += clean(block)
            if not reading.version and (stated := _VERSION.search(text)):
                reading.version = stated[1]
        follows_hint = has_hint
        # The end is held back, since a message there may go on in the next block.
        settled = max(len(text) - MAX_MESSAGE, 0) if has_hint else len(text)
        yield from _split(text, settled)
        text = text[settled:]
    yield from _split(text, len(text))


def _split(text: str, before: int) -> Iterator[tuple[str, str, str]]:
    matches = _ANY.finditer(text) if before else iter(())
    match = next(matches, None)
    while match and match.start() < before:
        following = next(matches, None)
        end = min(following.start() if following else len(text), match.end() + MAX_MESSAGE)
        group = match.lastindex or 1
        yield list(_WORDINGS)[group - 1], match[group], text[match.end() : end]
        match = following


def _symptom(wording: str, op: str, text: str) -> Symptom:
    if wording.startswith("undefined"):
        return Symptom(op, Kind.MISSING_OP_DEF)
    if wording == "orphan":
        return Symptom(op, Kind.UNKNOWN_OP_WARNING)
    if wording.startswith("flex"):
        return Symptom(op, Kind.FLEX_MISSING)
    if wording == "attribute":
        name = re.match(r"(?:ibute)?['\"]?(\w{1,200}?)['\"]?(?:notin|whichisnot)", text)
        op = _first(text, rf"Op(?:<|&lt;)?name=({_OP});", rf"NodeDef:[^=]{{0,500}}=({_OP})\[")
        return Symptom(
            op, Kind.VERSION_SKEW, "", _types(op, text), attribute=name[1] if name else ""
        )
    op = op or _first(
        text,
        rf"Allkernelsregisteredforop({_OP}):",
        rf"Op:({_OP}?)Nodeattrs:",
        rf"(?:[Nn]ode[:.]|\}}\}})[^=\[]{{0,500}}=({_OP})\[",
        rf"\[Op:({_OP})\]",
        rf"^\.Node:\{{\{{node({_OP})\}}\}}",
    )
    devices = tuple(_first(text, r"Registereddevices:\[([\w,]{0,200})\]").split(","))
    asked = _first(text, r"^['\"]?(\w{1,20}?)['\"]?devices")
    listed = tuple(parse_kernels(op, text))
    symptom = Symptom(
        op,
        Kind.MISSING_KERNEL,
        asked or "CPU",
        _types(op, text),
        listed,
        tuple(filter(None, devices)),
        optimized=bool(_OPTIMIZERS.search(text[:1000])),
    )
    real = {kernel.device for kernel in listed if not kernel.device.startswith(("XLA", "TPU"))}
    usable = {symptom.device, "DEFAULT", *symptom.devices}
    # Eager execution lists every kernel, so a list with only XLA's has been cut short.
    cut_short = wording == "no_device" and listed and not real and not symptom.types
    if "attributesdidn'tmatch" in text or real & usable or cut_short:
        return replace(symptom, kind=Kind.TYPE_MISMATCH)
    if real or (wording == "pinned" and "Registeredkernels:" not in text):
        return replace(symptom, kind=Kind.DEVICE_MISMATCH)
    return symptom


def _first(text: str, *patterns: str) -> str:
    return next((found[1] for pattern in patterns if (found := re.search(pattern, text))), "")


def _types(op: str, text: str) -> Types:
    """The node's type attributes, from whichever way the message prints them."""
    starts = rf"withtheseattrs:\[|RequestedAttributes:|Nodeattrs:|={re.escape(op)}\["
    if not (start := re.search(starts, text)):
        return {}
    end = re.compile(r"Registered|\]\(|Allkernels|\]\]\[|$").search(text, start.end())
    return parse_types(text[start.end() : end.start() + 1 if end else None])
