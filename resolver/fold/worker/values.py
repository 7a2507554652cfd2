"""Running the nodes that depend on constants alone."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.framework import graph_pb2

from resolver.fold.worker.arrays import Value
from resolver.fold.worker.body import Body, called
from resolver.fold.worker.purity import is_foldable

_MAX_TENSOR_BYTES = 1 << 28
"""No tensor is computed that is larger than this and than its inputs together."""
_MAX_SHAPE_ELEMENTS = 1024
"""Inputs up to this size are shown to shape inference, which then predicts the output's size."""


def session_config() -> Any:
    """Settings under which a session runs exactly the nodes that it is given, on the CPU."""
    config = tf.compat.v1.ConfigProto(
        device_count={"GPU": 0}, allow_soft_placement=True, operation_timeout_in_ms=60_000
    )
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf.compat.v1.OptimizerOptions.L0
    return config


def _first_line(error: Exception) -> str:
    """TensorFlow's own reason, without the Python stack that it weaves in."""
    root = error.__context__ if isinstance(error.__context__, tf.errors.OpError) else error
    return str(getattr(root, "message", root)).strip().partition("\n")[0][:300]


class Constants:
    """The values of a body's constant nodes. A client may feed a root, so none reads one."""

    def __init__(self, body: Body, roots: set[str], fed: set[str]) -> None:
        self.body = body
        self.order: list[str] = []
        """The constant nodes, each after those that it reads."""
        self.failures: dict[str, str] = {}
        """Why a node whose inputs are all constant could not be computed."""
        self._values: dict[str, list[Value]] = {}
        readers = defaultdict(list)
        unknown = {}
        for name, node in body.nodes.items():
            if name in fed:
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
                        self.failures[name] = _first_line(error)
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
        alone.library.function.extend(called([node], library))
        names = {function.signature.name for function in alone.library.function}
        alone.library.gradient.extend(g for g in library.gradient if g.function_name in names)
        copy = alone.node.add(name="node", op=node.op)
        for key, attr in node.attr.items():
            if not key.startswith("_"):
                copy.attr[key].CopyFrom(attr)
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
        with tf.Graph().as_default() as graph:
            tf.import_graph_def(alone, name="")
        outputs = graph.get_operation_by_name("node").outputs
        _check_outputs(outputs, max(_MAX_TENSOR_BYTES, sum(each.array.nbytes for each in inputs)))
        with tf.compat.v1.Session(graph=graph, config=session_config()) as session:
            arrays = session.run(outputs, feeds)
        return [
            Value(output.dtype, np.asarray(arrays[i], output.dtype.as_numpy_dtype))
            for i, output in enumerate(outputs)
        ]


def _check_outputs(outputs: list[Any], limit: int) -> None:
    if not outputs:
        raise ValueError("it has no output")
    for output in outputs:
        if output.dtype in (tf.resource, tf.variant) or output.dtype != output.dtype.base_dtype:
            raise ValueError(f"a constant cannot hold a {output.dtype.name}")
        if (output.shape.num_elements() or 0) * output.dtype.size > limit:
            raise ValueError(f"its result, of shape {output.shape}, is too large")
