"""A session that finds inputs for what it is asked to run, and remembers the runs that worked."""

from __future__ import annotations

import base64
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy
import tensorflow

from resolver.reference.worker.given import read_given
from resolver.reference.worker.inputs import NothingFits, Trial, made_up_inputs
from resolver.reference.worker.loading import Model
from resolver.reference.worker.messages import gist

_TIMEOUT_MS = 60_000
_ROUNDING = 1e-5


class _Run(NamedTuple):
    feeds: dict[str, Any]
    fetches: list[str]
    targets: list[str]
    setup: bool


def _keep_calls_as_written(graph: Any) -> None:
    """A call optimizes its function by options of its own, whatever the session's say."""
    config = tensorflow.compat.v1.ConfigProto(allow_soft_placement=True)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    for nodes in (graph.node, *(function.node_def for function in graph.library.function)):
        for node in nodes:
            if node.op in ("PartitionedCall", "StatefulPartitionedCall"):
                node.attr.pop("config", None)
                node.attr["config_proto"].s = config.SerializeToString()


class Recorder:
    def __init__(self, model: Model, inputs: str | None, grappler: bool = True) -> None:
        self._grappler, self._setup, self._definition = grappler, model.setup, model.graph
        if not grappler:
            _keep_calls_as_written(model.graph)
        self.graph = tensorflow.Graph()
        with self.graph.as_default():
            tensorflow.import_graph_def(model.graph, name="")
        tensors_by_key = defaultdict(list)
        for key, tensor in model.inputs:
            tensors_by_key[key].append(tensor)
        self.given = read_given(inputs, self.graph, tensors_by_key)
        self.errors: list[str] = []
        # An operation's `node_def` is a fresh copy each time, weights included.
        self._nodes = {node.name: node for node in model.graph.node}
        self._functions = {f.signature.name: f for f in model.graph.library.function}
        self._op_names: dict[tuple[str, ...], set[str]] = {}
        self._session = self._new_session()
        self._runs: list[_Run] = []

    def _new_session(self) -> Any:
        config = tensorflow.compat.v1.ConfigProto(
            allow_soft_placement=True, operation_timeout_in_ms=_TIMEOUT_MS
        )
        config.graph_options.rewrite_options.disable_meta_optimizer = not self._grappler
        return tensorflow.compat.v1.Session(graph=self.graph, config=config)

    @property
    def computed(self) -> int:
        """How many outputs and nodes were computed, not counting the setup."""
        return sum(len(run.fetches) + len(run.targets) for run in self._runs if not run.setup)

    def device_types(self) -> list[str]:
        return sorted({device.device_type for device in self._session.list_devices()})

    def highest_rank(self) -> int | None:
        """That of any tensor in the graph, if all are known."""
        ranks = [tensor.shape.ndims for op in self.graph.get_operations() for tensor in op.outputs]
        return None if None in ranks or self._functions else max(ranks, default=0)

    def sinks(self) -> list[Any]:
        """The operations that nothing reads."""
        ops = self.graph.get_operations()
        read = {
            op.name for user in ops for op in (*(t.op for t in user.inputs), *user.control_inputs)
        }
        return [op for op in ops if op.name not in read]

    def _ancestors(self, names: Iterable[str], fed: Sequence[str]) -> tuple[list[Any], list[Any]]:
        """The operations that some tensors and nodes take, and the fed tensors that they read."""
        found: dict[str, Any] = {}
        reached: dict[str, Any] = {}
        pending = [self.graph.as_graph_element(name) for name in names]
        while pending:
            element = pending.pop()
            op = getattr(element, "op", element)
            if element.name in fed:
                reached[element.name] = element
            elif op.name not in found:
                found[op.name] = op
                pending += [*op.inputs, *op.control_inputs]
        return list(found.values()), list(reached.values())

    def may_run(self, name: str, ops: re.Pattern[str], fed: Sequence[str] = ()) -> bool:
        """Whether running a node, or fetching one of its tensors, may execute such an op."""
        key = (name.partition(":")[0], *fed)
        if key not in self._op_names:
            self._op_names[key] = self._find_op_names(key[0], fed)
        return any(map(ops.match, self._op_names[key]))

    def _find_op_names(self, name: str, fed: Sequence[str]) -> set[str]:
        """The ops that running a node may execute, those in functions included."""
        names: set[str] = set()
        pending = [self._nodes[op.name] for op in self._ancestors([name], fed)[0]]
        while pending:
            node = pending.pop()
            called = [f.name for attr in node.attr.values() for f in (attr.func, *attr.list.func)]
            for other in {node.op, *called} - names:
                names.add(other)
                pending += self._functions[other].node_def if other in self._functions else []
        return names - set(self._functions)

    def record(
        self,
        fetches: list[str],
        targets: list[str],
        *,
        fed: Sequence[str] = (),
        fixed: Mapping[str, Any] | None = None,
        setup: bool = False,
    ) -> bool:
        """Try inputs until some give finite outputs, or failing that, any outputs.

        Placeholders and the tensors of `fed` get a value; `fixed` has values for some.
        """
        feeds, unknown = self._inputs([*fetches, *targets], fed, fixed or {})

        def run(values: dict[str, Any]) -> Any:
            return self._session.run((fetches, targets), {**feeds, **values})[0]

        try:
            feeds.update(made_up_inputs(self._definition, unknown, Trial(), run))
        except NothingFits as error:
            self.errors.append(str(error))
            return False
        self._runs.append(_Run(feeds, fetches, targets, setup))
        return True

    def _inputs(
        self, names: list[str], fed: Sequence[str], fixed: Mapping[str, Any]
    ) -> tuple[dict[str, Any], list[Any]]:
        """The values that are at hand for a run, and the tensors for which one must be made up."""
        ops, tensors = self._ancestors(names, [*fed, *self.given.values])
        tensors += [op.outputs[0] for op in ops if op.type == "Placeholder"]
        feeds, unknown = dict(fixed), []
        for tensor in {t.name: t for t in tensors if t.name not in fixed}.values():
            if tensor.name in self.given.values:
                feeds[tensor.name] = self.given.values[tensor.name]
            elif tensor.op.type == "Const":
                value = self._nodes[tensor.op.name].attr["value"]
                feeds[tensor.name] = tensorflow.make_ndarray(value.tensor)
            else:
                unknown.append(tensor)
        return feeds, unknown

    def steps(self) -> list[dict[str, Any]]:
        """The runs again, in two fresh sessions: what differs between those is random."""
        first, second = self._new_session(), self._new_session()
        steps = []
        for feeds, fetches, targets, setup in self._runs:
            values, again = (s.run((fetches, targets), feeds)[0] for s in (first, second))
            outputs = [self._encoded(name, values[i]) for i, name in enumerate(fetches)]
            for position, output in enumerate(outputs):
                differs = output != self._encoded(output["name"], again[position])
                output["random"] = differs and not _is_rounding(values[position], again[position])
            inputs = [self._encoded(name, value) for name, value in feeds.items()]
            steps.append({"feeds": inputs, "fetches": outputs, "targets": targets, "setup": setup})
        return steps

    def repeat(self, other: Recorder) -> tuple[list[dict[str, Any]], str]:
        """Do the runs of another model in this one. Give their steps, and what ended them early.

        Each model is loaded in its own way. The steps that load the other one are left empty.
        """
        steps: list[dict[str, Any]] = []
        try:
            for feeds, targets in self._setup:
                self._session.run(targets, feeds)
            for feeds, fetches, targets, setup in other._runs:
                values = []
                if not (setup and other._setup):
                    values = self._session.run((fetches, targets), feeds)[0]
                steps.append({"fetches": [*map(self._encoded, fetches, values)]})
        except (tensorflow.errors.OpError, ValueError, TypeError) as error:
            return steps, gist(error)
        return steps, ""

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


def _is_rounding(value: Any, again: Any) -> bool:
    """Some sums, such as AccumulateNV2's, take their terms in the order that threads bring them."""
    one, other = numpy.asarray(value), numpy.asarray(again)
    if one.dtype.kind not in "fc" or one.shape != other.shape:
        return False
    scale = float(numpy.abs(one[numpy.isfinite(one)]).max(initial=1))
    return bool(numpy.allclose(one, other, rtol=0, atol=_ROUNDING * scale, equal_nan=True))


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
