"""Inputs are made up to suit their readers. TensorFlow judges them by running the graph."""

import numpy
import pytest


def ones(*shape):
    return numpy.ones(shape, "float32")


def convolved(tf, x, channels=5):
    return tf.nn.conv2d(x, ones(3, 3, channels, 2), 1, "VALID")


def in_function(tf, x):
    weights = tf.constant(ones(3, 3, 7, 2))
    inner = tf.function(lambda a, w: tf.nn.conv2d(a / 255.0, w, 1, "SAME"))
    return tf.function(lambda a: inner(tf.function(tf.tanh)(a), weights))(x)


def parsed(tf, x):
    features = {
        "size": tf.io.FixedLenFeature([2, 3], tf.float32),
        "id": tf.io.FixedLenFeature([], tf.int64),
        "tags": tf.io.VarLenFeature(tf.string),
    }
    found = tf.io.parse_example(x, features)
    return [found["size"], found["id"], found["tags"].values]


def parsed_image(tf, x):
    image = tf.io.parse_example(x, {"image": tf.io.FixedLenFeature([], tf.string)})["image"]
    return tf.map_fn(lambda each: tf.io.decode_png(each, 3), image, tf.uint8)


def resized(tf, x):
    image = tf.raw_ops.ResizeBilinear(images=tf.expand_dims(tf.cast(x, "float32"), 0), size=[9, 9])
    return convolved(tf, image - 117.0, 3)


# The dtype of an input of unknown shape, and what is done with it.
READERS = {
    "convolution": ("float32", convolved),
    "convolution in a function": ("float32", in_function),
    "channels first": ("float32", lambda tf, x: convolved(tf, tf.transpose(x, [0, 2, 3, 1]))),
    "padded": ("float32", lambda tf, x: convolved(tf, tf.pad(x, [[0, 0], [1, 1], [1, 1], [1, 0]]))),
    "resized image": ("uint8", resized),
    "product": ("float32", lambda tf, x: tf.matmul(x, ones(4, 11), transpose_b=True)),
    "mean": ("float32", lambda tf, x: x - ones(13)),
    "rows": ("float32", lambda tf, x: tf.reshape(x, [-1, 28, 28, 1])),
    "index": ("int32", lambda tf, x: tf.gather(ones(1, 4), x)),
    "index as a float": ("float32", lambda tf, x: tf.gather(ones(2, 4), tf.cast(x, "int32"))),
    "wav": ("string", lambda tf, x: tf.audio.decode_wav(x, 2).audio),
    "jpeg": ("string", lambda tf, x: tf.io.decode_jpeg(x)),
    "gif": ("string", lambda tf, x: tf.io.decode_gif(x)),
    "bmp": ("string", lambda tf, x: tf.io.decode_bmp(x)),
    "base64": ("string", lambda tf, x: tf.io.decode_png(tf.io.decode_base64(x))),
    "gzip": ("string", lambda tf, x: tf.io.decode_compressed(x, "GZIP")),
    "examples": ("string", parsed),
    "examples of images": ("string", parsed_image),
    "csv": ("string", lambda tf, x: tf.io.decode_csv(x, [[0.0], [0], [""]], ";")),
    "fields": (
        "string",
        lambda tf, x: tf.strings.to_number(tf.compat.v1.string_split(x, ":").values),
    ),
    "raw": ("string", lambda tf, x: tf.reshape(tf.io.decode_raw(x, "float32"), [-1, 7])),
    "tensor": ("string", lambda tf, x: tf.io.parse_tensor(x, "int64")),
}


def made_up(tf, dtype, compute, shape=None, **trial):
    """The value that was chosen, and the number of runs that it took."""
    from resolver.reference.worker.inputs import Trial, made_up_inputs

    runs = []
    with tf.Graph().as_default() as graph, tf.compat.v1.Session() as session:
        x = tf.compat.v1.placeholder(dtype, shape, "x")
        outputs = tf.nest.flatten(compute(tf, x))

        def run(values):
            runs.append(values)
            return session.run(outputs, values)

        return made_up_inputs(graph.as_graph_def(), [x], Trial(**trial), run)["x:0"], len(runs)


@pytest.mark.parametrize("name", READERS)
def test_the_first_value_suits_the_readers(tf, name):
    assert made_up(tf, *READERS[name])[1] == 1


def test_an_image_grows_until_the_network_has_room(tf):
    def network(tf, x):
        return convolved(tf, tf.nn.max_pool2d(convolved(tf, x), 8, 8, "VALID"), 2)

    shapes = [made_up(tf, "float32", network, size=size)[0].shape for size in (3, 5)]
    assert shapes == [(2, 35, 35, 5), (2, 37, 37, 5)]


def test_a_batch_size_that_only_a_later_node_fixes_is_found(tf):
    def fixed(tf, x):
        return tf.reshape(tf.cumsum(x), [16])

    assert made_up(tf, "float32", fixed, [None, 4])[0].shape == (4, 4)


def test_indices_cover_the_table_whatever_the_magnitude(tf):
    def lookup(tf, x):
        return tf.gather(ones(50, 2), tf.cast(x, "int32"))

    value, runs = made_up(tf, "float32", lookup, [400], magnitude=1e4)
    assert (value.min(), value.max(), runs) == (0, 49, 1)


def test_a_seed_gives_its_own_file_each_time(tf):
    first, again, other = (made_up(tf, *READERS["wav"], seed=seed)[0] for seed in (1, 1, 2))
    assert first == again != other


def test_where_nothing_fits_the_input_and_the_attempts_are_named(tf):
    from resolver.reference.worker.inputs import NoValidInputs

    def never(tf, x):
        with tf.control_dependencies([tf.debugging.Assert(tf.size(x) < 0, ["never"])]):
            return convolved(tf, x)

    with pytest.raises(NoValidInputs, match=r"never.*input x:0 \(float32\).*\[3, 3, 3, 5\].* more"):
        made_up(tf, "float32", never)
