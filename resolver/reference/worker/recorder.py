"""Runs a model in Python TensorFlow, and records the inputs and outputs for a library to match."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy
import tensorflow

from resolver.reference.worker.inputs import seeded_inputs
from resolver.reference.worker.loading import load

_TIMEOUT_MS = 60_000
_MOST_SINGLE_RUNS = 24
_OPAQUE = (tensorflow.resource, tensorflow.variant)
# Verification must change nothing on disk, and no library can call back into Python.
_NOT_RUN = re.compile(r"Save|Write(?!r)|Merge.*Checkpoints|.*SummaryFileWriter|.*PyFunc|.*ToTFRec")
_FILLS_TABLE = re.compile(r"InitializeTable|LookupTableImport")
_CHANGES_STATE = re.compile(
    r"Assign|(Resource)?(Sparse)?Apply|LookupTable(Insert|Remove|Import)|ResourceScatter"
    r"|Scatter(Nd)?(Update|Add|Sub|Mul|Div|Min|Max)"
)


class _Recorder:
    """One session, and the runs of it that succeeded."""

    def __init__(self, graph_def: Any, given: dict[str, Any]) -> None:
        self.graph = tensorflow.Graph()
        with self.graph.as_default():
            tensorflow.import_graph_def(graph_def, name="")
        self._given = given
        # An operation's `node_def` is a fresh copy each time, weights included.
        self._nodes = {node.name: node for node in graph_def.node}
        self._functions = {f.signature.name: f for f in graph_def.library.function}
        self._op_names: dict[str, set[str]] = {}
        self._session = self._new_session()
        self._runs: list[tuple[dict[str, Any], list[str], list[str]]] = []
        self.errors: list[str] = []

    def _new_session(self) -> Any:
        config = tensorflow.compat.v1.ConfigProto(
            allow_soft_placement=True, operation_timeout_in_ms=_TIMEOUT_MS
        )
        return tensorflow.compat.v1.Session(graph=self.graph, config=config)

    def ancestors(self, names: Iterable[str]) -> list[Any]:
        found: dict[str, Any] = {}
        pending = [self.graph.get_operation_by_name(name.partition(":")[0]) for name in names]
        while pending:
            op = pending.pop()
            if op.name not in found:
                found[op.name] = op
                pending += [tensor.op for tensor in op.inputs] + list(op.control_inputs)
        return list(found.values())

    def may_run(self, name: str, ops: re.Pattern[str]) -> bool:
        """Whether running a node, or fetching one of its tensors, may execute such an op."""
        node = name.partition(":")[0]
        if node not in self._op_names:
            self._op_names[node] = self._find_op_names(node)
        return any(map(ops.match, self._op_names[node]))

    def _find_op_names(self, name: str) -> set[str]:
        """The ops that running a node may execute, those in functions included."""
        names: set[str] = set()
        pending = [self._nodes[op.name] for op in self.ancestors([name])]
        while pending:
            node = pending.pop()
            called = [f.name for attr in node.attr.values() for f in (attr.func, *attr.list.func)]
            for other in {node.op, *called} - names:
                names.add(other)
                pending += self._functions[other].node_def if other in self._functions else []
        return names - set(self._functions)

    def record(self, fetches: list[str], targets: list[str], fixed: dict[str, Any]) -> bool:
        """Try inputs until some give finite outputs, or failing that, any outputs."""
        ops = self.ancestors([*fetches, *targets])
        feeds = {f"{op.name}:0": self._given[op.name] for op in ops if op.name in self._given}
        feeds.update(fixed)
        open_ = [op for op in ops if op.type == "Placeholder" and f"{op.name}:0" not in feeds]
        accepted, errors = [], []
        for guess in seeded_inputs([op.node_def for op in open_]):
            attempt = {**feeds, **{f"{name}:0": value for name, value in guess.items()}}
            try:
                values, _ = self._session.run((fetches, targets), attempt)
            except (tensorflow.errors.OpError, ValueError) as error:
                errors.append(_gist(error))
                if isinstance(error, tensorflow.errors.DeadlineExceededError):
                    break
                continue
            accepted.append(attempt)
            if all(map(_is_telling, values)):
                accepted.reverse()
                break
        if accepted:
            self._runs.append((accepted[0], fetches, targets))
        else:
            self.errors += errors[:1] or ["no value can be made up for one of its placeholders"]
        return bool(accepted)

    def steps(self) -> list[dict[str, Any]]:
        """The runs again, in two fresh sessions: what differs between those is random."""
        first, second = self._new_session(), self._new_session()
        steps = []
        for feeds, fetches, targets in self._runs:
            values, again = (s.run((fetches, targets), feeds)[0] for s in (first, second))
            outputs = [self._encoded(name, values[i]) for i, name in enumerate(fetches)]
            for position, output in enumerate(outputs):
                output["random"] = output != self._encoded(output["name"], again[position])
            inputs = [self._encoded(name, value) for name, value in feeds.items()]
            steps.append({"feeds": inputs, "fetches": outputs, "targets": targets})
        return steps

    def _encoded(self, name: str, value: Any) -> dict[str, Any]:
        """A tensor, with its content as a TensorProto's `tensor_content` has it."""
        dtype = self.graph.get_tensor_by_name(name).dtype.base_dtype
        array = numpy.asarray(value, dtype.as_numpy_dtype)
        if dtype == tensorflow.string:
            items = [tensorflow.compat.as_bytes(item) for item in array.flat]
            data = b"".join([*(_varint(len(item)) for item in items), *items])
        else:
            data = array.tobytes()
        text = base64.b64encode(data).decode()
        return {"name": name, "dtype": dtype.as_datatype_enum, "shape": array.shape, "data": text}


