"""The runs that Python TensorFlow records for a library to repeat."""

import resolver
from resolver.reference.recording import reference
from resolver.reference.wheel import find_python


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
    steps = reference(model, find_python(None), None).steps
    assert [[output["name"] for output in step["fetches"]] for step in steps] == [
        ["unordered:0"],
        ["after:0"],
    ]


def test_an_output_is_random_only_if_it_varies_by_more_than_rounding(tf, tmp_path, monkeypatch):
    monkeypatch.setenv("RESOLVER_CACHE", str(tmp_path / "cache"))
    with tf.Graph().as_default() as graph:
        noise = tf.random.uniform([99])
        tf.add(noise * 1e-4, [float("inf"), float("nan"), *[100] * 97], "last_bits")
        tf.add(noise * 1e-3, 1, "slightly")
        tf.add(tf.cast(noise * 2, tf.int32), 10**9, "whole")
        tf.zeros([tf.cast(noise[0] * 1e6, tf.int32)], name="length")
    (path := tmp_path / "noisy.pb").write_bytes(graph.as_graph_def().SerializeToString())

    (model,) = resolver.resolve(path, tf="2.14").needs.models
    (step,) = reference(model, find_python(None), None).steps
    assert {output["name"]: output["random"] for output in step["fetches"]} == {
        "last_bits:0": False,
        "slightly:0": True,
        "whole:0": True,
        "length:0": True,
    }
