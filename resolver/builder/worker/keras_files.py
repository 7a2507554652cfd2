"""Reads what a Keras file says about itself, and exports its model as a SavedModel."""

from __future__ import annotations

import os
from typing import Any


def main(request: dict[str, Any]) -> Any:
    if "output" in request:
        return _export(request["file"], request["output"], request["trusted"])
    return _inspect(request["file"])


def _inspect(hdf5_file: str | None) -> dict[str, Any]:
    """The `installed` release of Keras, and the attributes of an HDF5 file. Keras is not loaded."""
    from importlib import metadata

    import h5py

    answer = {"installed": metadata.version("keras")}
    if hdf5_file:
        try:
            with h5py.File(hdf5_file, "r") as file:
                for name in ("keras_version", "model_config"):
                    value = file.attrs.get(name, "")
                    answer[name] = value.decode() if isinstance(value, bytes) else str(value)
        except OSError as error:
            answer["damage"] = str(error)
    return answer


def _export(file: str, output: str, trusted: bool) -> None:
    # Keras writes its settings into its home, and the user's own may name another backend.
    os.environ.update(KERAS_HOME=os.getcwd(), KERAS_BACKEND="tensorflow")
    import keras

    model = keras.models.load_model(file, compile=False, **_safety(keras, trusted))
    if keras.__version__.startswith("2."):
        model.save(output, save_format="tf", include_optimizer=False)
    else:
        model.export(output)


def _safety(keras: Any, trusted: bool) -> dict[str, bool]:
    """Keras has had a safe mode since 2.12."""
    release = tuple(int(part) for part in keras.__version__.split(".")[:2])
    return {"safe_mode": not trusted} if release >= (2, 12) else {}
