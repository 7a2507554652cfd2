"""Checks each node against TensorFlow, on the inputs that the library computed for it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy

from resolver.reference.worker import tensors
from resolver.reference.worker.comparison import by_name, jittered, largest, mismatch, spread
from resolver.reference.worker.graphdefs import every_node, producer
from resolver.reference.worker.graphs import RANDOM_OPS, RUN_ERRORS, ImportedGraph, Run, is_plain
from resolver.reference.worker.sensitivity import ROUNDS

# These ops jump where an input passes a threshold. On equal inputs, a jump is a fault.
_STEPWISE = re.compile(
    r"Floor|Ceil|Round|Rint|Cast|Bitcast|(Truncate)?Mod|CropAndResize|FakeQuant|QuantizeAndDeq"
    r"|TopK|Unique|.*NonMaxSuppression"
)
# These ops add to 1 or subtract from it, so a result near zero keeps the rounding error of a 1.
_NEAR_ONE = re.compile(r"(Elu|Selu|Softplus|LogSoftmax|.*SoftmaxCrossEntropyWithLogits)$")
# So do these in old releases, which compute a sigmoid as a sum with 1/2.
_SIGMOIDS = re.compile(r"(Sigmoid|BlockLSTM(V2)?|(LSTM|GRU)BlockCell)$")
# Given a NaN, the results of these ops depend on the order in which they visit the elements.
_ORDERING = re.compile(
    r"Arg(Max|Min)|(Unsorted)?(Segment)?(Max|Min)(?!imum)|TopK|.*NonMaxSuppression"
)
_EPSILON = {tensors.DOUBLE: 2**-52, tensors.HALF: 2**-10, tensors.BFLOAT16: 2**-7}


class Fault(NamedTuple):
    op: Any
    message: str


class NodeChecker:
    def __init__(
        self, graph: ImportedGraph, runs: Sequence[Run], tolerance: float, may_be_old: bool
    ) -> None:
        """`runs` are those of one session. They fetch all the tensors to be checked."""
        self._graph, self._runs, self._tolerance = graph, runs, tolerance
        self._may_be_old = may_be_old
        fetched = dict.fromkeys(name for run in runs for name in run.fetches)
        fed = {name for run in runs for name in run.feeds}
        self._placeholders = {
            name: f"observed/{number}"
            for number, name in enumerate(fetched)
            if name not in fed and is_plain(graph.graph.get_tensor_by_name(name))
        }
        self._has_state = graph.changes_state(*runs)
        self._cut = ImportedGraph(self._cut_at_observed(), grappler=False)
        self._random = numpy.random.RandomState(0)

    def first_fault(self, seen: Sequence[dict[str, Any]]) -> Fault | None:
        """The first node whose result is not TensorFlow's. `seen` is what the library fetched."""
        fed = [
            run._replace(feeds={**run.feeds, **self._feeds(seen[number])})
            for number, run in enumerate(self._runs)
        ]
        suspects = [
            _Suspect(number, expected)
            for number, results in enumerate(self._cut.run_all(fed))
            for expected in results
            if mismatch(expected, seen[number][expected["name"]], self._tolerance)
        ]
        if any(RANDOM_OPS.match(node.op) for node in every_node(self._graph.definition)):
            again = self._computed(fed, suspects)
            # A node whose result TensorFlow cannot repeat draws random numbers.
            suspects = [x for x in suspects if not mismatch(x.expected, x.among(again), 1e-5)]
        nearby = self._nearby(fed, suspects)
        while True:
            faults = [self._fault(each, seen[each.run], fed[each.run]) for each in suspects]
            suspects[:] = [each for i, each in enumerate(suspects) if faults[i]]
            results = next(nearby, None) if suspects else None
            if results is None:
                return next(filter(None, faults), None)
            for each in suspects:
                each.noise = numpy.maximum(each.noise, spread(each.expected, each.among(results)))

    def _feeds(self, values: dict[str, Any]) -> dict[str, Any]:
        return {
            f"{self._placeholders[name]}:0": self._graph.decode(value)
            for name, value in values.items()
            if name in self._placeholders
        }

    def _nearby(
        self, runs: Sequence[Run], suspects: Sequence[_Suspect]
    ) -> Iterator[list[dict[str, Any]]]:
        """Recompute the suspects `ROUNDS` times, with the last bits of all inputs changed."""
        jitter = partial(jittered, tolerance=self._tolerance, random=self._random)
        for _ in range(ROUNDS):
            with suppress(*RUN_ERRORS):
                yield self._computed(runs, suspects, jitter)

    def _computed(
        self, runs: Sequence[Run], suspects: Sequence[_Suspect], change: Any = lambda value: value
    ) -> list[dict[str, Any]]:
        """The suspects of each run, from inputs that were passed through `change`."""
        narrowed = []
        for number, run in enumerate(runs):
            names = [each.expected["name"] for each in suspects if each.run == number]
            targets = run.targets if run.setup or self._has_state else []
            if self._has_state:
                targets = [*targets, *(producer(name) for name in run.fetches)]
            read = self._cut.ancestors([*names, *targets], run.feeds)[1]
            narrowed.append(Run({x.name: change(run.feeds[x.name]) for x in read}, names, targets))
        return by_name(self._cut.run_all(narrowed))

    def _fault(self, suspect: _Suspect, seen: dict[str, Any], run: Run) -> Fault | None:
        expected, name = suspect.expected, suspect.expected["name"]
        op = self._graph.graph.get_tensor_by_name(name).op
        nodes = self._nodes_since_observed(op, [*seen, *run.feeds])
        if _is_undefined(op, self._inexact_inputs(op, seen, run)):
            return None
        noise = suspect.noise
        # The end of a loop or of a branch stands for many nodes, between which rounding adds up.
        is_one_kernel = sum(bool(node.input) and node.op != "Identity" for node in nodes) < 2
        if is_one_kernel and (_STEPWISE.match(op.type) or not tensors.is_inexact(expected)):
            noise = numpy.minimum(noise, self._tolerance * largest(expected))
        elif is_one_kernel:
            noise = numpy.where(numpy.isfinite(noise), noise, 0)
        if _NEAR_ONE.match(op.type) or (self._may_be_old and _SIGMOIDS.match(op.type)):
            noise = noise + 4 * _EPSILON.get(expected["dtype"], 2**-23)
        message = mismatch(expected, seen[name], self._tolerance, noise)
        return Fault(op, message) if message else None

    def _nodes_since_observed(self, op: Any, known: Sequence[str]) -> list[Any]:
        """The NodeDefs that compute an operation's outputs from the known tensors."""
        found, pending, stops = {op.name}, [op], set(known)
        while pending:
            for tensor in pending.pop().inputs:
                if tensor.name not in stops and tensor.op.name not in found:
                    found.add(tensor.op.name)
                    pending += [tensor.op] if tensor.op.type != "Const" else []
        nodes = [self._graph.nodes[name] for name in found]
        return self._graph.with_called([node for node in nodes if node.op != "Const"])

    def _inexact_inputs(self, op: Any, seen: dict[str, Any], run: Run) -> list[Any]:
        known = [
            seen.get(x.name) or self._graph.encode(x.name, run.feeds[x.name])
            for x in op.inputs
            if x.name in seen or x.name in run.feeds
        ]
        return [tensors.elements(each) for each in known if tensors.is_inexact(each)]

    def _cut_at_observed(self) -> Any:
        """The graph, with every reader of an observed tensor reading a placeholder instead."""
        definition = deepcopy(self._graph.definition)
        for node in definition.node:
            for position, given in enumerate(list(node.input)):
                name = given if ":" in given else f"{given}:0"
                if name in self._placeholders:
                    node.input[position] = f"{self._placeholders[name]}/after"
        for name, placeholder in self._placeholders.items():
            tensor = self._graph.graph.get_tensor_by_name(name)
            dtype = tensor.dtype.as_datatype_enum
            definition.node.add(name=placeholder, op="Placeholder").attr["dtype"].type = dtype
            # The order of reading and writing variables must stay as it was.
            inputs = [placeholder, f"^{tensor.op.name}"] if self._has_state else [placeholder]
            after = definition.node.add(name=f"{placeholder}/after", op="Identity", input=inputs)
            after.attr["T"].type = dtype
            if tensor.shape.ndims:
                after.attr["_output_shapes"].list.shape.add().CopyFrom(tensor.shape.as_proto())
        return definition


@dataclass
class _Suspect:
    """A tensor of one run that differs by more than the tolerance, with its noise so far."""

    run: int
    expected: Mapping[str, Any]
    noise: Any = 0.0

    def among(self, results: Sequence[Mapping[str, Mapping[str, Any]]]) -> Mapping[str, Any]:
        return results[self.run][self.expected["name"]]


def _is_undefined(op: Any, inputs: Sequence[Any]) -> bool:
    """Whether TensorFlow itself promises no particular result for these inputs."""
    if op.type == "Cast" and op.outputs[0].dtype.is_integer and inputs:
        dtype, values = op.outputs[0].dtype, inputs[0].real.astype("f8")
        return not ((values > dtype.min - 1) & (values < dtype.max + 1)).all()
    return bool(_ORDERING.match(op.type)) and any(numpy.isnan(x).any() for x in inputs)
