"""native/vector alone, with each instruction set that this processor has, against TensorFlow.

It runs under AddressSanitizer and UBSan, so an access outside any array fails the test too.
"""

import subprocess
from pathlib import Path
from random import Random

import numpy as np
import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st

from resolver.builder.toolchain.platforms import host_platform
from tests.native.sanitized import COMPILER, SERVER, Program
from tests.support import ROOT

SOURCE = ROOT / "native" / "vector"
FEATURES = set(Path("/proc/cpuinfo").read_text().split())
SETS = [
    each
    for each in host_platform().instruction_sets
    if all(flag.removeprefix("-m") in FEATURES for flag in each.flags)
]

# Around the sizes of vectors, tiles, panels and blocks.
sizes = st.one_of(st.integers(1, 20), st.sampled_from([31, 48, 64, 65, 100, 129, 256, 257, 530]))
threads = st.sampled_from([1, 2, 3, 8])


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vector")
    compiler = [*COMPILER, f"-I{SOURCE}", "-DRESOLVER_MICROKERNELS=tested"]
    shared = [SOURCE / f"{name}.cc" for name in ("gemm", "strided_loop", "thread_pool")]
    shared += [Path(__file__).with_name("entry_points.cc"), SERVER]
    subprocess.run([*compiler, "-c", *shared], cwd=folder, check=True)
    for each in SETS:
        files = [SOURCE / "microkernels.cc", *folder.glob("*.o"), "-o", each.name]
        subprocess.run([*compiler, *each.flags, *files], cwd=folder, check=True)
    yield (programs := [Program(folder / each.name) for each in SETS])
    for program in programs:
        program.close()


def seeded(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def check(programs, function, count, numbers, a, b, expected, biased=False):
    expected = np.asarray(expected)
    bias = seeded(expected.shape[-1]) if biased else None
    scale = np.abs(expected).max(initial=1)
    expected = np.clip(expected + bias, 0, 6) if biased else expected
    for program in programs:
        results = np.full(expected.size, np.nan, np.float32)
        program.call(function, count, np.array(numbers, np.intp), a, b, results, bias)
        np.testing.assert_allclose(results, expected.ravel(), atol=1e-5 * scale)


@given(threads, st.integers(1, 3), sizes, sizes, sizes, st.booleans(), st.booleans(), st.booleans())
@example(2, 1, 1, 9001, 300, False, False, True)
@example(2, 1, 7, 20, 0, False, False, True)
@example(2, 2, 7, 20, 0, True, False, False)
@example(2, 1, 0, 20, 3, False, False, True)
@example(2, 1, 7, 0, 3, False, True, False)
@example(2, 2, 1, 3001, 300, True, True, False)
@example(3, 1, 1700, 24, 300, False, False, True)
def test_gemm(programs, tf, count, batch, rows, columns, depth, flip_a, flip_b, biased):
    a = seeded(batch, *((depth, rows) if flip_a else (rows, depth)))
    b = seeded(batch, *((columns, depth) if flip_b else (depth, columns)))
    numbers = [batch, rows, columns, depth, flip_a, flip_b]
    expected = tf.matmul(a, b, flip_a, flip_b)
    check(programs, "multiply", count, numbers, a, b, expected, biased and batch == 1)


def test_a_nan_survives_an_activation(programs):
    a, b = np.full((7, 3), np.nan, np.float32), seeded(3, 20)
    check(programs, "multiply", 1, [1, 7, 20, 3, 0, 0], a, b, a @ b, biased=True)


@st.composite
def axes(draw, dilations=(1, 2)):
    """The fields of an `Axis`, and the padding after it."""
    image, taps, stride = (draw(st.integers(1, most)) for most in (17, 4, 3))
    before, after = (draw(st.integers(0, 4)) for _ in range(2))
    dilation = draw(st.sampled_from(dilations))
    results = (image + before + after - (taps - 1) * dilation - 1) // stride + 1
    assume(results > 0)
    return [image, taps, results, stride, dilation, before], after


def padded(images, y, x):
    return np.pad(images, [(0, 0), (y[0][5], y[1]), (x[0][5], x[1]), (0, 0)])


POINTWISE = ([9, 1, 9, 1, 1, 0], 0)
channels = st.sampled_from([1, 3, 8, 17, 40, 96])


@given(threads, axes(), axes(), channels, channels, st.integers(1, 3), st.booleans())
@example(2, POINTWISE, POINTWISE, 96, 40, 2, True)
def test_convolutions(programs, tf, count, y, x, inputs, outputs, groups, biased):
    images = seeded(2, y[0][0], x[0][0], groups * inputs)
    weights = seeded(y[0][1], x[0][1], inputs, groups * outputs)
    strides, dilations = ([1, y[0][field], x[0][field], 1] for field in (3, 4))
    expected = tf.nn.conv2d(padded(images, y, x), weights, strides, "VALID", dilations=dilations)
    numbers = [2, *y[0], *x[0], groups * inputs, groups * outputs, groups]
    check(programs, "convolve", count, numbers, images, weights, expected, biased)


@given(threads, axes([1]), axes([1]), channels, st.integers(1, 3))
def test_depthwise_convolutions(programs, tf, count, y, x, inputs, multiplier):
    images = seeded(2, y[0][0], x[0][0], inputs)
    weights = seeded(y[0][1], x[0][1], inputs, multiplier)
    everywhere = tf.nn.depthwise_conv2d(padded(images, y, x), weights, [1] * 4, "VALID")
    numbers = [2, *y[0], *x[0], inputs, inputs * multiplier, inputs]
    expected = everywhere[:, :: y[0][3], :: x[0][3]]
    check(programs, "depthwise", count, numbers, images, weights, expected)


@given(threads, st.lists(st.sampled_from([1, 1, 2, 3, 7, 17, 70]), max_size=6), st.randoms())
def test_transposes(programs, count, shape, random):
    assume(np.prod(shape) < 3e6)
    order = random.sample(range(len(shape)), len(shape))
    a = seeded(*shape) if shape else np.ones((), np.float32)
    numbers = [len(shape), *shape, *order]
    check(programs[:1], "transpose", count, numbers, a, None, a.transpose(order))


odd_logits = st.lists(st.sampled_from([-np.inf, np.inf, np.nan, -1e9, 3e38]), max_size=2)


@given(sizes, st.sampled_from([0, 1, 30]), odd_logits, st.booleans(), st.randoms())
@example(2, 1, [-np.inf, -np.inf], False, Random(0))
def test_softmax(programs, tf, size, spread, odd, is_log, random):
    logits = seeded(size) * spread
    for place, logit in zip(random.sample(range(size), size), odd, strict=False):
        logits[place] = logit
    expected = (tf.nn.log_softmax if is_log else tf.nn.softmax)(logits)
    for program in programs:
        row = logits.copy()
        program.call("softmax", row, size, is_log)
        np.testing.assert_allclose(row, expected, 3e-6, atol=1e-6 if is_log else 2e-38)
