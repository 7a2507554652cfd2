"""Saving a computation in each of the ways that people do."""

from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from resolver import Workload

Computation = Callable[..., Sequence[Any]]


class Exported(NamedTuple):
    path: Path
    workload: Workload


def export(
    random: Random, compute: Computation, specs: Sequence[Any], path: Path, owner: Any = None
) -> Exported:
    """`owner` holds the variables, if there are any."""
    ways = [saved_model, frozen] + ([] if owner else [session_graph])
    return random.choice(ways)(compute, specs, path, owner)


def saved_model(compute: Computation, specs: Sequence[Any], path: Path, owner: Any) -> Exported:
    module = tf.Module()
    module.owner = owner
    function = named_function(compute, specs)
    tf.saved_model.save(module, str(path), function.get_concrete_function())
    return Exported(path, Workload(signatures=("serving_default",)))


def frozen(compute: Computation, specs: Sequence[Any], path: Path, owner: Any) -> Exported:
    concrete = named_function(compute, specs).get_concrete_function()
    # Lowered loops cannot carry the lists of a Keras RNN.
    result = convert_variables_to_constants_v2(concrete, lower_control_flow=False)
    return write_graph(result.graph, result.inputs, result.outputs, path)


def session_graph(compute: Computation, specs: Sequence[Any], path: Path, owner: Any) -> Exported:
    """As TensorFlow 1 did, with `Switch` and `Merge` for control flow."""
    tf.compat.v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as graph:
            inputs = [tf.compat.v1.placeholder(spec.dtype, spec.shape) for spec in specs]
            outputs = [tf.identity(output) for output in compute(*inputs)]
    finally:
        tf.compat.v1.enable_control_flow_v2()
    return write_graph(graph, inputs, outputs, path)


def write_graph(graph: Any, inputs: Sequence[Any], outputs: Sequence[Any], path: Path) -> Exported:
    path = path.with_suffix(".pb")
    path.write_bytes(graph.as_graph_def().SerializeToString())
    feeds, fetches = (tuple(each.name for each in side) for side in (inputs, outputs))
    return Exported(path, Workload(feeds=feeds, fetches=fetches))


def named_function(compute: Computation, specs: Sequence[Any]) -> Any:
    def named(*inputs: Any) -> dict[str, Any]:
        return {f"output_{number}": each for number, each in enumerate(compute(*inputs))}

    return tf.function(named, input_signature=specs, autograph=False)
