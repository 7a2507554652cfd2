"""Turns recorded calls of kernels into cases: small graphs, each with its feeds and fetches.

A call whose inputs and outputs are plain tensors is a case by itself. Calls that share a resource,
a variant or a reference form one case, in which they run in the order of the recording.
"""

import base64
import random
import struct
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy
import tensorflow as tf
from google.protobuf.message import DecodeError
from tensorflow.core.framework.graph_pb2 import GraphDef

from resolver.reference.worker import tensors

_MAX_CALLS_IN_A_CASE = 80
_MAX_FAILURES_OF_A_GROUP = 3
_CASES_OF_A_KIND = 16
# These only hand a value on inside an executor, end the process, or delete their input files.
_NOT_REPLAYED = frozenset(
    """
    _Arg _Retval _DeviceArg _DeviceRetval _Send _Recv _EagerConst Abort Enter Exit LoopCond Merge
    NextIteration Placeholder PlaceholderV2 RefEnter RefExit RefMerge RefNextIteration RefSwitch
    Switch MergeV2Checkpoints
    """.split()  # noqa: SIM905
)


class Kind(NamedTuple):
    op: str
    dtypes: tuple[tuple[str, int], ...]
    succeeded: bool


@dataclass(frozen=True)
class Case:
    name: str
    graph: bytes
    step: dict[str, Any]
    """The feeds, fetches and targets, as the verifier's protocol has them."""
    kinds: frozenset[Kind]
    ops: frozenset[str]
    """The ops of its nodes, and of the functions that they call."""


class _Call:
    def __init__(self, record: bytes) -> None:
        graph = GraphDef.FromString(record)
        self.node, self.library = graph.node[0], graph.library
        attrs = self.node.attr
        self.outputs = [token.decode(errors="replace") for token in attrs["_outputs"].list.s]
        types = sorted((name, a.type) for name, a in attrs.items() if a.type)
        self.kind = Kind(self.node.op, tuple(types), attrs["_succeeded"].b)
        # For each input that is no plain tensor, the call and the output that it comes from.
        self.sources: dict[str, tuple[_Call, int]] = {}
        self.group = [self]


def sampled_cases(recordings: Iterable[Path]) -> list[Case]:
    """A seeded sample, with several cases for each op and dtypes, and for its errors."""
    candidates = [
        (f"{recording.name}#{number}", calls)
        for recording in recordings
        for number, calls in enumerate(_sequences(recording))
    ]
    random.Random(0).shuffle(candidates)
    # Empty tensors, NaN and infinity must not be crowded out by ordinary values.
    taken: Counter[tuple[Kind, bool]] = Counter()
    cases = []
    for name, calls in candidates:
        is_edge = len(calls) == 1 and any(map(_is_edge, calls[0].node.attr["_tensors"].list.tensor))
        keys = {(call.kind, is_edge) for call in calls}
        if min(taken[key] for key in keys) < _CASES_OF_A_KIND:
            taken.update(keys)
            cases.append(_case(name, calls))
    return sorted(cases, key=lambda case: case.name)


def _is_edge(proto: Any) -> bool:
    tensor = _feed("", proto)
    if tensors.is_inexact(tensor) and not numpy.isfinite(tensors.elements(tensor)).all():
        return True
    return 0 in tensor["shape"]


def _tests(recording: Path) -> Iterator[list[_Call]]:
    data, position = recording.read_bytes(), 0
    calls: list[_Call] = []
    while position + 8 <= len(data):
        (size,) = struct.unpack_from("<q", data, position)
        position += 8 + size
        if not size:
            yield calls
            calls = []
        elif position <= len(data):
            # An uninitialized bool, as `Empty` gives, may be written as an invalid varint.
            with suppress(DecodeError):
                calls.append(_Call(data[position - size : position]))
    yield calls


def _sequences(recording: Path) -> Iterator[list[_Call]]:
    """The calls of each case. Only the last of them may be one that failed."""
    for calls in _tests(recording):
        linked = _linked([call for call in calls if call.node.op not in _NOT_REPLAYED])
        groups: dict[int, list[_Call]] = {}
        for call in linked:
            groups.setdefault(id(call.group), []).append(call)
        for group in groups.values():
            succeeded: list[_Call] = []
            failures = 0
            for call in group[:_MAX_CALLS_IN_A_CASE]:
                if call.kind.succeeded:
                    succeeded.append(call)
                elif (failures := failures + 1) <= _MAX_FAILURES_OF_A_GROUP:
                    yield [*succeeded, call]
            if succeeded:
                yield succeeded