def main(request: dict[str, Any]) -> dict[str, Any]:
    tensorflow.compat.v1.disable_eager_execution()
    model = load(Path(request["model"]), request["format"])
    if request["graph"]:
        Path(request["graph"]).write_bytes(model.graph.SerializeToString())
    given = dict(numpy.load(request["inputs"])) if request["inputs"] else {}
    recorder = _Recorder(model.graph, {name.partition(":")[0]: given[name] for name in given})
    ops = recorder.graph.get_operations()
    for feeds, targets in model.setup:
        recorder.record([], targets, feeds)
    read = {op.name for user in ops for op in (*(t.op for t in user.inputs), *user.control_inputs)}
    sinks = [
        op
        for op in ([] if model.signatures else ops)
        if op.name not in read and not recorder.may_run(op.name, _NOT_RUN)
    ]
    for op in [] if model.setup else sinks:
        if not op.outputs and _initializes(op, recorder):
            recorder.record([], [op.name], {})
    outputs = [
        tensor.name
        for op in sinks
        for tensor in op.outputs
        if op.type != "Placeholder" and tensor.dtype.base_dtype not in _OPAQUE
    ]
    # In one run, an output that reads a variable or a table would race with one that changes it.
    writing = {x for x in outputs if recorder.may_run(x, _CHANGES_STATE)}
    apart = [x for x in outputs if x not in writing], [x for x in outputs if x in writing]
    skipped = []
    for fetches in model.signatures or apart:
        safe = [x for x in fetches if not recorder.may_run(x, _NOT_RUN)]
        if safe and recorder.record(safe, [], {}):
            skipped += sorted(set(fetches) - set(safe))
            continue
        singly = safe[:_MOST_SINGLE_RUNS] if safe[1:] else []
        skipped += [x for x in fetches if x not in singly or not recorder.record([x], [], {})]
    ranks = [tensor.shape.ndims for op in ops for tensor in op.outputs]
    known = None not in ranks and not model.graph.library.function
    return {
        "steps": recorder.steps(),
        "skipped": skipped,
        "error": "".join(recorder.errors[:1]),
        "rank": max(ranks, default=0) if known else None,
    }


def _initializes(op: Any, recorder: _Recorder) -> bool:
    named = re.search(r"(^|[/_])init", op.name) is not None
    return named or recorder.may_run(op.name, _FILLS_TABLE)


def _is_telling(value: Any) -> bool:
    array = numpy.asarray(value)
    return bool(array.size and (array.dtype.kind not in "fc" or numpy.isfinite(array).all()))


def _gist(error: Exception) -> str:
    text = error.op and error.message if isinstance(error, tensorflow.errors.OpError) else ""
    lines = [line for line in str(text or error).splitlines() if line.strip()]
    # TensorFlow 2 puts the Python stack of the node before the cause.
    after = [i + 1 for i, line in enumerate(lines[:-1]) if line.startswith("Node: ")]
    return lines[after[0] if after else 0].strip()[:300] if lines else type(error).__name__


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
