"""Faults are planted in TensorFlow's own library and in the optimizer. Each must be caught."""

import numpy
import pytest

import resolver
from resolver.fold import folding

BLAMES_NEG = "On equal inputs, its kernel Neg for float32 gives a wrong result"


def plain(tf, x):
    return -x


def masked(tf, x):
    return -x + [0, 0, 0, -1e9]


def tiny(tf, x):
    return -(x * 1e-6)


def with_nan(tf, x):
    return -tf.sqrt(x * x * [1, 1, 1, -1])


def with_infinity(tf, x):
    return -(x / [1, 1, 1, 0])


def in_a_loop(tf, x):
    def step(count, y):
        return count + 1, tf.tanh(-y)

    return tf.while_loop(lambda count, y: count < 3, step, [0, x])[1]


def in_a_rare_branch(tf, x):
    return tf.cond(tf.reduce_min(x) > 50, lambda: -x, lambda: x * x)


def in_a_branch_never_taken(tf, x):
    negate = tf.function(lambda x: -x, experimental_attributes={"_noinline": True})
    return tf.cond(tf.reduce_min(tf.abs(x)) < 0, lambda: negate(x), lambda: x * x)


@pytest.mark.parametrize(
    ("fault", "model", "said"),
    [
        ("scale", masked, BLAMES_NEG),
        ("bias", plain, BLAMES_NEG),
        ("small values", tiny, BLAMES_NEG),
        ("large values", plain, f"magnitude 10000.*{BLAMES_NEG}"),
        ("not a number", plain, f"is nan.*{BLAMES_NEG}"),
        ("lost NaN", with_nan, f"not nan.*{BLAMES_NEG}"),
        ("sign of infinity", with_infinity, BLAMES_NEG),
        ("order", in_a_loop, BLAMES_NEG),
        ("vector tail", plain, BLAMES_NEG),
        ("batch of one", plain, BLAMES_NEG),
        ("precision", in_a_rare_branch, BLAMES_NEG),
        ("shape", plain, r"its shape is \[3, 4, 1\]"),
        ("second call", plain, "y:0 is not TensorFlow's"),
        ("only when pruned", plain, "No single node accounts for that"),
        ("constructor", in_a_branch_never_taken, "cannot instantiate.*cannot be made"),
    ],
)
def test_a_fault_of_the_library_is_caught(fault, model, said, tf, graph_file, record, check):
    recorded = record(graph_file(lambda x: model(tf, x)))
    with pytest.raises(resolver.FindingError, match=said):
        check(*recorded, fault)


def test_without_a_fault_all_those_models_pass_and_idle_kernels_are_told(
    tf, graph_file, record, check
):
    def together(x):
        parts = (masked, tiny, with_nan, with_infinity, in_a_loop, in_a_rare_branch)
        never = tf.cond(tf.reduce_min(tf.abs(x)) < 0, lambda: tf.sin(x), lambda: tf.cos(x))
        return tf.stack([never, *(part(tf, x) for part in parts)])

    plan, reference = record(graph_file(together))
    verification = check(plan, reference, eager=True)
    ran = {provision.need.op for provision in verification.executed}
    assert {"Neg", "Tanh", "Cos"} <= ran and "Sin" not in ran
    assert [kernel["op"] for kernel in reference.idle] == ["Sin"]
    assert {"Neg", "Tanh", "Pack"} <= set(verification.models[0].eager)


def test_a_library_that_cannot_execute_eagerly_is_caught(tf, graph_file, record, check):
    with pytest.raises(resolver.FindingError, match="eagerly: no eager execution"):
        check(*record(graph_file(lambda x: -x)), "eager", eager=True)


@pytest.fixture(scope="module")
def detector(tf, tmp_path_factory):
    """A SavedModel whose boxes are clipped to the image's edge, and then cropped from it."""
    random = numpy.random.RandomState(0)
    module = tf.Module()
    module.weights = tf.Variable(random.normal(size=(4, 64)).astype("f"))
    module.image = tf.Variable(random.uniform(1, 2, (1, 30, 30, 1)).astype("f"))

    @tf.function
    def boxes_of(x):
        corners = tf.reshape(tf.sigmoid(-(x @ module.weights) * x[:, :1]), [-1, 2])
        return tf.clip_by_value(tf.concat([corners, corners + 1], 1), 0, 1)

    @tf.function(input_signature=[tf.TensorSpec([None, 4])])
    def detect(x):
        boxes = boxes_of(x)
        images = tf.zeros(tf.shape(boxes)[:1], tf.int32)
        return tf.image.crop_and_resize(module.image, boxes, images, [7, 7])

    tf.saved_model.save(module, folder := str(tmp_path_factory.mktemp("detector")), detect)
    return folder


def test_a_last_bit_that_moves_a_box_over_the_edge_is_no_fault(detector, record, check):
    (verified,) = check(*record(detector, signatures=("serving_default",)), "last bit").models
    assert verified.difference > 0.4
    assert any("magnifies rounding errors" in note for note in verified.notes)


def test_such_a_model_excuses_no_fault_inside_its_functions(detector, record, check):
    with pytest.raises(resolver.FindingError, match=BLAMES_NEG):
        check(*record(detector, signatures=("serving_default",)), "scale")


@pytest.mark.parametrize(
    ("factors", "change"),
    [
        ([1, 2, 3, -1e9], lambda weights: weights * [1.01, 1, 1, 1]),
        ([1e-6, 2e-6, 3e-6, 4e-6], lambda weights: weights[::-1]),
        ([1.5, 2.5, 3.5, 1e-6], lambda weights: weights * [1, 1, 1, 2]),
    ],
    ids=["beside a mask", "tiny", "tiny among others"],
)
def test_a_wrong_pass_of_the_optimizer_is_caught(
    factors, change, tf, graph_file, workers_here, monkeypatch, tmp_path
):
    from resolver.fold.worker import main

    def with_wrong_pass(graph, *more):
        for node in graph.node:
            if node.name == "factors":
                wrong = tf.make_tensor_proto(change(numpy.array(factors)), tf.float32)
                node.attr["value"].tensor.CopyFrom(wrong)
        return real(graph, *more)

    real = main.fold_graph_file
    monkeypatch.setattr(main, "fold_graph_file", with_wrong_pass)
    model = graph_file(lambda x: x * tf.constant(factors, tf.float32, name="factors"))
    with pytest.raises(resolver.FindingError, match="optimizing would change the output y:0"):
        folding.fold(model, tmp_path / "out.pb", optimize=True)
    assert not (tmp_path / "out.pb").exists()


def test_the_optimizers_own_rounding_is_no_fault_in_such_a_model(
    tf, graph_file, workers_here, tmp_path
):
    random = numpy.random.RandomState(0)

    def detect(x):
        weights, scales = random.normal(size=(4, 64)), random.uniform(0.5, 2, 64)
        corners = tf.reshape(tf.sigmoid(x @ weights * scales + scales), [-1, 2])
        boxes = tf.clip_by_value(tf.concat([corners, corners + 1], 1), 0, 1)
        images = tf.zeros(tf.shape(boxes)[:1], tf.int32)
        return tf.image.crop_and_resize(tf.ones([1, 30, 30, 1]), boxes, images, [7, 7])

    assert folding.fold(graph_file(detect), tmp_path / "out.pb", optimize=True).compared == ("y:0",)
