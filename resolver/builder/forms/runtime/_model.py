"""Loads the models that are in this package, and calls their signatures."""

from __future__ import annotations

import json
import operator
import os
from collections.abc import Iterable, Mapping
from typing import Any

from numpy.typing import ArrayLike, NDArray

from ._arrays import Tensor, returned, stored
from ._session import Session

_FOLDER = os.path.dirname(os.path.abspath(__file__))
_DEFAULT_SIGNATURE = "serving_default"
_MAX_THREADS = 4096


class Signature:
    """One way to call a model."""

    def __init__(self, session: Session, record: Mapping[str, Any]) -> None:
        self.__doc__ = record["description"]
        self._session, self._targets = session, record["targets"]
        self._inputs = {key: Tensor(**each) for key, each in record["inputs"].items()}
        self._outputs = {key: Tensor(**each) for key, each in record["outputs"].items()}
        # An input may also be named by its tensor, with or without the usual port.
        self._keys = {
            name: key
            for key, tensor in self._inputs.items()
            for name in (tensor.name, tensor.name.removesuffix(":0"))
        } | {key: key for key in self._inputs}

    def __call__(
        self, inputs: Mapping[str, ArrayLike] | None = None, /, **named: ArrayLike
    ) -> dict[str, NDArray[Any]]:
        """Compute the outputs. The inputs are keywords, or a dict, or both."""
        if inputs is not None and not isinstance(inputs, Mapping):
            raise self._misuse("give each input by its name")
        feeds = {}
        for name, value in (*(inputs or {}).items(), *named.items()):
            if name not in self._keys:
                raise self._misuse(f"there is no input {name!r}")
            tensor = self._inputs[self._keys[name]]
            if tensor.name in feeds:
                raise self._misuse(f"the input {name!r} is given twice")
            feeds[tensor.name] = tensor.dtype, stored(name, tensor, value)
        for key, tensor in self._inputs.items():
            if tensor.name not in feeds and not tensor.has_default:
                raise self._misuse(f"the input {key!r} is missing")
        fetches = [tensor.name for tensor in self._outputs.values()]
        values = self._session.run(feeds, fetches, self._targets)
        return {key: returned(*values[index]) for index, key in enumerate(self._outputs)}

    def _misuse(self, cause: str) -> TypeError:
        listed = ", ".join(f"{key} ({each.description})" for key, each in self._inputs.items())
        return TypeError(f"{cause}. The model takes {listed or 'no inputs'}.")


class Model:
    """A loaded model. Several threads may call it at once."""

    signatures: dict[str, Signature]
    """All its signatures. They share its variables."""

    def __init__(self, name: str | None, signature: str | None, threads: int | None) -> None:
        with open(os.path.join(_FOLDER, "models.json"), encoding="utf-8") as file:
            models = json.load(file)
        if name is None and len(models) == 1:
            (name,) = models
        if name not in models:
            cause = "this package has several models" if name is None else f"no model {name!r}"
            raise ValueError(f"{cause}. Give load() one of {_listed(models)}.")
        record = models[name]
        names = list(record["signatures"])
        if signature is not None and signature not in names:
            raise ValueError(f"no signature {signature!r}. Give load() one of {_listed(names)}.")
        if threads is not None and not 0 < operator.index(threads) <= _MAX_THREADS:
            raise ValueError(f"threads must be from 1 to {_MAX_THREADS}, not {threads}")
        self._session = Session(os.path.join(_FOLDER, record["path"]), record["tags"], threads or 0)
        for node in record["setup"]:
            self._session.run({}, (), (node,))
        self.signatures = {
            key: Signature(self._session, each) for key, each in record["signatures"].items()
        }
        default = names[0] if len(names) == 1 else _DEFAULT_SIGNATURE
        self._chosen = self.signatures.get(default if signature is None else signature)
        self.__doc__ = (self._chosen or self).__doc__

    def __call__(
        self, inputs: Mapping[str, ArrayLike] | None = None, /, **named: ArrayLike
    ) -> dict[str, NDArray[Any]]:
        """Call the signature that `load` chose. The inputs are keywords, or a dict, or both."""
        if self._chosen is None:
            raise ValueError(
                "this model has no default signature. Give load() one of "
                f"{_listed(self.signatures)}, as in load(signature=...)."
            )
        return self._chosen(inputs, **named)


def _listed(names: Iterable[str]) -> str:
    return ", ".join(map(repr, names))