def _linked(calls: Iterable[_Call]) -> list[_Call]:
    """Finds where each token comes from. Calls with a token of unknown origin are left out."""
    producers: dict[str, tuple[_Call, int]] = {}
    kept = []
    for call in calls:
        tokens = set(filter(None, call.node.input))
        if not tokens <= producers.keys() or _opens_again(call, producers):
            continue
        if tokens and call.node.op == "Identity":
            continue
        call.sources = {token: producers[token] for token in tokens}
        for source, _ in call.sources.values():
            _join(source, call)
        for index, token in enumerate(call.outputs if call.kind.succeeded else ()):
            is_handed_on = token in tokens and not token.startswith("variant")
            if token not in ("", "unknown") and not is_handed_on:
                producers[token] = (call, index)
        kept.append(call)
    return kept


def _opens_again(call: _Call, producers: dict[str, tuple[_Call, int]]) -> bool:
    """Every run of a session executes the node that names a variable or a queue once more."""
    token = call.outputs[0] if call.outputs else ""
    is_named = token.startswith(("resource", "ref")) and not call.node.input
    return is_named and token in producers and producers[token][0].node.name == call.node.name


def _join(first: _Call, second: _Call) -> None:
    small, large = sorted((first.group, second.group), key=len)
    if small is not large:
        large += small
        for call in small:
            call.group = large


def _feed(name: str, proto: Any) -> dict[str, Any]:
    if proto.tensor_content:
        shape = [dim.size for dim in proto.tensor_shape.dim]
        data = base64.b64encode(proto.tensor_content).decode()
        return {"name": name, "dtype": proto.dtype, "shape": shape, "data": data}
    return tensors.encode(name, tf.as_dtype(proto.dtype), tf.make_ndarray(proto))


def _case(name: str, calls: Sequence[_Call]) -> Case:
    graph = GraphDef()
    graph.versions.producer = tf.version.GRAPH_DEF_VERSION
    names = {call: f"{call.node.op.lstrip('_')}_{number}" for number, call in enumerate(calls)}
    feeds: list[dict[str, Any]] = []
    functions: dict[str, Any] = {}
    # A reference shows later assignments, so only its last value is fetched.
    fetches: dict[str, str] = {}
    for number, call in enumerate(calls):
        node = graph.node.add(name=names[call], op=call.node.op)
        for key, value in call.node.attr.items():
            if not key.startswith("_") or key == "_kernel":
                node.attr[key].CopyFrom(value)
        given = iter(call.node.attr["_tensors"].list.tensor)
        for token in call.node.input:
            if token:
                source, index = call.sources[token]
                node.input.append(f"{names[source]}:{index}")
                continue
            feeds.append(_feed(f"input_{len(feeds)}", next(given)))
            placeholder = graph.node.add(name=feeds[-1]["name"], op="Placeholder")
            placeholder.attr["dtype"].type = feeds[-1]["dtype"]
            # With no stated shape, a wrong input gets past shape inference and reaches the kernel.
            # Shape inference also refuses a scalar of unknown value where it expects a shape.
            if call.kind.succeeded and feeds[-1]["shape"]:
                shape = tf.TensorShape(feeds[-1]["shape"])
                placeholder.attr["shape"].shape.CopyFrom(shape.as_proto())
            node.input.append(placeholder.name)
        if number:
            node.input.append(f"^{names[calls[number - 1]]}")
        for index, token in enumerate(call.outputs):
            if not token or (token.startswith("ref") and token in call.sources):
                fetches[token or f"{node.name}:{index}"] = f"{node.name}:{index}"
        functions |= {function.signature.name: function for function in call.library.function}
    graph.library.function.extend(functions.values())
    step = {
        "feeds": feeds,
        "fetches": [{"name": fetch} for fetch in fetches.values()],
        "targets": [names[calls[-1]]],
    }
    inner = (node for function in functions.values() for node in function.node_def)
    ops = frozenset(node.op for node in (*graph.node, *inner)).difference(functions)
    return Case(name, graph.SerializeToString(), step, frozenset(c.kind for c in calls), ops)
