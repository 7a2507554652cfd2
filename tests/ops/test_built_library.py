"""One library with custom ops, XLA's ops and a function with `jit_compile=True`."""

import json
import shutil

import numpy as np
import pytest

from resolver.library import ask_library
from tests.c_api.client import Request, outcomes
from tests.c_api.comparing import assert_same, both
from tests.c_api.conftest import official  # noqa: F401
from tests.support import EXAMPLES, node, run, write_graph

pytestmark = pytest.mark.slow

# As an editor on Windows saves it. It has a header in another folder, a helper in C, an exception,
# an op with a computed name and no shape function, and an op that no model uses.
_AWKWARD_SOURCE = """\ufeff#include <offset/offset.h>
#include <stdexcept>
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_kernel.h"
using namespace tensorflow;
template <typename T> struct ShiftOp : OpKernel {
  using OpKernel::OpKernel;
  void Compute(OpKernelContext* context) override {
    Tensor* out;
    OP_REQUIRES_OK(context, context->allocate_output(0, context->input(0).shape(), &out));
    try {
      throw std::runtime_error(sizeof(T) == 8 ? "in the kernel of a wide dtype" : "narrow");
    } catch (const std::exception& error) {
      out->flat<T>() = context->input(0).flat<T>() + T(Offset(error.what()));
    }
  }
};
const char* ShiftName() { return "Test>Shift"; }
REGISTER_OP("Test>" "Shift").Attr("T: type").Input("x: T").Output("y: T");
REGISTER_OP("UnusedShift").Input("x: float").Output("y: float");
REGISTER_KERNEL_BUILDER(Name(ShiftName()).Device(DEVICE_CPU).TypeConstraint<float>("T"),
                        ShiftOp<float>);
REGISTER_KERNEL_BUILDER(Name(ShiftName()).Device(DEVICE_CPU).TypeConstraint<double>("T"),
                        ShiftOp<double>);
REGISTER_KERNEL_BUILDER(Name("UnusedShift").Device(DEVICE_CPU), ShiftOp<int64_t>);
"""


