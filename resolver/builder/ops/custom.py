"""The user's custom ops: what they register, and a Python TensorFlow that has them.

What the sources register is asked of TensorFlow, once it has loaded their build. Reading the C++
would miss the ops that templates or functions register, as many of tensorflow-text's are.
"""

import base64
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from resolver.builder.ops.sources import NO_SOURCES, OpSources, read_sources
from resolver.builder.ops.wheel_build import build_for_wheel
from resolver.check.library import protos
from resolver.host.files import StrPath
from resolver.index import Kernel, OpDef
from resolver.reference.op_libraries import registrations, with_op_libraries
from resolver.reference.wheel import Python

LABEL = "//resolver_kernels:custom_ops"
"""Stands for the Bazel target of the user's files, in plans and in reports."""

_DEFINES_OPS = re.compile(r"REGISTER_\w*OP|OpDefinitionBuilder|OpDefBuilder")
_REGISTERS_KERNELS = re.compile(r"KERNEL_BUILDER|KernelBuilder|OpKernelRegistrar")


@dataclass(frozen=True)
class CustomOps:
    python: Python
    """It loads the ops before it loads a model."""
    sources: OpSources
    ops: Sequence[OpDef]
    kernels: Sequence[Kernel]


def load_custom_ops(
    paths: Sequence[StrPath],
    libraries: Sequence[StrPath],
    python: Python,
    on_progress: Callable[[str], None],
) -> CustomOps:
    """`libraries` are builds of the sources for `python`. If there are none, one is made."""
    assert python.wheel
    on_progress("Preparing the custom ops for Python TensorFlow")
    sources = read_sources(paths, python.wheel.include) if paths else NO_SOURCES
    python = with_op_libraries(python, libraries or [build_for_wheel(sources, python.wheel)])
    found = registrations(python)
    texts = {source: sources.text_with_headers(source) for source in sources.compiled}

    def source_of(op: str, macro: re.Pattern[str]) -> str:
        """Empty for an op that a given library has, and that no source seems to register."""
        name = re.compile(rf"\b{re.escape(op.rpartition('>')[2])}\b")
        likely = (path for path, text in texts.items() if name.search(text) and macro.search(text))
        return next(likely, "" if libraries else sources.compiled[0])

    ops = [
        replace(
            op,
            inputs=tuple(found["signatures"][op.name]["inputs"]),
            outputs=tuple(found["signatures"][op.name]["outputs"]),
            stateful=found["signatures"][op.name]["stateful"],
            source=source,
            target=LABEL,
        )
        for op in protos.read_ops(base64.b64decode(found["ops"]))
        if (source := source_of(op.name, _DEFINES_OPS))
    ]
    kernels = [
        replace(kernel, source=source, target=LABEL)
        for kernel in protos.read_kernels(base64.b64decode(found["kernels"]))
        if (source := source_of(kernel.op, _REGISTERS_KERNELS))
    ]
    return CustomOps(python, sources, ops, kernels)
