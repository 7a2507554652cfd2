"""Lists the ops and kernels that libraries of custom ops add to TensorFlow."""

from __future__ import annotations

import base64
from typing import Any

from tensorflow.core.framework import kernel_def_pb2, op_def_pb2, types_pb2
from tensorflow.python.client import pywrap_tf_session
from tensorflow.python.framework import kernels

from resolver.reference.worker.loading import load_op_libraries


def main(request: Any) -> dict[str, Any]:
    """An OpList and a KernelList, each in base64, and the `signatures` of those ops."""
    known_ops = {op.name for op in _all_ops()}
    known_kernels = {each.SerializeToString() for each in _all_kernels()}
    load_op_libraries()
    ops = [op for op in _all_ops() if op.name not in known_ops]
    added = {each.SerializeToString() for each in _all_kernels()} - known_kernels
    listed = kernel_def_pb2.KernelList(
        kernel=map(kernel_def_pb2.KernelDef.FromString, sorted(added))
    )
    return {
        "ops": base64.b64encode(op_def_pb2.OpList(op=ops).SerializeToString()).decode(),
        "kernels": base64.b64encode(listed.SerializeToString()).decode(),
        "signatures": {
            op.name: {
                "inputs": [*map(_as_written, op.input_arg)],
                "outputs": [*map(_as_written, op.output_arg)],
                "stateful": op.is_stateful,
            }
            for op in ops
        },
    }


def _all_ops() -> Any:
    buffer = pywrap_tf_session.TF_GetAllOpList()
    return op_def_pb2.OpList.FromString(pywrap_tf_session.TF_GetBuffer(buffer)).op


def _all_kernels() -> Any:
    return kernels.get_all_registered_kernels().kernel


def _as_written(argument: Any) -> str:
    """An input or output as `REGISTER_OP` spells it, such as `values: N * int32`."""
    fixed = types_pb2.DataType.Name(argument.type)[len("DT_") :].lower()
    kind = argument.type_attr or argument.type_list_attr or fixed
    kind = f"{argument.number_attr} * {kind}" if argument.number_attr else kind
    return f"{argument.name}: " + (f"Ref({kind})" if argument.is_ref else kind)
