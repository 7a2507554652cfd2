"""TensorFlow's registration errors in every wording since 0.9, and what each one shows.

All text here has been through `cleaning`, so it has no white space.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from resolver.dtypes import Types
from resolver.explain.records import Cause, Symptom
from resolver.explain.symbol_names import is_tensorflows, qualified_name
from resolver.history.add_ons import is_add_on_op
from resolver.history.ops import op_history
from resolver.index.summaries import parse_kernels, parse_types
from resolver.plan import Kind


class Message(NamedTuple):
    wording: str
    op: str
    """Empty if the wording's first words do not name it."""
    before: str
    """The text that leads up to it."""
    text: str
    """The text from its first words to the next message."""


_OP = r"[A-Za-z_][\w>]{0,200}"
_QUOTE = "['\"]{0,2}"
_DEVICE = r"XLA_[CG]PU(?:_JIT)?|XLA_TPU_JIT|[CGX]PU|DML|SYCL"
# What follows a name that is in quotes, or that a paste ends in.
_CLOSED = "['\"]|\\.\\.\\.|\u2026|$"
_OPTIMIZERS = re.compile(r"ArithmeticOptimizer/|ConstantFolding/|LayoutOptimizer|/unary_ops_comp")
_LOG_LINE = re.compile(r"([IWEF])(?:external/\w+/)?tensorflow/[\w/]{0,80}/(\w+)\.cc:\d+\]")


def _undefined(message: Message) -> Iterator[Symptom]:
    yield Symptom(_whole(message), Kind.MISSING_OP_DEF)


def _orphan(message: Message) -> Iterator[Symptom]:
    yield Symptom(message.op, Kind.UNKNOWN_OP_WARNING, warning=True)


def _flex(message: Message) -> Iterator[Symptom]:
    yield Symptom(_known_start(message.op) or message.op, Kind.FLEX_MISSING)


def _attribute(message: Message) -> Iterator[Symptom]:
    text = message.text
    name = _first(text, rf"^(?:ibute)?{_QUOTE}(\w{{1,200}}?){_QUOTE}(?:notin|whichisnot)")
    op = _first(text, rf"Op(?:<|&lt;)?name=({_OP});", rf"NodeDef:[^=]{{0,500}}=({_OP})\[")
    is_ignored = "whichisnot" in text[:220]
    yield Symptom(op, Kind.VERSION_SKEW, "", _types(op, text), attribute=name, warning=is_ignored)


def _no_kernel(message: Message) -> Iterator[Symptom]:
    wording, text = message.wording, message.text
    op = _whole(message) or _first(
        text,
        rf"Allkernelsregisteredforop({_OP}):",
        rf"Op:({_OP}?)Nodeattrs:",
        rf"(?:[Nn]ode[:.]|\}}\}})[^=\[]{{0,500}}=({_OP})\[",
        rf"\[Op:({_OP})\]",
        rf"^\.?Node:\{{\{{node({_OP})\}}\}}",
        rf"^:\{{\{{node({_OP})\}}\}}",
    )
    devices = _first(text, r"Registereddevices:\[([\w,]{0,200})\]").split(",")
    asked = _first(text, rf"^{_QUOTE}(\w{{1,20}}?){_QUOTE}devices", rf"^{_QUOTE}({_DEVICE})")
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
        yield replace(symptom, kind=Kind.TYPE_MISMATCH)
    elif real or (wording == "pinned" and "Registeredkernels:" not in text):
        yield replace(symptom, kind=Kind.DEVICE_MISMATCH)
    else:
        yield symptom


def _pinned(message: Message) -> Iterator[Symptom]:
    """The node that the message names may only share a device with the one that is at fault."""
    (named,) = _no_kernel(message)
    culprits = _lacking(named.device, message.text)
    if named.op in culprits or not culprits:
        yield named
    else:
        yield from _colocated(culprits, named.device)


def _colocation(message: Message) -> Iterator[Symptom]:
    asked = _first(message.text[:200], rf"(?i)[/:]({_DEVICE}):\d").upper() or "GPU"
    # Where the group has no device in common, no device was asked for: GPUs are the usual lack.
    device = asked if message.wording == "colocated" else "GPU"
    yield from _colocated(_lacking(device, message.text) or [""], device)


