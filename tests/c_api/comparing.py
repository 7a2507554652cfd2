"""Holding our library's outcomes to the official library's."""

import numpy as np

from tests.c_api.client import outcomes


def both(library, official, requests):
    """For each key of `requests`, our outcome and the official one."""
    ours, theirs = outcomes(library, requests), outcomes(official, requests)
    return {key: (ours[key], theirs[key]) for key in requests}


def assert_same(ours, theirs, tolerance=1e-5):
    """The same call fails with the same code, or the outputs agree, NaN and infinity included."""
    assert theirs.stage != "crash"
    assert (ours.stage, ours.code) == (theirs.stage, theirs.code), (ours.message, theirs.message)
    for found, expected in zip(ours.outputs, theirs.outputs, strict=True):
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(found, expected, tolerance, tolerance)
        else:
            np.testing.assert_array_equal(found, expected)
