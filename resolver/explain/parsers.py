"""Parsers that extract the op, device, dtypes and listed kernels from each kind of error.

All text here has been through `cleaning`, so it has no white space.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from resolver import dtypes
from resolver.dtypes import Types
from resolver.explain.records import Cause, Symptom
from resolver.explain.symbol_names import (
    LONGEST_SYMBOL,
    dependency_of,
    is_tensorflows,
    qualified_name,
)
from resolver.index.history.add_ons import is_add_on_op
from resolver.index.history.ops import op_history
from resolver.index.summaries import parse_kernels, parse_types
from resolver.plan import Kind


class Message(NamedTuple):
    wording: str
    op: str
    """The op's name, or empty if the start of the message does not give it."""
    before: str
    """The text before the message."""
    text: str
    """The text after the message's opening words, up to the next message."""


OP = r"[A-Za-z_][\w>]{0,200}"
QUOTE = "['\"]{0,2}"
_DEVICE = r"XLA_[CG]PU(?:_JIT)?|XLA_TPU_JIT|[CGX]PU|DML|SYCL"
_OPTIMIZERS = re.compile(r"ArithmeticOptimizer/|ConstantFolding/|LayoutOptimizer|/unary_ops_comp")


def undefined(message: Message) -> Iterator[Symptom]:
    yield Symptom(_complete_op_name(message), Kind.MISSING_OP_DEF)


def undefined_in_eager(message: Message) -> Iterator[Symptom]:
    yield Symptom(first_match(message.before[-210:], rf"'({OP})'$"), Kind.MISSING_OP_DEF)


def reduced_build(message: Message) -> Iterator[Symptom]:
    """The advice of resolver's own library, which may follow an error that has no wording here."""
    cast = re.search(r"Cast([a-z\d]{1,12}?)to([a-z\d]{1,12})isnotsupported", message.before)
    if cast is None:
        yield Symptom("", Kind.MISSING_KERNEL)
    elif "string" not in cast.groups():  # No build casts strings.
        types = {"DstT": dtypes.from_spelling(cast[2]), "SrcT": dtypes.from_spelling(cast[1])}
        yield Symptom("Cast", Kind.TYPE_MISMATCH, "CPU", types)


def left_out_function(message: Message) -> Iterator[Symptom]:
    name = first_match(message.before[-100:], r".*(TFE?_\w+)$")
    flag = "--eager" if "--eager" in message.text[:30] else ""
    yield Symptom("", Cause.LINK_ERROR, subject=name, remedy=flag)


def undeclared(message: Message) -> Iterator[Symptom]:
    """A binding's compiler or loader does not find a name of the C API."""
    # A dtype's name is in capitals, so it ends where the next line's path is joined to it.
    dtype, function = r"^(TF_[A-Z][A-Z\d_]{1,40})(?![A-Z\d_])", r"^(TFE?_\w{1,80}?)(?:refers|\b)"
    if name := first_match(message.text, dtype, function):
        yield Symptom("", Kind.VERSION_SKEW, subject=name, wording="binding")


def undeclared_dtype(message: Message) -> Iterator[Symptom]:
    """In C, a name may also be undeclared for want of an #include. A recent dtype seldom is."""
    name = first_match(message.before[-40:], r"'TF_(\w+)':?(?:useof|wasnot|un)?$")
    name = first_match(message.text, r"^identifier'TF_(\w+)'") or name
    if f"DT_{name}" in set(dtypes.BY_NUMBER[1:]) - set(dtypes.IN_EVERY_RELEASE):
        yield Symptom("", Kind.VERSION_SKEW, subject=f"TF_{name}", wording="binding")


def orphan(message: Message) -> Iterator[Symptom]:
    yield Symptom(message.op, Kind.UNKNOWN_OP_WARNING, warning=True)


def flex(message: Message) -> Iterator[Symptom]:
    yield Symptom(_leading_op(message.op) or message.op, Kind.FLEX_MISSING)


