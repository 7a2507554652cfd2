"""Describes a GraphDef as JSON, and runs it: `python inspect_graph.py ORIGINAL FOLDED FEEDS`.

It shares no code with the product, so that folding is not judged by its own check alone.
"""

import json
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf


def describe(path, runs):
    graph_def = tf.compat.v1.GraphDef.FromString(Path(path).read_bytes())
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(graph_def, name="")
    config = tf.compat.v1.ConfigProto(allow_soft_placement=True)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    results = []
    with tf.compat.v1.Session(graph=graph, config=config) as session:
        for fetch, feeds in runs:
            try:
                dtype = graph.get_tensor_by_name(fetch).dtype
                value = np.asarray(session.run(fetch, feeds), dtype.as_numpy_dtype)
                results.append(f"{value.dtype} {value.shape} {value.tolist()}")
            except tf.errors.OpError as error:
                results.append(type(error).__name__)
    nodes = {
        node.name: {
            "op": node.op,
            "inputs": list(node.input),
            "device": node.device,
            "attrs": sorted(node.attr),
        }
        for node in graph_def.node
    }
    return {"nodes": nodes, "results": results}


if __name__ == "__main__":
    print(json.dumps([describe(path, json.loads(sys.argv[3])) for path in sys.argv[1:3]]))
