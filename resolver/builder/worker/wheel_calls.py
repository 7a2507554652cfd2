"""Repeats recorded runs through an installed wheel. It needs NumPy, but not TensorFlow."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

from resolver.reference.worker import tensors


def main(request: dict[str, Any]) -> list[dict[str, Any]]:
    """The tensors that the steps fetch. Loading the model does the steps that set it up."""
    name = request["package"]
    # The wheel may have the name of a module that is already loaded, such as `resolver`.
    for loaded in [each for each in sys.modules if each.partition(".")[0] == name]:
        del sys.modules[loaded]
    sys.path.insert(0, request["site"])
    model = importlib.import_module(name).load(request["model"])
    arrays = importlib.import_module(f"{name}._arrays")
    steps = [step for step in request["steps"] if not step["setup"]]
    return [tensor for step in steps for tensor in _run(model, arrays, step)]


def _run(model: Any, arrays: Any, step: Mapping[str, Any]) -> list[dict[str, Any]]:
    def dtype(number: int) -> Any:
        """What `tensors` needs of a `tensorflow.DType`."""
        base = SimpleNamespace(as_datatype_enum=number)
        return SimpleNamespace(base_dtype=base, as_numpy_dtype=arrays.STORED_AS[number])

    feeds = {
        each["name"]: (each["dtype"], tensors.decode(each, dtype(each["dtype"])))
        for each in step["feeds"]
    }
    fetches = [each["name"] for each in step["fetches"]]
    signature = next((each for each in model.signatures.values() if _fits(each, step)), None)
    if signature is None:
        # The step runs a part of a signature, or the nodes of --keep.
        values = model._session.run(feeds, fetches, step["targets"])
    else:
        outputs = signature({name: arrays.returned(*value) for name, value in feeds.items()})
        stored = {
            tensor.name: (
                tensor.dtype,
                arrays.stored(key, tensor._replace(shape=None), outputs[key]),
            )
            for key, tensor in signature._outputs.items()
        }
        values = [stored[name] for name in fetches]
    return [tensors.encode("", dtype(number), array) for number, array in values]


def _fits(signature: Any, step: Mapping[str, Any]) -> bool:
    """Whether a call of the signature, with the step's feeds, is that step."""
    fed = {each["name"] for each in step["feeds"]}
    inputs = signature._inputs.values()
    return (
        {each.name for each in signature._outputs.values()} == {x["name"] for x in step["fetches"]}
        and set(signature._targets) == set(step["targets"])
        and {each.name for each in inputs if not each.has_default} <= fed
        and fed <= {each.name for each in inputs}
    )
