"""Which nodes give the same answer whenever and wherever they run."""

from __future__ import annotations

from typing import Any

from tensorflow.python.ops import gen_control_flow_ops, gen_io_ops, gen_script_ops

from resolver.fold.worker.body import called, op_def


def is_foldable(node: Any, library: Any) -> bool:
    """Whether a constant may stand for this node, if all its inputs are constants."""
    if all(reference.startswith("^") for reference in node.input):
        return False
    functions = called([node], library)
    names = {function.signature.name for function in functions}
    inner = [inside for function in functions for inside in function.node_def]
    return all(each.op in names or _is_pure(each) for each in [node, *inner])


def _is_pure(node: Any) -> bool:
    definition = op_def(node.op)
    if definition is None or definition.is_stateful:
        return False
    # Some ops that use files or Python are not marked as stateful: `ReadFile` is one.
    outside = hasattr(gen_io_ops, node.op) or hasattr(gen_script_ops, node.op)
    steers = hasattr(gen_control_flow_ops, node.op) and node.op != "NoOp"
    # A stateless generator's numbers may change with the device and the release.
    random = "Random" in node.op or any(
        argument.name in ("seed", "counter") for argument in definition.input_arg
    )
    fed = node.op.startswith("Placeholder") or node.op == "ImmutableConst"
    generic = any(value.placeholder for value in node.attr.values())
    return not (outside or steers or random or fed or generic)