def _colocated(ops: list[str], device: str) -> Iterator[Symptom]:
    return (Symptom(op, Kind.DEVICE_MISMATCH, device, wording="colocated") for op in ops)


def _lacking(device: str, text: str) -> list[str]:
    """The members of a colocation group whose row in its table lacks a device."""
    start = re.search(
        r"typesand(?:supported)?devices:(?:RootMember\(.{0,2000}?possible_devices_=\[.*?\])?", text
    )
    row = re.compile(rf"([A-Z_][\w>]{{0,200}}):((?:{_DEVICE})*)")
    members, position = [], start.end() if start else len(text)
    # The table has no end mark. Rows have short names, unlike the prose that follows it.
    while (found := row.match(text, position)) and found[1] not in ("Op", "Node"):
        position = found.end()
        devices = re.findall(_DEVICE, found[2])
        if device not in devices and (devices or _is_known(found[1])):
            members.append(found[1])
    return members


def _duplicate_kernel(message: Message) -> Iterator[Symptom]:
    op = _first(message.text, rf"op:['\"]({_OP})['\"]", rf"=({_OP})\[", rf"\[Op:({_OP})\]")
    yield Symptom(op, Cause.DUPLICATE_KERNEL, _first(message.text, r"device_type:['\"](\w{1,20})"))


def _duplicate_op(message: Message) -> Iterator[Symptom]:
    unglued = re.split(r"Aborted|Fatal|Traceback|20\d\d", message.op)[0]
    yield Symptom(_known_start(message.op) or unglued, Cause.DUPLICATE_KERNEL)


def _no_factory(message: Message) -> Iterator[Symptom]:
    target = _first(message.text[:400], r"target:\"([^\"]{0,200})\"")
    others = _first(message.text, r"Registeredfactoriesare\{([\w,]{0,200})\}").split(",")
    yield Symptom("", Cause.NO_SESSION_FACTORY, subject=target, devices=tuple(filter(None, others)))


def _link(message: Message) -> Iterator[Symptom]:
    symbol = message.op or message.text[:4000]
    library = _first(message.before, r"([\w./+-]{1,200}\.(?:so|dylib))[^/]{0,20}$")
    name = qualified_name(symbol)
    # A library of ops that misses any symbol at all was built for another TensorFlow.
    if name and (is_tensorflows(name) or "tensorflow" in library):
        on_gpu = "GpuDevice" in symbol.partition("(")[0]
        yield Symptom("", Cause.LINK_ERROR, "GPU" * on_gpu, subject=name, source=library)


