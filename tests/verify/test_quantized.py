"""Verifying int8 models. The library is TensorFlow's own, which only dequantizes their weights."""

import numpy as np
import pytest

import resolver
from resolver.builder import models
from resolver.builder.options import Checks, Listener
from resolver.builder.verify.references import record
from resolver.reference.wheel import Python
from resolver.reference.worker import tensors
from resolver.reference.worker.approximation import judge
from resolver.reference.worker.comparison import Pair
from tests.fold.test_optimize import save


def test_a_quantized_copy_is_compared_with_its_float_original(
    tf, workers_here, wheel, check, tmp_path
):
    weights = tf.Variable(np.random.RandomState(0).normal(size=(1024, 1024)).astype("f4"))
    specs = [tf.TensorSpec([None, 1024], name=name) for name in ("x", "unused")]
    serve = tf.function(lambda x, unused: {"y": x @ weights}).get_concrete_function(*specs)
    model = save(tf, tmp_path / "model", weights, run=serve)
    python = Python(None, wheel)
    plan = resolver.resolve([model], tf="2.14", workload=resolver.Workload(signatures=("run",)))
    prepared = models.optimize(plan, {}, python, Checks(), Listener(), "int8")
    needs = prepared.plan.needs
    (copy,) = needs.models

    reference = record(copy, needs, python, None, False, prepared.float_original(copy))
    (verified,) = check(prepared.plan, reference).models
    assert verified.baseline == "the float model"
    # The largest of 1024 normal weights is about 3.4, and rounding errors are uniform.
    assert verified.quantization_error == pytest.approx(3.4 / 127 / 12**0.5, rel=0.1)

    (alone,) = check(prepared.plan, record(copy, needs, python, None, False)).models
    assert alone.baseline == "the same model with float activations"
    assert alone.quantization_error < 1e-5
    assert not record(copy, needs, python, None, True).approximates

    weights.assign(weights * 1.1)
    other = resolver.resolve([save(tf, tmp_path / "other", weights, run=serve)], tf="2.14")
    with pytest.raises(resolver.FindingError, match=r"too far from the float model .* is 9\.\d%"):
        check(prepared.plan, record(copy, needs, python, None, False, other.needs.models[0]))


NAN, INF = float("nan"), float("inf")


@pytest.mark.parametrize(
    ("runs", "share"),
    [
        ([([3.0, 4.0], [3.0, 4.5])], 0.1),
        ([([3.0], [3.0]), ([4.0], [4.5])], 0.1),
        ([([3.0, 4.0, NAN, -INF], [3.0, 4.5, NAN, -INF])], 0.1),
        ([([3.0, 4.0], [3.0, NAN])], INF),
        ([([3.0, INF], [3.0, -INF])], INF),
        ([([0.0], [1e-9])], INF),
        ([([0.0], [0.0])], 0),
        ([([1000, 1, 2, 3], [1001, 1, 2, 3])], 0.25),
        ([(["cat"], ["cat"]), (["cat"], ["dog"])], 0.5),
        ([([1.0], [1.0]), ([1.0], [1.0, 1.0])], 1),
        ([([1.0], [1])], INF),
    ],
)
def test_the_error_of_an_output(tf, runs, share):
    def encoded(values):
        tensor = tf.constant(values)
        return {**tensors.encode("y", tensor.dtype, tensor.numpy()), "random": False}

    pairs = [Pair(number, *map(encoded, run)) for number, run in enumerate(runs)]
    assert judge(pairs, 1e-4).share == pytest.approx(share)
    assert bool(judge(pairs, 1e-4).excess) == (share > 0.05)
    assert bool(judge(pairs, 0.3).excess) == (share > 0.3)
