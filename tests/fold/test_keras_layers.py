"""Keras's LSTM and layer norm, as `--optimize` rewrites them. The original model is the oracle."""

import numpy as np
import pytest

from tests.fold.test_optimize import call, ops, save, session_of

RANDOM = np.random.RandomState(0)


@pytest.fixture
def optimized(tf, fold_here, tmp_path):
    """Optimizes a function of some layers, compares it on each set of shapes, and gives its ops."""

    def check(layers, function, declared, *trials):
        specs = [tf.TensorSpec(shape, name=f"x{i}") for i, shape in enumerate(declared)]
        serve = tf.function(lambda *x: tf.nest.flatten(function(*x)), autograph=False)
        serve = serve.get_concrete_function(*specs)
        for weight in (weight for layer in layers for weight in layer.weights):
            weight.assign(RANDOM.normal(0, 0.5, weight.shape))
        model = save(tf, tmp_path / "model", list(serve.variables), run=serve)
        given = {f"x{i}": RANDOM.normal(size=shape) for i, shape in enumerate(trials[0])}
        np.savez(tmp_path / "inputs.npz", **{name: x.astype("f4") for name, x in given.items()})
        result = fold_here(model, tmp_path / "out", optimize=True, inputs=tmp_path / "inputs.npz")
        with session_of(tf, model) as before, session_of(tf, result.path) as after:
            for shapes in trials:
                inputs = {f"x{i}": RANDOM.normal(size=shape) for i, shape in enumerate(shapes)}
                actual = call(after, "run", **inputs)
                for name, expected in call(before, "run", **inputs).items():
                    assert actual[name].shape == expected.shape
                    np.testing.assert_allclose(actual[name], expected, atol=2e-5)
        return ops(result.path)

    return check


def assert_only_blocks(found):
    assert "BlockLSTMV2" in found
    assert not [op for op in found if "While" in op or "TensorList" in op]


def test_stacked_and_bidirectional_lstms_of_any_batch_and_length(tf, optimized):
    layers = tf.keras.layers
    first = layers.Bidirectional(layers.LSTM(4, return_sequences=True))
    second = layers.LSTM(6, return_state=True)
    trials = [[(3, 5, 3)], [(1, 1, 3)], [(0, 2, 3)]]
    found = optimized([first, second], lambda x: second(first(x)), [(None, None, 3)], *trials)
    assert_only_blocks(found)


def test_an_lstm_without_steps_keeps_its_state(tf, optimized):
    layer = tf.keras.layers.LSTM(4, return_state=True, time_major=True, go_backwards=True)
    shapes = [[(steps, 2, 6), (2, 4), (2, 4)] for steps in (3, None, 0)]
    found = optimized(
        [layer], lambda x, *state: layer(x, initial_state=state), shapes.pop(1), *shapes
    )
    assert_only_blocks(found)


def test_an_lstm_still_broadcasts_its_first_state(tf, optimized):
    layer = tf.keras.layers.LSTM(4, return_sequences=True)
    sizes = [(3, 3), (None, None), (3, 1), (1, 3)]
    shapes = [[(batch, 5, 2), (states, 4), (states, 4)] for batch, states in sizes]
    found = optimized(
        [layer], lambda x, *state: layer(x, initial_state=state), shapes.pop(1), *shapes
    )
    assert_only_blocks(found)


def test_a_stateful_lstm_carries_its_state_to_the_next_run(tf, optimized):
    layer = tf.keras.layers.LSTM(4, stateful=True)
    found = optimized([layer], layer, [(2, 3, 2)], *[[(2, 3, 2)]] * 3)
    assert_only_blocks(found)
    assert not found & {"Fill", "ConcatV2", "Shape"}


def test_other_loops_stay_whatever_their_attributes_say(tf, optimized, monkeypatch):
    masked, altered = tf.keras.layers.LSTM(4), tf.keras.layers.LSTM(4)

    def compute(x):
        first = masked(x, mask=x[:, :, 0] > 0)
        with monkeypatch.context() as patch:
            patch.setattr(tf.compat.v2, "sigmoid", tf.nn.softsign)
            return first, altered(x)

    assert "BlockLSTMV2" not in optimized([masked, altered], compute, [(2, 3, 2)], [(2, 3, 2)])


@pytest.mark.parametrize("declared", [(2, 3, 8), (None, None, 8)])
def test_a_fused_layer_norm_becomes_a_plain_one(tf, optimized, declared):
    norm = tf.keras.layers.LayerNormalization
    layers = [norm(), norm(center=False, epsilon=0.5), norm(scale=False)]
    found = optimized(layers, lambda x: [each(x) for each in layers], [declared], [(2, 3, 8)])
    assert "SquaredDifference" in found
    assert not found & {"FusedBatchNormV3", "Reshape"}


def test_a_layer_norm_over_two_axes_stays(tf, optimized):
    layer = tf.keras.layers.LayerNormalization(axis=[1, 2])
    assert "FusedBatchNormV3" in optimized([layer], layer, [(None, 3, 8)], [(2, 3, 8)])
