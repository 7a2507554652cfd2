"""The rule that judges each element."""

from math import inf, nan

import numpy
import pytest
from hypothesis import given
from hypothesis import strategies as st

from resolver.reference.worker import tensors
from resolver.reference.worker.comparison import difference, mismatch


@pytest.fixture(scope="module")
def tensor(tf):
    return lambda values, dtype="float32": tensors.encode("y:0", tf.as_dtype(dtype), values)


@pytest.mark.parametrize(
    ("expected", "actual", "dtype"),
    [
        ([1], [1.001], "float32"),
        ([-1e9, 0.5], [-1e9, 0.6], "float32"),
        ([-1e9] * 99 + [0.5], [-1e9] * 99 + [0.5001], "float32"),
        ([*range(-10100, -10000), 0.5], [*range(-10100, -10000), 0.51], "float32"),
        ([1e-6, 2e-6], [2e-6, 1e-6], "float32"),
        ([*range(1, 100), 1e-6], [*range(1, 100), 1.1e-6], "float32"),
        ([1e-30], [0], "float64"),
        ([1, 2], [1, nan], "float32"),
        ([1, nan], [1, 2], "float32"),
        ([1, nan], [1, inf], "float32"),
        ([inf, 1], [-inf, 1], "float32"),
        ([inf, 1], [3e38, 1], "float32"),
        ([inf, 1], [inf, 2], "float32"),
        ([1], [1, 1], "float32"),
        ([1 << 60], [(1 << 60) + 1], "int64"),
        ([True, False], [True, True], "bool"),
        (["a" * 200, "b"], ["a" * 200, "c"], "string"),
        ([1000, 1e-3], [1000, 1.1e-3], "float16"),
        ([1000, 1e-3], [1000, 1.1e-3], "bfloat16"),
        ([1e9, 1 + 1j], [1e9, 1 - 1j], "complex64"),
    ],
)
def test_these_differ(expected, actual, dtype, tensor):
    assert mismatch(tensor(expected, dtype), tensor(actual, dtype), 1e-4)


def test_another_dtype_differs(tensor):
    assert "dtype" in mismatch(tensor([0]), tensor([0], "int32"), 1e-4)


@pytest.mark.parametrize(
    ("expected", "actual", "dtype"),
    [
        ([1024, nan, -inf, 0.0], [1024.0625, -nan, -inf, -0.0], "float32"),
        ([1e-40], [0], "float32"),
        ([*range(1, 100), 0.01], [*range(1, 100), 0.01002], "float32"),
        ([1], [1.002], "float16"),
        ([1], [1.01], "bfloat16"),
    ],
)
def test_these_agree(expected, actual, dtype, tensor):
    assert mismatch(tensor(expected, dtype), tensor(actual, dtype), 1e-4) == ""


def test_the_message_names_the_element(tensor):
    expected, actual = tensor([[1, 2], [3, 4]]), tensor([[1, 2], [3.5, 4]])
    assert mismatch(expected, actual, 1e-4).endswith("the one at [1, 0] is 3.5, not 3.0")
    assert difference(expected, actual) == 0.125


@given(st.lists(st.floats(2.0**-100, 2.0**100), min_size=1, max_size=40), st.integers(0, 39))
def test_no_neighbour_excuses_an_element_and_last_bits_never_count(tensor, values, position):
    values = numpy.float32(values)
    assert not mismatch(tensor(values), tensor(numpy.nextafter(values, 0)), 1e-4)
    changed = values.copy()
    changed[position % len(values)] *= 1.02
    assert mismatch(tensor(values), tensor(changed), 1e-4)
