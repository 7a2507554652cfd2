"""The ops that TensorFlow can run only by compiling them with XLA."""

from resolver.index import Index, Kernel
from resolver.model import Need
from resolver.plan.records import Gap, Kind

OWN_KERNELS = {
    "XlaDynamicSlice": "XlaDynamicSliceOp",
    "XlaDynamicUpdateSlice": "XlaDynamicUpdateSliceOp",
    "XlaOptimizationBarrier": "XlaHintOp",
    "XlaSharding": "XlaHintOp",
}
"""The ops that `native/ops/xla_ops.cc` has kernels for, and the classes of those."""
COMPILERS = {
    "CPU": "//tensorflow/compiler/jit:xla_cpu_jit",
    "GPU": "//tensorflow/compiler/jit:xla_gpu_jit",
}
"""TensorFlow's label for all of XLA, by device."""

# JAX 0.4.36 removed both of these options.
_FROM_JAX = (
    "To get ordinary ops, call jax2tf.convert with native_serialization=False and "
    "enable_xla=False, which needs JAX 0.4.35 or older. Export a Keras 3 model with "
    "KERAS_BACKEND=tensorflow."
)


def calls_compiler(kernel: Kernel) -> bool:
    """Whether a kernel only calls XLA. It cannot run with its own target, which has no back end."""
    return kernel.source.startswith("tensorflow/compiler/jit/")


def is_xla_only(op: str, index: Index) -> bool:
    """Whether a tree has an op for XLA alone. Old releases have no kernel for it at all."""
    kernels = index.kernels(op)
    return all(map(calls_compiler, kernels)) and (bool(kernels) or op in OWN_KERNELS)


def gap_for(need: Need, device: str) -> Gap:
    message = f"TensorFlow runs {need.op} only by compiling it with XLA"
    if need.op in OWN_KERNELS:
        advice = (
            "`resolver build` links a small CPU kernel of its own for it, and so does "
            "`resolver rebuild` with the static or the wheel runtime."
        )
    elif need.op == "XlaCallModule":
        message = "XlaCallModule holds a program that JAX exported, which only XLA can compile"
        advice = _FROM_JAX
    else:
        advice = f"Export the model without it. It may come from JAX. {_FROM_JAX}"
    label = COMPILERS.get(device, COMPILERS["CPU"])
    whole = f" In TensorFlow's own workspace, {label} links all of XLA."
    return Gap(need, Kind.MISSING_KERNEL, message, advice + whole)
