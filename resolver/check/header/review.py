"""Check an `ops_to_register.h` that TensorFlow's tool or ours wrote, even if it was edited."""

import re
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass

from resolver.check.verdict import Missing, Verdict, distinct, insertion_notes
from resolver.errors import InputError
from resolver.host.files import StrPath, decode, read_bytes
from resolver.plan import Kind, Plan, Provision

MAX_BYTES = 16 << 20

_STRING = r'"(?:[^"\\\n]|\\.)*"'
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*|/\*.*?(?:\*/|\Z)", re.S)
_CONDITIONAL = re.compile(r"^[ \t]*#[ \t]*(?:if|ifdef|ifndef|elif|else|undef)\b.*", re.M)
_OP_TEST = re.compile(rf"false|\(*(?:isequal\(op,({_STRING})\)|strcmp\(op,({_STRING})\)==0)\)*")
_OWN_TABLE = re.compile(r"\(::resolver_selection::Holds\(::resolver_selection::(\w+),(\d+),\w+\)\)")
_CLASSES = "kNecessaryOpKernelClasses"
_CONSTANTS = {"true": True, "1": True, "false": False, "0": False}
_HINT = (
    "Give an ops_to_register.h as print_selective_registration_header or `resolver header` "
    "writes it. Entries may be added and removed."
)


@dataclass(frozen=True)
class Table:
    """The names that one of the header's SHOULD_REGISTER macros accepts."""

    names: tuple[str, ...] = ()
    """The names without spaces, which the header ignores when it compares."""
    admits_all: bool = False
    is_bisected: bool = False

    def admits(self, name: str) -> bool:
        name = name.replace(" ", "")
        if self.is_bisected:
            # The header searches in the same way, so it misses an entry that is out of order.
            position = bisect_left(self.names, name)
            return self.names[position : position + 1] == (name,)
        return self.admits_all or name in self.names


@dataclass(frozen=True)
class ParsedHeader:
    ops: Table
    classes: Table
    has_gradients: bool


class _UnsupportedHeader(Exception):
    """The header uses a construct whose meaning we cannot be sure of."""


def read_header(path: StrPath) -> ParsedHeader:
    text = re.sub(r"\r\n?", "\n", decode(read_bytes(path, MAX_BYTES))).replace("\\\n", "")
    code = _COMMENT.sub(lambda match: match[1] or " ", text)
    try:
        header = ParsedHeader(
            _table(code, "SHOULD_REGISTER_OP", _tensorflow_ops),
            _table(code, "SHOULD_REGISTER_OP_KERNEL", _tensorflow_classes),
            _table(code, "SHOULD_REGISTER_OP_GRADIENT", lambda code, body: None).admits_all,
        )
        directives = [line.strip() for line in _CONDITIONAL.findall(code)]
        if unclear := directives[1:] if "ifndef" in "".join(directives[:1]) else directives:
            raise _UnsupportedHeader(f"what it registers depends on `{unclear[0]}`")
    except _UnsupportedHeader as error:
        raise InputError(
            f"{path}: resolver cannot interpret this header: {error}", _HINT
        ) from error
    return header


def _table(code: str, macro: str, read_theirs: Callable[[str, str], Table | None]) -> Table:
    bodies = re.findall(rf"^[ \t]*#[ \t]*define[ \t]+{macro}\b(?:\(.*?\))?(.*)", code, re.M)
    if not bodies:
        raise _UnsupportedHeader(f"it does not define {macro}")
    body = _compact(bodies[-1])
    if body.strip("()") in _CONSTANTS:
        return Table(admits_all=_CONSTANTS[body.strip("()")])
    if ours := _OWN_TABLE.fullmatch(body):
        return Table(_strings(code, ours[1])[: int(ours[2])], is_bisected=True)
    if table := read_theirs(code, body):
        return table
    raise _UnsupportedHeader(f"{macro} is not a plain list of names")


