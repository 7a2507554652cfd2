"""Nodes that TensorFlow refuses although it has their kernels. TensorFlow is the oracle."""

import numpy
import pytest

from resolver import resolve
from resolver.check.library.stock import check_release
from resolver.index.history import op_history
from resolver.model import read_needs
from resolver.plan.releases import support
from tests.support import node, write_graph

X = node("x", "Placeholder", dtype="DT_FLOAT")
DIAGONAL = node("y", "BatchMatrixDiag", "x", T="DT_FLOAT")


def test_the_removed_ops_are_those_of_the_wheel(tf):
    from tensorflow.core.framework.op_def_pb2 import OpList
    from tensorflow.python.client import pywrap_tf_session as api

    ops = OpList.FromString(api.TF_GetBuffer(api.TF_GetAllOpList())).op
    expected = {op.name: op.deprecation.version for op in ops if op.HasField("deprecation")}
    removals = ((op.name, *each) for op in ops for each in op_history(op.name).removals)
    assert {op: version for op, held, version, _ in removals if "2.14" in held} == expected
    assert len(expected) > 50


@pytest.mark.parametrize("producer", [0, 13, 14, 27])
def test_a_removed_op_is_refused_by_the_graphs_version(tf, tmp_path, producer):
    from google.protobuf import text_format

    path = write_graph(tmp_path / "g", X, DIAGONAL, f"versions {{ producer: {producer} }}")
    graph = text_format.Parse(path.read_text(), tf.compat.v1.GraphDef())
    try:
        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            tf.import_graph_def(graph, name="")
            session.run("y:0", {"x:0": [1.0]})
        runs = True
    except tf.errors.UnimplementedError:
        runs = False
    assert runs == (producer < 14)
    missing = check_release(read_needs(path), "2.14").missing
    assert ["removed" in m.message and "with MatrixDiag" in m.message for m in missing] == [
        True
    ] * (not runs)
    assert bool(resolve(path, tf="2.14").gaps) == bool(support(read_needs(path)).gaps) != runs


def test_an_op_that_came_back_runs_from_that_release_on(tmp_path):
    inverse = node("y", "Inv", "x", T="DT_FLOAT")
    needs = read_needs(write_graph(tmp_path / "g", X, inverse, "versions { producer: 24 }"))
    assert support(needs).releases[0] == "1.6"
    assert "1.6 and later" in check_release(needs, "1.5").missing[0].message


def arguments(op_def, layout, depth):
    """What an op of any of the families takes, for an image with four of everything."""
    image, ones = numpy.ones([4] * (depth + 2), "float32"), [1] * (depth + 2)
    kernel = numpy.ones([1] * depth + [4, 1 if "Depthwise" in op_def.name else 4], "float32")
    given = dict.fromkeys(("input_sizes", "orig_input_shape"), image.shape)
    given |= {"filter": kernel, "filter_sizes": kernel.shape, "ksize": ones, "strides": ones}
    given |= {"padding": "SAME", "data_format": layout, "block_size": 2}
    vectors = ("bias", "scale", "offset", "mean", "variance", "reserve")
    tensors = {
        a.name: image[0, 0, 0] if a.name.startswith(vectors) else image for a in op_def.input_arg
    }
    names = [*tensors, *(attr.name for attr in op_def.attr)]
    return tensors | {name: given[name] for name in names if name in given}


def test_channels_first_is_refused_just_where_the_wheel_refuses_it(tf, tmp_path):
    from tensorflow.python.framework import op_def_registry

    def runs(op_def, layout):
        with tf.Graph().as_default() as graph, tf.compat.v1.Session() as session:
            try:
                create = getattr(tf.raw_ops, op_def.name)
                session.run(create(**arguments(op_def, layout, len(layout) - 2)))
            except (tf.errors.OpError, TypeError, ValueError):
                return False
            finally:
                (tmp_path / "g").write_bytes(graph.as_graph_def().SerializeToString())
        return True

    outcomes = {}
    for op_def in filter(None, map(op_def_registry.get, dir(tf.raw_ops))):
        allowed = {
            s for a in op_def.attr if a.name == "data_format" for s in a.allowed_values.list.s
        }
        last, first = ("NHWC", "NCHW") if b"NCHW" in allowed else ("NDHWC", "NCDHW")
        if first.encode() in allowed and runs(op_def, last):
            assert not check_release(read_needs(tmp_path / "g"), "2.14").missing
            outcomes[op_def.name] = runs(op_def, first)
            passes = not check_release(read_needs(tmp_path / "g"), "2.14").missing
            assert passes == outcomes[op_def.name], op_def.name
    assert outcomes["BiasAdd"] and not outcomes["MaxPool"] and len(outcomes) >= 30


def test_channels_first_depends_on_the_device_and_the_release(tmp_path):
    first = {"T": "DT_FLOAT", "data_format": 's: "NCHW"'}
    pool = write_graph(tmp_path / "pool", X, node("y", "AvgPool", "x", **first))
    assert [gap.kind for gap in resolve(pool, tf="2.3").gaps] == ["device-mismatch"]
    assert not resolve(pool, tf="2.3", device="gpu").gaps
    assert not check_release(read_needs(pool, "gpu"), "2.3").missing
    norm = write_graph(tmp_path / "norm", X, node("y", "FusedBatchNorm", *"xxxxx", **first))
    assert support(read_needs(norm)).releases[0] == "2.1"
