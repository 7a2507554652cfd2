"""Small models that need few kernels, for comparing our library with the official one."""

import numpy as np

ASSET_TEXT = b"the text of an asset"
GRAPH_FEEDS = {"x": np.float32([1, 2]), "flag": np.bool_(True)}


def _asset(folder):
    # A string of this length does not fit inside a TF_TString, so it has memory of its own.
    path = folder.with_name(f"the asset of {folder.name}, under a long name.txt")
    path.write_bytes(ASSET_TEXT)
    return str(path)


def save_tf2(tf, folder):
    """Its signature reads a variable and an asset, and is pinned to a GPU."""
    module = tf.Module()
    module.factor, module.asset = tf.Variable(3.0), tf.saved_model.Asset(_asset(folder))
    # With this, the library can also restore the step counter of another model's optimizer.
    module.step = tf.Variable(0, dtype=tf.int64)

    @tf.function(input_signature=[tf.TensorSpec([2], name="x")])
    def serve(x):
        return {"a": pinned(tf, x) * module.factor, "b": tf.io.read_file(module.asset)}

    module.serve = serve
    tf.saved_model.save(module, str(folder), serve)


def save_tf1(tf, folder):
    """Its main op keeps the path of an asset in a variable, which the signature reads."""
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        x, factor = v1.placeholder(tf.float32, [2], "x"), tf.Variable(3.0)
        asset = tf.constant(_asset(folder), name="asset")
        path = v1.Variable("", collections=[], use_resource=True)
        outputs = {"a": tf.identity(x * factor, "a"), "b": tf.io.read_file(path, "b")}
        signature = v1.saved_model.predict_signature_def({"x": x}, outputs)
        session.run(factor.initializer)
        builder = v1.saved_model.Builder(str(folder))
        builder.add_meta_graph_and_variables(
            session,
            ["serve"],
            {"serving_default": signature},
            assets_collection=[asset],
            main_op=tf.group(path.assign(asset)),
        )
        builder.save()


def graph(tf, body):
    """A serialized GraphDef that computes `y` from `GRAPH_FEEDS`, with `body(tf, x, flag)`."""
    with tf.Graph().as_default() as made:
        x = tf.compat.v1.placeholder(tf.float32, [2], "x")
        flag = tf.compat.v1.placeholder(tf.bool, [], "flag")
        tf.identity(body(tf, x, flag) * x, "y")
    return made.as_graph_def().SerializeToString()


def pinned(tf, x, device="/gpu:0"):
    with tf.device(device):
        return x * 2


def pinned_branch(tf, x, flag):
    return tf.cond(flag, lambda: pinned(tf, x), lambda: x)


def every_pin(tf, x, flag):
    tf.math.erfc(x)
    return pinned(tf, x) * tf.function(pinned_branch, autograph=False)(tf, x, flag)


def local_response_of_huge_values(tf, x, flag):
    """A running sum of squares would lose the small values that follow the huge ones."""
    activations = tf.reshape(x * x, [2, 1]) * tf.constant([[1e5, 3e4, 0, 0, 0, 0.1, 0.2, 0.3]])
    return tf.reshape(tf.nn.lrn(tf.reshape(activations, [1, 1, 1, 16]), 1), [8, 2])


def division_by_a_denormal(tf, x, flag):
    tiny = x * 1e-20
    return tf.math.divide_no_nan(1e-9, tiny * tiny)


def division_that_overflows(tf, x, flag):
    """The lowest integer is divided by -1, and then by -2."""
    divisors = tf.cast(x > 1.5, tf.int32) * -1 - 1
    return tf.cast(tf.truncatediv(tf.int32.min, divisors), tf.float32)


def erf_of_vectors_and_a_remainder(tf, x, flag):
    column = [0, 1e-20, -0.3, 1, 1.9, -1.95, 3.8, -50, np.inf, -np.inf, np.nan]
    return tf.math.erf(tf.reshape(column, [-1, 1]) * x)


def printing(tf, x, flag):
    with tf.control_dependencies([tf.raw_ops.PrintV2(input="heard")]):
        return tf.identity(x)


WHERE_MOBILE_DIFFERS = (
    local_response_of_huge_values,
    division_by_a_denormal,
    division_that_overflows,
    erf_of_vectors_and_a_remainder,
    printing,
)
