"""Empty shapes, NaN and infinity, for each kernel whose loops resolver replaces."""

from itertools import product

import numpy as np

from tests.c_api.client import Request

ACTIVATIONS = ("", "Relu", "Relu6", "Elu", "LeakyRelu")
SPECIAL = (np.nan, np.inf, -np.inf, 0)
PADDING = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 2, 2, 1, 2, 0, 0]}
WINDOW = {"strides": [1, 1, 1, 1], **PADDING}
LSTM_INPUTS = ("x", "cs_prev", "h_prev", "w", "wci", "wcf", "wco", "b")

# In each list of shapes, the last has no size 0.
PRODUCTS = [[(m, k), (k, n), (n,)] for m, k, n in product((0, 7), (0, 3), (0, 21))]
IMAGES = [
    [(batch, rows, columns, 3), (3, 2, 3, outputs)]
    for batch, rows, columns, outputs in product((0, 2), (0, 4), (0, 5), (0, 7))
]
EMPTY_FILTERS = [[(2, 4, 5, 3), (0, 2, 3, 7)], [(2, 4, 5, 0), (3, 2, 0, 7)]]


def lstm_shapes(*steps):
    return [
        [(*steps, n, k), (n, c), (n, c), (k + c, 4 * c), (c,), (c,), (c,), (4 * c,)]
        for n, k, c in product((0, 3), (0, 5), (0, 9))
    ]


def kernels(tf):
    """For each name: a function of tensors, and the shapes to try. Fused kernels have a second
    function, which our library runs where the official one runs the first."""
    ops = tf.raw_ops

    def layer(multiply, activation):
        def compute(a, b, bias):
            added = tf.nn.bias_add(multiply(a, b), bias)
            return getattr(ops, activation)(features=added) if activation else added

        return compute

    def fused(op, activation, **attributes):
        def compute(*inputs):
            values = {"T": tf.float32, "num_args": 1, "leakyrelu_alpha": 0.2, **attributes}
            values["fused_ops"] = ["BiasAdd", *filter(None, [activation])]
            return raw_node(tf, op, inputs, values)

        return compute

    def convolve(a, b):
        return ops.Conv2D(input=a, filter=b, **WINDOW)

    def block_lstm(steps):
        def compute(*inputs):
            named = dict(zip(LSTM_INPUTS, inputs, strict=True))
            return ops.BlockLSTM(seq_len_max=steps, use_peephole=True, cell_clip=0.7, **named).h

        return compute

    def lstm_cell(*inputs):
        return ops.LSTMBlockCell(**dict(zip(LSTM_INPUTS, inputs, strict=True))).h

    batches = [[(count, *a), (1, *b)] for count in (0, 2) for a, b, _ in PRODUCTS]
    rows = [[(0, 3)], [(3, 0)], [(40, 1)], [(40, 2)], [(40, 21)]]
    biased = [[(0, 3, 3), (3,)], [(2, 0, 0), (0,)], [(5, 9, 9), (9,)]]
    found = {
        "BatchMatMul": (tf.matmul, batches),
        "Conv2D": (convolve, [*EMPTY_FILTERS, *IMAGES]),
        "Conv2D in groups": (convolve, [[(*a[:3], 21), b] for a, b in IMAGES]),
        "Depthwise": (
            lambda a, b: ops.DepthwiseConv2dNative(input=a, filter=b, **WINDOW),
            [*EMPTY_FILTERS, *IMAGES],
        ),
        "Softmax": (lambda a: ops.Softmax(logits=a), rows),
        "LogSoftmax": (lambda a: ops.LogSoftmax(logits=a), rows),
        "BiasAdd": (tf.nn.bias_add, biased),
        "BiasAdd in NCHW": (lambda a, b: tf.nn.bias_add(a, b, "NCHW"), biased),
        "Sub": (tf.subtract, [[(0, 1), (3,)], [(), (0,)], [(2, 1, 0), (3, 1)], [(9, 1), (13,)]]),
        "Transpose": (lambda a: tf.transpose(a, [2, 0, 1]), [[(2, 0, 3)], [(2, 5, 3)]]),
        "BlockLSTM of no steps": (block_lstm(0), [lstm_shapes(0)[-1], lstm_shapes(2)[-1]]),
        "BlockLSTM": (block_lstm(2), lstm_shapes(2)),
        "LSTMBlockCell": (lstm_cell, lstm_shapes()),
    }
    for activation in ACTIVATIONS:
        found[f"_FusedMatMul {activation}"] = (
            layer(tf.matmul, activation),
            PRODUCTS,
            fused("_FusedMatMul", activation),
        )
        found[f"_FusedConv2D {activation}"] = (
            layer(convolve, activation),
            [[a, b, b[-1:]] for a, b in IMAGES],
            fused("_FusedConv2D", activation, TArgs=[tf.float32], num_host_args=0, **WINDOW),
        )
    return found


def raw_node(tf, op, inputs, values):
    """Python has no function for an op whose name starts with an underscore."""
    from tensorflow.python.framework import op_def_library, op_def_registry

    kinds = {attribute.name: attribute.type for attribute in op_def_registry.get(op).attr}
    attributes = {
        name: op_def_library.value_to_attr_value(value, kinds[name], name)
        for name, value in values.items()
    }
    graph = tf.compat.v1.get_default_graph()
    return graph.create_op(op, list(inputs), [tf.float32], name="y", attrs=attributes).outputs[0]


def inputs_for(shapes, random):
    """Ordinary numbers for each list of shapes. For the last, also special ones in each input."""

    def ordinary(sizes):
        return [np.array(random.standard_normal(size), np.float32) for size in sizes]

    yield from map(ordinary, shapes)
    for position in range(len(shapes[-1])):
        arrays = ordinary(shapes[-1])
        places = random.choice(arrays[position].size, len(SPECIAL), replace=False)
        arrays[position].flat[places] = SPECIAL
        yield arrays
    # Infinity meets zeros, and fills whole rows.
    first, *others = ordinary(shapes[-1])
    yield [np.full_like(first, -np.inf), *(np.maximum(other, 0) for other in others)]


def requests(tf):
    """Those for our library, and under the same keys those for the official one."""
    config = tf.compat.v1.ConfigProto()
    # Grappler would fuse the layers, and TensorFlow's fused kernel loses a bias at depth 0.
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    ours, theirs, random = {}, {}, np.random.default_rng(0)
    for name, (plain, shapes, *fused) in kernels(tf).items():
        names = [f"x{i}" for i in range(len(shapes[0]))]
        feeds = [dict(zip(names, arrays, strict=True)) for arrays in inputs_for(shapes, random)]
        for side, compute in ((ours, fused[0] if fused else plain), (theirs, plain)):
            with tf.Graph().as_default() as graph:
                given = zip(shapes[0], names, strict=True)
                inputs = [tf.compat.v1.placeholder("float32", [None] * len(s), n) for s, n in given]
                fetches = (compute(*inputs).name,)
            model = graph.as_graph_def().SerializeToString()
            for number, feed in enumerate(feeds):
                key = (name, number, *(array.shape for array in feed.values()))
                side[key] = Request(model, feed, fetches, config=config.SerializeToString())
    return ours, theirs
