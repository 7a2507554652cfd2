"""Collect the ops and kernel classes that a build must register, and write the header."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from resolver.check.header.review import MAX_BYTES
from resolver.errors import FindingError, InputError
from resolver.host.files import StrPath, decode, read_bytes
from resolver.host.templates import render
from resolver.index import Index
from resolver.plan import Plan
from resolver.plan.gaps import diagnose, open_need, serving_kernels

DEFAULT_OPS = "NoOp:NoOp,_Recv:RecvOp,_Send:SendOp"

_COMPARED = 400
"""How many characters of a name are compared. Compilers allow 512 nested constexpr calls."""
_OP_NAME = re.compile(r"[A-Za-z_][\w>]*")


@dataclass(frozen=True)
class Registry:
    """The ops and the kernel classes that a build is to register."""

    ops: frozenset[str] = frozenset()
    classes: frozenset[str] = frozenset()

    def __or__(self, other: "Registry") -> "Registry":
        return Registry(self.ops | other.ops, self.classes | other.classes)


def render_header(registry: Registry | None) -> str:
    """The text of `ops_to_register.h`. With None, the header registers everything."""

    def ordered(names: Iterable[str]) -> list[str]:
        # The header searches by bisection, and ignores spaces.
        keyed = {
            name.encode(errors="surrogateescape").replace(b" ", b""): name for name in sorted(names)
        }
        return [keyed[key] for key in sorted(keyed)]

    return render(
        "ops_to_register.h.j2",
        everything=registry is None,
        ops=ordered(registry.ops if registry else ()),
        classes=ordered(registry.classes if registry else ()),
        compared=_COMPARED,
    )


def registry_of(plan: Plan) -> Registry:
    """What a plan needs, and what TensorFlow's own tool would add for the same models."""
    ops = {provision.need.op for provision in plan.provisions}
    kernels = [provision.kernel for provision in plan.provisions if provision.kernel]
    for need in plan.needs.items:
        # A client may call a function that the graph does not, or keep a node's GPU pin.
        if need.dormant == "uncalled" or (need.device == "GPU" and not need.dormant):
            ops.update([need.op] if plan.index.op(need.op) else [])
            for device in {plan.needs.device, need.device or "CPU"}:
                kernels += serving_kernels(need, plan.index, device)
    return Registry(frozenset(ops), frozenset(kernel.class_name for kernel in kernels))


def parse_pairs(text: str) -> Registry:
    """`Op:Class,Op:Class`, as `--default_ops` takes it. Commas inside `<>` belong to the class."""
    ops, classes = set(), set()
    for pair in filter(str.strip, re.split(r",(?=\s*[\w>]+:(?!:))", text)):
        op, colon, name = (part.strip() for part in pair.partition(":"))
        if not colon or not _OP_NAME.fullmatch(op):
            raise InputError(
                f"--default_ops: {pair!r} is not a pair", "Write Op:KernelClass,... or all, or ''."
            )
        ops.add(op)
        classes.add(name.rstrip(","))
    return Registry(frozenset(ops), frozenset(classes - {""}))


def read_ops_list(path: StrPath, index: Index, device: str = "CPU") -> Registry:
    """A JSON list of `[op, class]` pairs or of ops, or one op to a line.

    An op that comes without a class gets every kernel that it has on the device.
    """
    ops, classes, problems = set(), set(), []
    for op, name in _listed(path):
        ops.add(op)
        need = open_need(op, {}, index)
        kernels = [k for each in {"CPU", device} for k in serving_kernels(need, index, each)]
        classes.update([name] if name else [kernel.class_name for kernel in kernels])
        if not name and not kernels:
            problems.append(diagnose(replace(need, variants=()), index, device))
    if problems:
        raise FindingError(
            f"{path}: " + "; ".join(gap.message for gap in problems), problems[0].advice
        )
    return Registry(frozenset(ops), frozenset(classes))


def _listed(path: StrPath) -> list[tuple[str, str]]:
    text = decode(read_bytes(path, MAX_BYTES)).strip()
    hint = 'An ops list is JSON such as [["Add", "BinaryOp<...>"]], or one op to a line.'
    items: Iterable[object]
    try:
        plain = re.sub(r"#.*", "", text).replace(",", " ").split()
        items = json.loads(text) if text.startswith("[") else plain
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not a list of ops: {error}", hint) from error
    if not text:
        raise InputError(f"{path}: this file is empty", hint)
    pairs = []
    for item in items:
        op, name = item if isinstance(item, list) and len(item) == 2 else (item, None)
        if not (isinstance(op, str) and _OP_NAME.fullmatch(op) and isinstance(name, str | None)):
            raise InputError(f"{path}: {str(item)[:60]!r} does not name an op", hint)
        pairs.append((op, name or ""))
    return pairs
