"""Which models a Flex delegate can serve."""

import re

from resolver.errors import FindingError, InputError
from resolver.model import ModelInfo
from resolver.model.reader import read_model
from resolver.plan import Plan
from resolver.reference.running import abbreviated


def require_suitable(plan: Plan) -> None:
    models = plan.needs.models
    if other := next((model for model in models if model.format != "tflite"), None):
        raise InputError(
            f"{other.path}: not a TFLite model, so a Flex delegate cannot run it",
            "Give the .tflite file, or leave out --as flex to get a libtensorflow.",
        )
    if not models:
        raise InputError(
            "a Flex delegate is built for a model, and none was given",
            "Give the .tflite file. --op adds further ops to its own.",
        )
    if not plan.needs.items:
        names = abbreviated([model.path for model in models])
        raise InputError(
            f"{names}: no Flex op, so no delegate is needed",
            "Run it in the interpreter as it is. Nothing was built.",
        )
    for provision in plan.provisions:
        op = provision.op_def
        if any("func" in attr.kind for attr in op.attrs.values()):
            raise FindingError(
                f"Flex{op.name} calls one of the model's subgraphs, which a delegate cannot do "
                "through the interpreter's C interface",
                "Write that part with tf.while_loop or tf.cond, which become TFLite's own ops. Or "
                "leave out --as flex, and build a libtensorflow for the original model.",
            )
        if any(re.search(r"\bRef\(", argument) for argument in (*op.inputs, *op.outputs)):
            raise FindingError(
                f"Flex{op.name} needs TensorFlow 1's references, which no Flex delegate can pass",
                "Convert the model with resource variables, or freeze its variables first.",
            )


def has_flex_ops(model: ModelInfo) -> bool:
    return any(graph.nodes for graph in read_model(model.path)[1])
