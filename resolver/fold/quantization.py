"""The values of `--quantize`, and telling whether a model has been quantized."""

from enum import Enum

from resolver.errors import InputError
from resolver.kernel_hints import ATTRIBUTE, INT8
from resolver.model import ModelInfo, Needs, read_needs
from resolver.reference.running import why_not_runnable

NOTHING_QUANTIZED = "it has no large float layer outside loops and branches, so none was quantized"


class Quantization(str, Enum):
    INT8 = "int8"


def checked(value: str | None) -> str | None:
    """The plain text of a `Quantization`, or None."""
    try:
        return None if value is None else Quantization(value).value
    except ValueError as error:
        raise InputError(
            f"--quantize: {value!r} is not a known type", "Give int8, or leave it out."
        ) from error


def has_int8_layers(model: ModelInfo, needs: Needs) -> bool:
    """Whether one of the models of `needs` has layers that the static runtime computes in int8."""
    if needs.models[1:] and _has_hints(needs) and not why_not_runnable(model):
        needs = read_needs([model.path], workload=model.workload)
    return _has_hints(needs)


def _has_hints(needs: Needs) -> bool:
    return any(each.get(ATTRIBUTE) == INT8 for need in needs.items for each in need.variants)