def _write_awkward_op(folder):
    files = {
        "my src/décalage op.cpp": _AWKWARD_SOURCE.replace("\n", "\r\n"),
        "my src/offset.c": "int Offset(const char* class) { return *class; }",
        "include/offset/offset.h": '#pragma once\nextern "C" int Offset(const char*);',
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    return [folder / name for name in files if not name.endswith(".h")]


def _save_generator(tf, folder):
    """A loop that fills a cache and reads it back, as text generation does."""
    from tensorflow.compiler.tf2xla.python import xla

    @tf.function(jit_compile=True)
    def generate(row):
        def step(i, cache):
            last = xla.dynamic_slice(cache, [i - 1, 0], [1, 4])
            return i + 1, xla.dynamic_update_slice(cache, last + row, [i, 0])

        # The first and the last step reach outside the cache.
        cache = tf.while_loop(lambda i, _: i < 7, step, [0, tf.zeros([6, 4])])[1]
        return xla.optimization_barrier(xla.sharding(cache))[0]

    model = tf.Module()
    model.serve = tf.function(lambda row: {"cache": generate(row)})
    signature = model.serve.get_concrete_function(tf.TensorSpec([1, 4]))
    tf.saved_model.save(model, str(folder), {"serving_default": signature})
    assert b"_XlaMustCompile" in (folder / "saved_model.pb").read_bytes()
    return folder


@pytest.fixture(scope="module")
def built(static_bench, tf, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ops")
    example = shutil.copytree(EXAMPLES / "custom_op", folder / "custom_op")
    shift = write_graph(
        folder / "shift.pbtxt",
        node("x", "Placeholder", dtype="DT_FLOAT", shape="shape { dim { size: 5 } }"),
        node("y", "Test>Shift", "x", T="DT_FLOAT"),
    )
    models = (example / "model.pbtxt", shift, _save_generator(tf, folder / "generator"))
    sources = (*sorted(example.glob("*.cc")), *_write_awkward_op(folder))
    flags = [word for source in sources for word in ("--op-source", source)]
    workload = ("--signature", "serving_default", "--fetch", "peaks,y")
    result = run(
        "build", *models, *flags, *workload, "--out", folder / "dist", env=static_bench.environment
    )
    assert result.returncode == 0, result.stderr
    assert "OTHER results" not in result.stderr
    return folder / "dist"


@pytest.fixture(scope="module")
def library(built):
    return built / "lib/libtensorflow.so.2"


def test_every_model_is_verified(built):
    manifest = json.loads((built / "manifest.json").read_text())
    verification = manifest["verification"]
    assert manifest["op_sources"][1]["name"] == "running_max_op.cc"
    assert [(m["outputs"], m["difference"]) for m in verification["models"]] == [(1, 0)] * 3
    assert {"RunningMax", "Test>Shift", "StatelessWhile"} <= set(verification["ran"])


def test_the_example_op_gives_the_running_maximum(built, library):
    levels = np.random.default_rng(0).normal(size=(3, 16)).astype(np.float32)
    request = Request((built / "models/model.pb").read_bytes(), {"levels:0": levels}, ("peaks:0",))
    expected = [levels[:, max(0, i - 2) : i + 1].max(axis=1) for i in range(16)]
    np.testing.assert_array_equal(outcomes(library, {0: request})[0].outputs[0].T, expected)


def test_only_the_needed_ops_and_dtypes_are_compiled(built, library):
    registry = ask_library(library)
    for op in ("RunningMax", "Test>Shift"):
        assert [kernel.constraints for kernel in registry.kernels(op)] == [{"T": ("DT_FLOAT",)}]
    assert registry.op("UnusedShift") is None
    code = library.read_bytes()
    assert b"narrow" in code
    assert b"in the kernel of a wide dtype" not in code
    assert bytes(built.parent) not in code


def _request(tf, cases):
    """Runs each case, an op and its inputs, with shapes that the graph does not state."""
    feeds, fetches = {}, []
    with tf.Graph().as_default() as graph:
        for op, *arrays in cases:
            inputs = [tf.compat.v1.placeholder(array.dtype) for array in arrays]
            feeds |= {tensor.name: array for tensor, array in zip(inputs, arrays, strict=True)}
            fetches.append(op(*inputs).name)
    return Request(graph.as_graph_def().SerializeToString(), feeds, tuple(fetches))


def test_slices_are_those_of_xla(tf, library, official):  # noqa: F811
    from tensorflow.compiler.tf2xla.python import xla

    random, cases = np.random.default_rng(0), []
    for number in range(24):
        dtype, index = (
            (np.float32, np.int64, np.bool_)[number % 3],
            (np.int32, np.int64)[number % 2],
        )
        shape = random.integers(1, 5, number % 5)
        sizes = np.where(random.random(len(shape)) < 0.4, shape, random.integers(1, shape + 1))
        sizes[:1] *= number != 7
        limits = np.iinfo(index)
        starts = random.choice([limits.min, -1, 0, 1, 1, 2, 4, limits.max], len(shape)).astype(
            index
        )
        whole, part = (np.asarray(random.integers(-2, 9, s)).astype(dtype) for s in (shape, sizes))
        cases.append((xla.dynamic_update_slice, whole, part, starts))
        cases.append((xla.dynamic_slice, whole, starts, sizes.astype(index)))
    square, origin = np.ones((3, 3), np.float32), np.int32([0, 0])
    refused = [
        (xla.dynamic_update_slice, square, np.ones((4, 1), np.float32), origin),
        (xla.dynamic_update_slice, square, square[0], origin),
        (xla.dynamic_update_slice, square, square, origin[:1]),
        (xla.dynamic_slice, square, origin, np.int32([1, 4])),
        (xla.dynamic_slice, square, origin, np.int32([1, -1])),
    ]
    requests = {"valid": _request(tf, cases)}
    requests |= {number: _request(tf, [case]) for number, case in enumerate(refused)}
    results = both(library, official, requests)
    ours, theirs = results.pop("valid")
    assert theirs.stage == "done", theirs.message
    assert_same(ours, theirs, tolerance=0)
    for ours, theirs in results.values():
        assert theirs.stage != "done"
        assert (ours.stage, ours.code) == ("TF_SessionRun", tf.errors.INVALID_ARGUMENT)


def test_the_stored_outputs_of_a_public_graph(library, shared):
    folder = shared / "rare-ops/dynamic_update_slice"
    inputs, outputs = (dict(np.load(folder / name)) for name in ("inputs.npz", "outputs.npz"))
    request = Request((folder / "model.pb").read_bytes(), inputs, tuple(outputs))
    outcome = outcomes(library, {0: request})[0]
    assert outcome.stage == "done", outcome.message
    for found, expected in zip(outcome.outputs, outputs.values(), strict=True):
        np.testing.assert_array_equal(found, expected)
