"""The kernels that TensorFlow runs in nodes outside the workload. Its trace is the oracle."""

import subprocess

import pytest

from resolver import Workload, resolve
from resolver.plan import Origin
from tests.support import ROOT, node, write_graph

INT32, FLOAT = {"T": "DT_INT32"}, {"T": "DT_FLOAT"}


def constant(name, dtype="DT_FLOAT"):
    return node(name, "Const", dtype=dtype, value=f"tensor {{ dtype: {dtype} }}")


def kernels(path, origin, **workload):
    plan = resolve(path, tf="2.14", workload=Workload(**workload))
    return {p.need.op for p in plan.provisions if p.kernel and p.origin is origin}


def test_only_the_values_that_a_shape_depends_on_are_computed(tmp_path):
    graph = write_graph(
        tmp_path / "g.pbtxt",
        node("x", "Placeholder", dtype="DT_FLOAT"),
        node("y", "Neg", "x", **FLOAT),
        constant("c"),
        node("rounded", "Ceil", "c", **FLOAT),
        node("size", "Cast", "rounded", SrcT="DT_FLOAT", DstT="DT_INT32"),
        node("unknown", "Cast", "x", SrcT="DT_FLOAT", DstT="DT_INT32"),
        node("varying", "Abs", "unknown", **INT32),
        node("shape", "Pack", "size", "varying", N="i: 2", **INT32),
        node("data", "Sin", "c", **FLOAT),
        node("other", "Reshape", "data", "shape", **FLOAT),
    )
    assert kernels(graph, Origin.LOADING, fetches=("y",)) - {"Const"} == {
        *("Ceil", "Cast", "_Send", "_Recv")
    }


def test_constants_are_folded_on_the_way_to_a_fed_tensor_and_nowhere_else(tmp_path):
    graph = write_graph(
        tmp_path / "g.pbtxt",
        constant("c"),
        node("default", "Sin", "c", **FLOAT),
        node("unused", "Cos", "c", **FLOAT),
        node("x", "Identity", "default", **FLOAT),
        node("y", "Neg", "x", **FLOAT),
    )
    folded = kernels(graph, Origin.GRAPPLER, feeds=("x",), fetches=("y",))
    assert ("Sin" in folded, "Cos" in folded) == (True, False)


def exactness(python, *arguments):
    command = [python, "-m", "benchmarks.exactness", *map(str, arguments)]
    return subprocess.run(
        command, cwd=ROOT, capture_output=True, text=True, errors="replace"
    ).stdout


@pytest.mark.parametrize(
    ("first", "count"), [(0, 6), pytest.param(6, 54, marks=pytest.mark.extended)]
)
def test_no_signature_alone_or_with_the_other_lacks_a_traced_kernel(tf_python, first, count):
    printed = exactness(tf_python, "signatures", first, count)
    assert printed.splitlines()[-3].startswith(f"0 of {4 * count} plans lack a kernel"), printed


def test_a_fed_parser_and_a_scalar_size_lack_no_traced_kernel(tf_python, shared):
    folders = (shared / "models/tf115/half_plus_two_pbtxt", shared / "rare-ops/bincount")
    printed = exactness(tf_python, "models", *folders)
    assert printed.startswith("0 of 9 plans lack a kernel"), printed
