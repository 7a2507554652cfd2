"""Models that several of these tests share."""

import pytest


@pytest.fixture(scope="session")
def saved(tf, tmp_path_factory):
    """A SavedModel that serves and trains, with a second MetaGraph."""
    v1, path = tf.compat.v1, tmp_path_factory.mktemp("saved") / "model"
    builder = v1.saved_model.Builder(str(path))
    with tf.Graph().as_default(), v1.Session() as session:
        text = v1.placeholder(tf.string, [2], name="text")
        x = tf.strings.to_number(text, name="x")
        weight = v1.get_variable("weight", initializer=[1.0, 2.0])
        y = tf.nn.relu(x * weight, name="y")
        train = v1.train.AdamOptimizer().minimize(tf.nn.l2_loss(y))
        with tf.control_dependencies([train]):
            step = tf.identity(y, name="step")
        table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [1]), 0)
        define = v1.saved_model.predict_signature_def
        signatures = {
            "serving_default": define({"numbers": x}, {"y": y}),
            "parse": define({"text": text}, {"y": y, "id": table.lookup(text)}),
            "train": define({"numbers": x}, {"y": step}),
        }
        session.run(v1.global_variables_initializer())
        builder.add_meta_graph_and_variables(
            session, ["serve"], signatures, main_op=v1.tables_initializer()
        )
        other = {"other": define({"numbers": x}, {"y": tf.math.erf(y)})}
        builder.add_meta_graph(["serve", "tpu"], other)
    builder.save()
    return path
