"""Models that need hardly any kernels beyond those of the word_scores example."""

NUMBERS = (
    *("float16", "float32", "float64", "complex64", "complex128", "bool"),
    *("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
)
AWKWARD_KEY = 'say """\\N{hi}'


def save_memory(tf, folder):
    """A variable keeps the very tensor that a call feeds. `unused` would need another kernel."""
    module = tf.Module()
    module.text = tf.Variable(["nothing"], shape=[None])

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, name="words")])
    def remember(words):
        module.text.assign(words, read_value=False)
        return {AWKWARD_KEY: words}

    recall = tf.function(lambda: {"words": module.text.read_value()}, input_signature=[])
    unused = tf.function(lambda: tf.math.erfc(1.0), input_signature=[])
    signatures = {"remember": remember, "recall": recall, "serving_default": unused}
    tf.saved_model.save(module, str(folder), signatures)


def save_echo(tf, path):
    """A text graph that returns an optional input of each dtype, and a variable from `init`."""
    v1 = tf.compat.v1
    with tf.Graph().as_default() as graph:
        for name in (*NUMBERS, "bfloat16", "string"):
            default = tf.constant([], name)
            tf.identity(v1.placeholder_with_default(default, None, name), f"same/{name}")
        tf.identity(v1.placeholder(tf.float32, [None, 2], "pairs"), "same/pairs")
        variable = tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[], shared_name="seven")
        tf.group(tf.raw_ops.AssignVariableOp(resource=variable, value=7.0, name="set"), name="init")
        tf.raw_ops.ReadVariableOp(resource=variable, dtype=tf.float32, name="seven")
    path.write_text(str(graph.as_graph_def()))


def save_lambda(tf, path):
    given = tf.keras.Input((2,), name="x")
    tf.keras.Model(given, tf.keras.layers.Lambda(lambda x: x, name="y")(given)).save(path)