def attribute(message: Message) -> Iterator[Symptom]:
    text = message.text
    name = first_match(text, rf"^(?:ibute)?{QUOTE}(\w{{1,200}}?){QUOTE}(?:notin|whichisnot)")
    op = first_match(text, rf"Op(?:<|&lt;)?name=({OP});", rf"NodeDef:[^=]{{0,500}}=({OP})\[")
    # A web page takes `<name=...>` for a tag and drops it. Nodes are mostly named after their op.
    guess = first_match(text, r"\{\{node(?:[^{}]{0,500}/)?([A-Za-z\d]+)(?:_\d+)?\}\}")
    op = op or (guess if op_history(guess).having(name) else "")
    is_ignored = "whichisnot" in text[:220]
    yield Symptom(op, Kind.VERSION_SKEW, "", _types(op, text), attribute=name, warning=is_ignored)


def no_kernel(message: Message) -> Iterator[Symptom]:
    wording, text = message.wording, message.text
    op = _complete_op_name(message) or first_match(
        text,
        rf"Allkernelsregisteredforop({OP}):",
        rf"Op:({OP}?)Nodeattrs:",
        rf"(?:[Nn]ode[:.]|\}}\}})[^=\[]{{0,500}}=({OP})\[",
        rf"\[Op:({OP})\]",
        rf"^\.?Node:\{{\{{node({OP})\}}\}}",
        rf"^:\{{\{{node({OP})\}}\}}",
    )
    devices = first_match(text, r"Registereddevices:\[([\w,]{0,200})\]").split(",")
    asked = first_match(text, rf"^{QUOTE}(\w{{1,20}}?){QUOTE}devices", rf"^{QUOTE}({_DEVICE})")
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
    if _lacks_layout(symptom, text):
        yield replace(symptom, kind=Kind.DEVICE_MISMATCH, wording="channels_first")
    elif "attributesdidn'tmatch" in text or real & usable or cut_short:
        yield replace(symptom, kind=Kind.TYPE_MISMATCH)
    elif real or (wording == "pinned" and "Registeredkernels:" not in text):
        yield replace(symptom, kind=Kind.DEVICE_MISMATCH)
    else:
        yield symptom


def _lacks_layout(symptom: Symptom, text: str) -> bool:
    """Whether the node has channels-first data, and the CPU's kernels are registered for others."""
    layout = first_match(text, r"data_format=['\"](NCD?HW)['\"]")
    layouts = [k.constraints.get("data_format") for k in symptom.listed if k.device == "CPU"]
    is_refused = bool(layouts) and all(each and layout not in each for each in layouts)
    return bool(layout) and symptom.device == "CPU" and is_refused


def pinned(message: Message) -> Iterator[Symptom]:
    """Parse a placement error. The named node may only be colocated with the faulty one."""
    (named,) = no_kernel(message)
    culprits = _lacking(named.device, message.text)
    if named.op in culprits or not culprits:
        yield named
    else:
        for op in culprits:
            yield Symptom(op, Kind.DEVICE_MISMATCH, named.device, wording="colocated")


def colocation(message: Message) -> Iterator[Symptom]:
    asked = first_match(message.text[:200], rf"(?i)[/:]({_DEVICE}):\d").upper() or "GPU"
    # If the group has no device in common, the message names none. Usually the GPU is missing.
    device = asked if message.wording == "colocated" else "GPU"
    for op in _lacking(device, message.text) or [""]:
        yield Symptom(op, Kind.DEVICE_MISMATCH, device, wording="colocated")


def _lacking(device: str, text: str) -> list[str]:
    """The members of a colocation group whose row in its table lacks a device."""
    start = re.search(
        r"typesand(?:supported)?devices:(?:RootMember\(.{0,2000}?possible_devices_=\[.*?\])?", text
    )
    row = re.compile(rf"([A-Z_][\w>]{{0,200}}):((?:{_DEVICE})*)")
    members, position = [], start.end() if start else len(text)
    # The table has no end mark: it goes on for as long as the text reads as rows.
    while (found := row.match(text, position)) and found[1] not in ("Op", "Node"):
        position = found.end()
        devices = re.findall(_DEVICE, found[2])
        if device not in devices and (devices or _is_known(found[1])):
            members.append(found[1])
    return members


