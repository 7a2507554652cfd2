"""Running the nodes that depend on constants alone."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import tensorflow as tf
from tensorflow.core.framework import graph_pb2

from resolver.fold.worker.arrays import Value
from resolver.fold.worker.body import Body, copy_public_attrs
from resolver.fold.worker.int8_form import dequantizing_nodes
from resolver.fold.worker.purity import is_foldable
from resolver.reference.worker.graphdefs import called_functions, imported
from resolver.reference.worker.graphs import error_summary, is_plain, session_config

_MAX_TENSOR_BYTES = 1 << 28
"""No tensor is computed that is larger than this and than its inputs together."""
_MAX_SHAPE_ELEMENTS = 1024
"""Inputs up to this size are shown to shape inference, which then predicts the output's size."""


def run_on_cpu(graph: Any, *calls: tuple[Any, Any], timeout_ms: int = 0) -> Any:
    """Run pairs of fetches and feeds in one session without Grappler. Return the last result."""
    config = session_config(grappler=False)
    config.device_count["GPU"] = 0
    config.operation_timeout_in_ms = timeout_ms
    with tf.compat.v1.Session(graph=graph, config=config) as session:
        return [session.run(fetches, feeds) for fetches, feeds in calls][-1]


class Constants:
    """The values of a body's constant nodes. Readers of a root are excluded: it may be fed."""

    def __init__(self, body: Body, roots: set[str], fed: set[str]) -> None:
        self.body = body
        self.order: list[str] = []
        """The constant nodes, each after those that it reads."""
        self.failures: dict[str, str] = {}
        """Why a node whose inputs are all constant could not be computed."""
        self._values: dict[str, list[Value]] = {}
        readers = defaultdict(list)
        unknown = {}
        left_alone = fed | dequantizing_nodes(body.nodes)
        for name, node in body.nodes.items():
            if name in left_alone:
                continue
            if node.op == "Const" and "value" in node.attr and node.attr["value"].tensor.dtype:
                self.order.append(name)
            elif is_foldable(node, body.graph.library):
                sources = {source for source, _ in body.reads(node)}
                unknown[name] = len(sources)
                for source in sources:
                    readers[source].append(name)
        for known in self.order:  # The list grows as the loop goes.
            for name in () if known in roots else readers[known]:
                unknown[name] -= 1
                if unknown[name] == 0:
                    try:
                        self.outputs(name)
                    except (tf.errors.OpError, ValueError, TypeError, IndexError) as error:
                        self.failures[name] = error_summary(error)
                    else:
                        self.order.append(name)

    def outputs(self, name: str) -> list[Value]:
        if name not in self._values:
            known = self.body.value(name)
            self._values[name] = [known] if known else self._run(self.body.nodes[name])
        return self._values[name]

    def _run(self, node: Any) -> list[Value]:
        inputs = [self.outputs(source)[position] for source, position in self.body.reads(node)]
        alone = graph_pb2.GraphDef(versions=self.body.graph.versions)
        library = self.body.graph.library
        alone.library.function.extend(called_functions([node], library))
        names = {function.signature.name for function in alone.library.function}
        alone.library.gradient.extend(g for g in library.gradient if g.function_name in names)
        copy = alone.node.add(name="node", op=node.op)
        copy_public_attrs(node, copy)
        feeds = {}
        for position, value in enumerate(inputs):
            source = alone.node.add(name=f"input{position}")
            source.attr["dtype"].type = value.dtype.as_datatype_enum
            copy.input.append(source.name)
            if value.array.size <= _MAX_SHAPE_ELEMENTS:
                source.op = "Const"
                source.attr["value"].tensor.CopyFrom(value.proto())
            else:
                source.op = "Placeholder"
                source.attr["shape"].shape.CopyFrom(tf.TensorShape(value.array.shape).as_proto())
                feeds[source.name + ":0"] = value.array
        graph = imported(alone)
        outputs = graph.get_operation_by_name("node").outputs
        _check_outputs(outputs, max(_MAX_TENSOR_BYTES, sum(each.array.nbytes for each in inputs)))
        arrays = run_on_cpu(graph, (outputs, feeds), timeout_ms=60_000)
        return [Value.of(arrays[i], output.dtype) for i, output in enumerate(outputs)]


def _check_outputs(outputs: list[Any], limit: int) -> None:
    if not outputs:
        raise ValueError("it has no output")
    for output in outputs:
        if not is_plain(output):
            raise ValueError(f"a constant cannot hold a {output.dtype.name}")
        if (output.shape.num_elements() or 0) * output.dtype.size > limit:
            raise ValueError(f"its result, of shape {output.shape}, is too large")
