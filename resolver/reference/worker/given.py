"""The arrays of `--inputs`, matched to the tensors of a graph."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy


class Given(NamedTuple):
    values: dict[str, Any]
    """By the name of a tensor."""
    unused: list[str]
    """The names of the arrays that match nothing."""


def read_given(path: str, graph: Any, tensors_by_key: Mapping[str, Sequence[str]]) -> Given:
    """An array is named by a signature's key, else by a tensor, else by a node."""
    given = Given({}, [])
    for name, array in sorted(numpy.load(path).items()):
        names = tensors_by_key.get(name, [name if ":" in name else name + ":0"])
        tensors = [
            tensor for tensor in (_find(graph, each) for each in names) if tensor is not None
        ]
        # Two signatures may use one key for inputs of different shapes.
        fitting = [tensor for tensor in tensors if tensor.shape.is_compatible_with(array.shape)]
        value = numpy.char.encode(array, "utf-8") if array.dtype.kind == "U" else array
        given.values.update((tensor.name, value) for tensor in fitting or tensors)
        given.unused.extend([] if tensors else [name])
    return given


def _find(graph: Any, name: str) -> Any:
    try:
        return graph.get_tensor_by_name(name)
    except (KeyError, ValueError):
        return None