def _tensorflow_ops(code: str, body: str) -> Table | None:
    function = re.search(r"\bShouldRegisterOp\s*\([^)]*\)\s*\{\s*return\b([^;]*);\s*\}", code)
    if not function or not re.fullmatch(r"\(?ShouldRegisterOp\(\w+\)\)?", body):
        return None
    tests = [_OP_TEST.fullmatch(test) for test in _compact(function[1]).split("||")]
    names = (_unquoted(test[1] or test[2]) for test in tests if test and test.lastindex)
    return Table(tuple(names)) if all(tests) else None


def _tensorflow_classes(code: str, body: str) -> Table | None:
    if re.fullmatch(rf"\(?find_in<[^>]*sizeof[^>]*>::f\(\w+,{_CLASSES}\)\)?", body):
        return Table(_strings(code, _CLASSES))
    # The first releases searched one long string, with each class between two commas.
    joined = re.search(rf"\b{_CLASSES}\b[^=;]*=((?:\s*{_STRING})+)\s*;", code)
    if joined and body.startswith("(strstr("):
        pieces = (_unquoted(piece).strip(",") for piece in re.findall(_STRING, joined[1]))
        return Table(tuple(filter(None, pieces)))
    return None


def _strings(code: str, name: str) -> tuple[str, ...]:
    """The items of an array. Two strings with no comma between them are one, as in C++."""
    array = re.search(rf"\b{name}\s*\[\s*\]\s*=\s*\{{((?:{_STRING}|nullptr|[\s,])*)\}}", code)
    if not array:
        raise _UnsupportedHeader(f"{name} is not a plain list of names")
    items = re.findall(rf"(?:{_STRING}\s*)+", array[1])
    return tuple("".join(map(_unquoted, re.findall(_STRING, item))) for item in items)


def _unquoted(literal: str) -> str:
    return re.sub(r"""\\(["'\\])""", r"\1", literal[1:-1]).replace(" ", "")


def _compact(code: str) -> str:
    return "".join(code.split())


def check_header(plan: Plan, path: StrPath) -> Verdict:
    """Report what the plan needs and an `ops_to_register.h` would leave unregistered."""
    header = read_header(path)
    missing = [Missing.from_gap(gap) for gap in plan.gaps]
    risky = set()
    for provision in plan.provisions:
        if found := _excluded(provision, header, plan):
            if provision.certain:
                missing.append(found)
            elif found.kind is not Kind.MISSING_OP_DEF:
                risky.add(provision.need.op)
    why = "which the header registers without a kernel. If Run fails, regenerate the header."
    notes = list(insertion_notes(risky, missing, why))
    known = (kernel.class_name.replace(" ", "") for kernel in plan.index.all_kernels())
    if missing and (unknown := set(header.classes.names).difference(known)):
        notes.append(
            f"TensorFlow {plan.index.release.version} has no kernel class {min(unknown)}, which "
            "the header lists. Class names differ between releases: give --tf the one you build."
        )
    return Verdict(distinct(missing), (), tuple(notes))


def _excluded(provision: Provision, header: ParsedHeader, plan: Plan) -> Missing | None:
    need, kernel = provision.need, provision.kernel
    # The ops of system kernels, such as _Arg, are system ops too: no header can leave them out.
    is_system = any(each.system for each in plan.index.kernels(need.op))
    if not (is_system or header.ops.admits(need.op)):
        kind, message = Kind.MISSING_OP_DEF, "the header does not admit the op."
    elif kernel and not (kernel.system or header.classes.admits(kernel.class_name)):
        kind, message = Kind.MISSING_KERNEL, f"the header does not admit {kernel.class_name}."
    elif need.op == "SymbolicGradient" and not header.has_gradients:
        kind, message = Kind.MISSING_KERNEL, "SHOULD_REGISTER_OP_GRADIENT is false."
    else:
        return None
    return Missing(need, kind, message=message, is_excluded=True)
