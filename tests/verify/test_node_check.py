"""The comparison of single nodes, on results that other releases of TensorFlow give."""

import numpy as np
import pytest

from resolver.reference.worker import tensors


@pytest.mark.parametrize(
    ("may_be_old", "offset", "is_fault"), [(True, 0, False), (True, 1e-5, True), (False, 0, True)]
)
def test_only_an_old_sigmoid_may_round_as_a_sum_with_one_half(may_be_old, offset, is_fault, tf):
    from resolver.builder.verify.worker.node_check import NodeChecker
    from resolver.reference.worker.graphs import ImportedGraph, Run

    with tf.Graph().as_default() as graph:
        tf.sigmoid(tf.compat.v1.placeholder(tf.float32, [3], "x"), "y")
    x = np.float32([-13.8, -12, -15])
    old = np.tanh(x / 2) / 2 + np.float32(0.5) + np.float32(offset)
    imported = ImportedGraph(graph.as_graph_def(), grappler=False)
    checker = NodeChecker(imported, [Run({"x:0": x}, ["y:0"], [])], 1e-4, may_be_old)
    fault = checker.first_fault([{"y:0": tensors.encode("y:0", tf.float32, old)}])
    assert (fault is not None) == is_fault
