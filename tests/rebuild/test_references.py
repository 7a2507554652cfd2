"""The runs that Python TensorFlow records for a library to repeat."""

import resolver
from resolver.rebuild import Options
from resolver.reference.recording import reference
from resolver.tensorflow_tree.wheel import find_wheel


def test_an_output_that_changes_state_does_not_race_with_one_that_reads_it(
    tf, tmp_path, monkeypatch
):
    monkeypatch.setenv("RESOLVER_CACHE", str(tmp_path / "cache"))
    with tf.Graph().as_default() as graph:
        table = tf.raw_ops.MutableHashTableV2(key_dtype=tf.int64, value_dtype=tf.int64)
        keys = tf.constant([1, 2], tf.int64)
        insertion = tf.raw_ops.LookupTableInsertV2(table_handle=table, keys=keys, values=keys)
        with tf.control_dependencies([insertion]):
            tf.raw_ops.LookupTableSizeV2(table_handle=table, name="after")
        tf.raw_ops.LookupTableSizeV2(table_handle=table, name="unordered")
    (path := tmp_path / "table.pb").write_bytes(graph.as_graph_def().SerializeToString())

    (model,) = resolver.resolve(path, tf="2.14").needs.models
    steps = reference(model, find_wheel(None), Options()).steps
    assert [[output["name"] for output in step["fetches"]] for step in steps] == [
        ["unordered:0"],
        ["after:0"],
    ]