# Each wording's first words, with one group: the op if they name it, else nothing.
WORDINGS: dict[str, tuple[str, Callable[[Message], Iterator[Symptom]]]] = {
    "no_kernel": (
        rf"NoOpKernelwasregisteredtosupportOp{_QUOTE}({_OP}?)(?={_CLOSED}|usedby|withthese)",
        _no_kernel,
    ),
    "not_on_device": (rf"Noregistered{_QUOTE}({_OP}?){_QUOTE}OpKernel(?:for|$)", _no_kernel),
    "no_device": (r"Couldnotfind(?:valid)?devicefornode()", _no_kernel),
    "unplaceable": (
        rf"NodehadnoOpKernelregistered\w{{0,30}}:Operationwas({_OP}?)andinputs",
        _no_kernel,
    ),
    "pinned": (r"nosupportedkernelfor(?=\w{1,20}?devicesisavailable)()", _pinned),
    "colocated": (r"colocatedwithagroupofnodesthatrequiredincompatibledevice()", _colocation),
    "uncolocatable": (r"nodevicetypesupportsbothofthosenodes()", _colocation),
    "undefined": (rf"Optypenotregistered{_QUOTE}({_OP}?)(?={_CLOSED}|inbinary)", _undefined),
    "undefined_in_python": (rf"Noopnamed({_OP}?)(?=indefinedoperations)", _undefined),
    "undefined_in_metagraph": (rf"op_dict\[node\.op\]KeyError:u?'({_OP})(?=')", _undefined),
    "orphan": (rf"OpKernel\(['\"]?op:['\"]({_OP})['\"].{{0,1000}}?\)forunknownop", _orphan),
    "attribute": (r"NodeDefmentionsattr()", _attribute),
    "flex": (rf"Nodenumber\d{{1,9}}\(Flex({_OP})", _flex),
    "flex_unresolved": (rf"unresolvedcustomop:Flex({_OP})", _flex),
    "flex_unknown": (rf"customopforname'Flex({_OP})", _flex),
    "flex_unnamed": (r"TensorFlowop(?:s|\(s\))[^.]{0,60}?notsupportedbythisinterpreter()", _flex),
    "duplicate_kernel": (r"MultipleOpKernelregistrationsmatch()", _duplicate_kernel),
    "duplicate_op": (rf"Opwithname({_OP})", _duplicate_op),
    "no_factory": (r"Nosessionfactoryregisteredforthegiven()", _no_factory),
    "undefined_reference": (r"undefined(?:referenceto|symbol:)['\"]?()", _link),
    "unresolved_symbol": (r"unresolvedexternalsymbol['\"]?()", _link),
    "symbol_not_found": (r"Symbolnotfound:()", _link),
    "symbol_not_flat": (r"symbolnotfoundinflatnamespace['(]()", _link),
    "symbol_not_located": (r"cannotlocatesymbol\"()", _link),
    "symbol_referenced": (r"\"([^\"]{1,4000})\",referencedfrom:", _link),
}
# Every wording has at least two of these, so a line break cannot hide them all.
HINTS = (
    *("ernel", "egister", "evice", "NodeDef", "mention", "Flex", "TensorFlow", "Op type"),
    *("custom op", "failed to prep", "interpreter", "unknown op", "Could not find"),
    *("No op", "in defined", "operations.", "op_dict", "KeyError", "olocat", "Op with", "exists"),
    *("EXISTS", "factory", "ndefined", "eference", "ymbol", "nresolved", "not found", "locate"),
)


def symptoms_of(message: Message) -> Iterator[Symptom]:
    # Markdown's other way to write bold. A function's name only starts with two underscores.
    op = re.sub(r"^__(\w+)__$", r"\1", message.op)
    for symptom in WORDINGS[message.wording][1](message._replace(op=op)):
        warning = symptom.warning or _was_survived(message.before)
        yield replace(symptom, wording=symptom.wording or message.wording, warning=warning)


def _was_survived(before: str) -> bool:
    """Whether a message is in a line of TensorFlow's log that it goes on after."""
    *_, line = None, *_LOG_LINE.finditer(before)
    if not line or re.search(r"Error[:(]|Exception|Traceback", before[line.end() :]):
        return False
    # A rewrite that fails is dropped. OP_REQUIRES logs a warning, but fails the run.
    return line[2] == "meta_optimizer" or (line[1] in "IW" and line[2] != "op_kernel")


def _whole(message: Message) -> str:
    """The op, unless the text ends in its name and may have cut that short."""
    is_last = message.text[:1] in ("", ".", "\u2026") and message.wording != "not_on_device"
    return "" if is_last and not _is_known(message.op) else message.op


def _is_known(op: str) -> bool:
    return bool(op_history(op).defined) or is_add_on_op(op)


def _known_start(text: str) -> str:
    """The op that a text starts with, where the next line's first word may be joined to it."""
    ends = [found.start() for found in re.finditer(r"Aborted|Fatal|Node|ERROR|E/|20\d\d|$", text)]
    return next((text[:end] for end in reversed(ends) if _is_known(text[:end])), "")


def _first(text: str, *patterns: str) -> str:
    return next((found[1] for pattern in patterns if (found := re.search(pattern, text))), "")


def _types(op: str, text: str) -> Types:
    """The node's type attributes, from whichever way the message prints them."""
    starts = rf"withtheseattrs:\[|RequestedAttributes:|Nodeattrs:|={re.escape(op)}\["
    if not (start := re.search(starts, text)):
        return {}
    end = re.compile(r"Registered|\]\(|Allkernels|\]\]\[|$").search(text, start.end())
    return parse_types(text[start.end() : end.start() + 1 if end else None])
