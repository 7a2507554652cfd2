"""`--select kernels` is offered only for errors that it can cure."""

from pathlib import Path

import pytest

from resolver.builder.compile.units import Unit
from resolver.builder.results import LinkedLibrary
from resolver.builder.verify.interfaces import CInterface
from resolver.builder.verify.worker.protocol import RunnerError

# The wordings are those of TensorFlow 2.14's kernels, framework and util folders.
ABOUT_A_DTYPE = [
    "Unsupported data type: half",
    "Unsupported dtype on CPU: 19",
    "Unimplemented dtype half",
    "Trying to add unsupported dtype 19",
    "CopyElementToSlice Unhandled data type: 19",
    "TileOp : The input data type is not supported, DataType : half, Dimension : 2",
    "TileGradientOp : The input data type or dimension is not supported, DataType : half",
    "tensor_array::AddToTensor type not supported: half",
    "MaxBytesPerElement not implemented for dtype: 19",
    "Cast half to int64 is not supported",
]
ABOUT_SOMETHING_ELSE = [
    "Unsupported fusion type",
    "Fusion type is not supported",
    "Unsupported activation type Tanh",
    "Unsupported loss type: hinge",
    "Unsupported partition type:3",
    "Op type not registered 'Erf' in binary running on host",
    "indices[0] = 5 is not in [0, 1)",
    "the process died of SIGSEGV",
]


def is_offered(message, **kept):
    built = LinkedLibrary(Path("lib.so"), units=(Unit("tile_ops.cc", "//kernels:tile", **kept),))
    return "--select kernels" in CInterface(built, None).hint_for(RunnerError("RunError", message))


@pytest.mark.parametrize("message", ABOUT_A_DTYPE)
def test_it_is_offered_for_a_missing_dtype_if_dtypes_were_left_out(message):
    assert is_offered(message, types=frozenset({"DT_FLOAT"}))
    assert not is_offered(message)


@pytest.mark.parametrize("message", ABOUT_SOMETHING_ELSE)
def test_it_is_not_offered_for_other_errors(message):
    assert not is_offered(message, types=frozenset({"DT_FLOAT"}))
