"""SavedModels with every kind of node that the fused kernels take, in sizes around their tiles."""

import numpy as np

FEATURES, CHANNELS, STEPS = 45, 12, 7


def weights(*shape):
    numbers = np.random.default_rng(shape).standard_normal(shape, np.float32)
    return numbers / np.float32(np.sqrt(np.prod(shape[:-1])))


def inputs(batch, height=11, width=14):
    shapes = {
        "rows": (batch, FEATURES),
        "images": (min(batch, 3), height, width, CHANNELS),
        "steps": (STEPS, batch, FEATURES),
    }
    random = np.random.default_rng(batch)
    return {name: random.uniform(-3, 4, shape).astype(np.float32) for name, shape in shapes.items()}


def products(tf, rows, images, steps):
    """The layers that have an int8 form."""
    wide = tf.nn.relu(rows @ weights(FEATURES, 901) + weights(901))
    yield "deep", wide @ weights(901, 1203)
    yield "transposed", tf.matmul(wide, weights(70, 901), transpose_b=True)
    for count, activation in enumerate((tf.nn.relu6, tf.nn.elu, tf.nn.leaky_relu), 127):
        yield activation.__name__, activation(rows @ weights(FEATURES, count) + weights(count))

    many = tf.nn.relu(tf.nn.conv2d(images, weights(1, 1, CHANNELS, 440), 1, "VALID") + weights(440))
    yield "strided", tf.nn.conv2d(many, weights(3, 2, 440, 24), [2, 1], "SAME") + weights(24)
    yield "pointwise", tf.nn.conv2d(many, weights(1, 1, 440, 65), 2, "VALID")
    padding = [[0, 0], [2, 0], [1, 3], [0, 0]]
    yield "dilated", tf.nn.conv2d(images, weights(3, 3, CHANNELS, 50), 1, padding, dilations=2)

    yield "colours", tf.nn.conv2d(images[..., :3], weights(2, 5, 3, 8), 2, "SAME")

    def lstm(op, length, cells, **attributes):
        state = tf.tanh(rows[:, :cells])
        unused = dict.fromkeys(("wci", "wcf", "wco"), weights(cells))
        layer = {"w": weights(FEATURES + cells, 4 * cells), "b": weights(4 * cells), **unused}
        found = op(seq_len_max=length, x=steps, cs_prev=state, h_prev=state, **layer, **attributes)
        return tf.stack([found.cs, found.h])

    yield "icfo", lstm(tf.raw_ops.BlockLSTM, STEPS - 2, 37, forget_bias=0.3, cell_clip=0.7)
    yield "ifco", lstm(tf.raw_ops.BlockLSTMV2, STEPS, 32)


def others(tf, rows, images, steps):
    def depthwise(size, stride, padding):
        return tf.nn.depthwise_conv2d(images, weights(*size, CHANNELS, 1), stride, padding)

    yield "depthwise", tf.nn.relu6(depthwise((3, 3), [1] * 4, "SAME") + weights(CHANNELS))
    yield "large_depthwise", tf.nn.relu(depthwise((5, 4), [1, 2, 2, 1], "SAME"))
    yield "small_depthwise", depthwise((2, 1), [1] * 4, "VALID")
    yield "pooled", tf.nn.max_pool2d(images, (3, 2), (2, 1), "SAME")
    padded = tf.pad(images, [[0, 0], [1, 2], [3, 0], [0, 0]])
    yield "padded_and_pooled", tf.nn.max_pool2d(padded, 3, 2, "VALID")

    mean, variance = tf.nn.moments(steps, [2], keepdims=True)
    scales = weights(1, FEATURES)[0]
    yield "norm", tf.nn.batch_normalization(steps, mean, variance, scales + 1, scales, 1e-5)
    yield "gelu", tf.nn.gelu(steps)
    yield "tanh_gelu", tf.nn.gelu(rows, approximate=True)
    yield "broadcast", tf.minimum(tf.maximum(steps, -rows), tf.sigmoid(steps) * rows + 2)
    yield "short_rows", tf.sigmoid(rows[:, None, :1]) * steps[:2, :, None, :17] + weights(3, 17)
    yield "long_rows", tf.tanh(tf.tile(rows, [1, 25])) * weights(25 * FEATURES) - rows[:, :1]
    yield "tiny", tf.math.erf(rows * 1e-20) * 1e20 + tf.tanh(rows * 1e-3) * 1e3
    yield "huge", tf.math.erf(rows * 50) + tf.tanh(rows * 50) + tf.sigmoid(rows * 50)


def save(tf, folder, *groups):
    """Saves a model with the outputs of some of the functions above."""
    shapes = {
        "rows": (None, FEATURES),
        "images": (None, None, None, CHANNELS),
        "steps": (STEPS, None, FEATURES),
    }

    @tf.function(input_signature=[tf.TensorSpec(s, name=name) for name, s in shapes.items()])
    def serve(rows, images, steps):
        return {key: value for group in groups for key, value in group(tf, rows, images, steps)}

    tf.saved_model.save(tf.Module(), str(folder), serve)