def duplicate_kernel(message: Message) -> Iterator[Symptom]:
    op = first_match(message.text, rf"op:['\"]({OP})['\"]", rf"=({OP})\[", rf"\[Op:({OP})\]")
    yield Symptom(
        op, Cause.DUPLICATE_KERNEL, first_match(message.text, r"device_type:['\"](\w{1,20})")
    )


def duplicate_op(message: Message) -> Iterator[Symptom]:
    if "exists" not in message.before[-30:].lower():
        return
    unglued = re.split(r"Aborted|Fatal|Traceback|20\d\d", message.op)[0]
    yield Symptom(_leading_op(message.op) or unglued, Cause.DUPLICATE_KERNEL)


def no_factory(message: Message) -> Iterator[Symptom]:
    target = first_match(message.text[:400], r"target:\"([^\"]{0,200})\"")
    others = first_match(message.text, r"Registeredfactoriesare\{([\w,]{0,200})\}").split(",")
    yield Symptom("", Cause.NO_SESSION_FACTORY, subject=target, devices=tuple(filter(None, others)))


def not_compiled(message: Message) -> Iterator[Symptom]:
    if found := re.match(rf"({_DEVICE}):({OP}(?:,{OP})*)", message.text):
        for op in dict.fromkeys(found[2].split(",")):
            yield Symptom(_leading_op(op) or op, Kind.MISSING_KERNEL, found[1])


def lite_custom(message: Message) -> Iterator[Symptom]:
    if message.op.startswith("Flex"):
        yield from flex(message._replace(op=message.op.removeprefix("Flex")))
    else:
        op = _leading_op(message.op) or re.split("Node|ERROR", message.op)[0]
        yield Symptom(op, Kind.MISSING_OP_DEF, wording="lite_custom")


def lite_builtin(message: Message) -> Iterator[Symptom]:
    version = first_match(message.text, r"^version'(\d{1,4})")
    yield Symptom(message.op, Kind.VERSION_SKEW, subject=version)


def link(message: Message) -> Iterator[Symptom]:
    yield from _undefined_symbol(message.text.lstrip("'\"("), message)


def apple_link(message: Message) -> Iterator[Symptom]:
    yield from _undefined_symbol(message.before.rpartition('"')[2], message)


def _undefined_symbol(symbol: str, message: Message) -> Iterator[Symptom]:
    # A loader names the library that wanted the symbol just before. A linker names an object.
    library = first_match(message.before[-400:], r"([\w./+-]{1,200}\.(?:so|dylib))[^/]{0,20}$")
    name = qualified_name(symbol[:LONGEST_SYMBOL])
    if is_tensorflows(name) or (name and "tensorflow" in library):
        on_gpu = "GpuDevice" in symbol.partition("(")[0]
        yield Symptom("", Cause.LINK_ERROR, "GPU" * on_gpu, subject=name, source=library)
    elif (prefix := dependency_of(symbol)) and "tensorflow" in message.before + message.text[:1000]:
        yield Symptom("", Cause.LINK_ERROR, subject=prefix)


def _complete_op_name(message: Message) -> str:
    """The op's name, or empty if the log ends in the name and may have truncated it."""
    is_last = message.text[:1] in ("", ".", "\u2026") and message.wording != "not_on_device"
    return "" if is_last and not _is_known(message.op) else message.op


def _is_known(op: str) -> bool:
    return bool(op_history(op).defined) or is_add_on_op(op)


def _leading_op(text: str) -> str:
    """The known op that a text starts with. The next line's first word may be joined to it."""
    ends = [found.start() for found in re.finditer(r"Aborted|Fatal|Node|ERROR|E/|20\d\d|$", text)]
    return next((text[:end] for end in reversed(ends) if _is_known(text[:end])), "")


def first_match(text: str, *patterns: str) -> str:
    return next((found[1] for pattern in patterns if (found := re.search(pattern, text))), "")


def _types(op: str, text: str) -> Types:
    """The node's type attributes, from whichever way the message prints them."""
    starts = rf"withtheseattrs:\[|RequestedAttributes:|Nodeattrs:|={re.escape(op)}\["
    if not (start := re.search(starts, text)):
        return {}
    end = re.compile(r"Registered|\]\(|Allkernels|\]\]\[|$").search(text, start.end())
    return parse_types(text[start.end() : end.start() + 1 if end else None])
