"""Chooses what a library's results for a model are compared with, and records it."""

from dataclasses import replace

from resolver.fold.quantization import has_int8_layers
from resolver.model import ModelInfo, Needs
from resolver.reference.recording import Baseline, Reference, reference
from resolver.reference.running import Inputs
from resolver.reference.wheel import Python


def record(
    model: ModelInfo,
    needs: Needs,
    python: Python,
    inputs: Inputs,
    has_grappler: bool,
    float_original: ModelInfo | None = None,
) -> Reference:
    """`model` is one of those of `needs`. `has_grappler` says whether the library has it."""
    # Only the static runtime, which has no Grappler, has kernels for int8 layers.
    if not float_original and (has_grappler or not has_int8_layers(model, needs)):
        return reference(model, python, inputs, has_grappler)
    own = reference(model, python, inputs, has_grappler, quantized=True)
    if not float_original or not own.graph:
        return replace(own, approximates=Baseline.FLOAT_ACTIVATIONS)
    exact = reference(float_original, python, inputs, has_grappler, quantized=True)
    # Each model restores its variables with its own nodes.
    steps = [x for x in own.steps if x["setup"]] + [x for x in exact.steps if not x["setup"]]
    return replace(
        own,
        steps=steps,
        skipped=exact.skipped,
        error=exact.error,
        input_files=exact.input_files,
        approximates=Baseline.FLOAT_MODEL,
    )
