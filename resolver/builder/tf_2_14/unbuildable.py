"""The kernels that a small library cannot hold, and what their users can do instead.

`python -m tools.survey` compiles and links every other CPU kernel, and tests/static derives this
list from the headers that each file includes.
"""

import re
from dataclasses import dataclass

from resolver.errors import FindingError
from resolver.index import Kernel
from resolver.plan import Origin, Plan

_WORKSPACE = "`resolver rebuild --runtime workspace` builds it in TensorFlow's own checkout."


@dataclass(frozen=True)
class Obstacle:
    pattern: str
    """A regular expression that is found in `FILE:OP`."""
    needs: str
    way_out: str
    is_in_wheel: bool = False
    """Whether the wheel's core has what the kernel needs."""


_OBSTACLES = (
    Obstacle(
        "^tensorflow/python/",
        "Python",
        "Export the model with TensorFlow's own ops in place of the Python function.",
    ),
    Obstacle(
        "^tensorflow/compiler/jit/",
        "the XLA compiler",
        "Export the model with TensorFlow's own ops, and without XLA's clustering.",
    ),
    Obstacle(
        "/rpc/kernels/|/distributed_runtime/",
        "gRPC",
        "Make the remote call in your own program, and feed its result to the model.",
    ),
    Obstacle(
        "/data/service/|/data_service_|/distributed_save_op",
        "the tf.data service, and so gRPC",
        "Export the model with a dataset that it reads by itself.",
    ),
    Obstacle(
        "/debug_ops",
        "TensorFlow's debugger, and so gRPC",
        "Export the model without the debugger, in a process that has not enabled it.",
    ),
    Obstacle(
        "/sql_dataset_op|:CreateSummaryDbWriter",
        "SQLite",
        "Use the database in your own program, and pass its rows as inputs or outputs.",
    ),
    Obstacle(
        "/sobol_op",
        "a table of direction numbers that TensorFlow's source does not contain",
        "Compute the samples when you export the model, and store them in it as a constant.",
    ),
    Obstacle(
        "/auto_shard_dataset_op|/assert_prev_dataset_op|/compute_batch_size_op",
        "Grappler's rewrites of datasets",
        "Export the model without a distribution strategy; `Dataset.shard` works.",
        is_in_wheel=True,
    ),
    Obstacle(
        ":DecodeJSONExample",
        "protobuf's JSON parser",
        "Feed the model binary Examples, or use `resolver rebuild --runtime wheel`.",
        is_in_wheel=True,
    ),
    Obstacle(
        "/quantization/tensorflow/calibrator/",
        "the calibrator of TensorFlow's quantizer",
        "Give resolver the quantized model, and not the one that calibrates it.",
    ),
    Obstacle(
        "/lite/delegates/flex/",
        "a TFLite interpreter",
        "Give resolver the TensorFlow model from which this one was converted.",
    ),
    Obstacle(
        "/lite/experimental/microfrontend/",
        "TFLite Micro's audio front end",
        "Export the model with AudioSpectrogram and Mfcc, or compute its features beforehand.",
    ),
)


def obstacle_to(kernel: Kernel) -> Obstacle | None:
    name = f"{kernel.source}:{kernel.op}"
    return next((each for each in _OBSTACLES if re.search(each.pattern, name)), None)


def obstacles_in(plan: Plan) -> dict[str, Obstacle]:
    """The obstacle to each op of the plan that has one."""
    kernels = (each.kernel for each in plan.provisions if each.origin is not Origin.GRAPPLER)
    return {k.op: found for k in filter(None, kernels) if (found := obstacle_to(k))}


def require_buildable(plan: Plan, has_wheel_core: bool) -> None:
    """Name every op that cannot be built, so that the user learns of them all at once."""
    ops: dict[Obstacle, list[str]] = {}
    for op, obstacle in sorted(obstacles_in(plan).items()):
        if not (has_wheel_core and obstacle.is_in_wheel):
            ops.setdefault(obstacle, []).append(op)
    if ops:
        causes = (f"{', '.join(names)}, for lack of {each.needs}" for each, names in ops.items())
        raise FindingError(
            f"a small library cannot run {'; or '.join(causes)}",
            " ".join([*(each.way_out for each in ops), _WORKSPACE]),
        )
