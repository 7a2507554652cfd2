"""Exports a Keras file with the major release of Keras that wrote it."""

import json
import os
import shutil
import sys
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from resolver.builder.keras.foreign_code import foreign_code
from resolver.builder.options import Listener, ToolSettings
from resolver.builder.ownership import sha256
from resolver.errors import BuildError, InputError
from resolver.host.cache import cache_dir, created, digest, source_digest
from resolver.host.downloads import Artifact, Fetcher, artifacts, pins, wheels
from resolver.host.downloads.download import Transferred
from resolver.host.processes import WorkerError, call_worker, run_captured
from resolver.reference.running import abbreviated
from resolver.reference.wheel import find_python

_WORKER = "resolver.builder.worker.keras_files"
_HDF5 = b"\x89HDF\r\n\x1a\n"
_CONFIG, _METADATA = "config.json", "metadata.json"
_EXPORT_IT = "Load it in your own Python, call model.export(FOLDER), and give that folder."


@dataclass(frozen=True)
class _Contents:
    release: str
    """The major release of the Keras that wrote the file."""
    config: Any


def is_keras_file(path: str) -> bool:
    """Whether it is a .keras or an HDF5 file, whatever its name."""
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    try:
        with zipfile.ZipFile(path) as archive:
            return {_CONFIG, _METADATA} <= set(archive.namelist())
    except (zipfile.BadZipFile, NotImplementedError, OSError, ValueError):
        return _is_hdf5(path)


def export(path: str, trusts_code: bool, settings: ToolSettings, listener: Listener) -> Path:
    """The SavedModel's folder, in the cache. Without `trusts_code`, no code of the file runs."""
    fetcher = Fetcher(settings.offline, listener.on_download)
    contents, python = _read(path, settings, fetcher)
    if not trusts_code and (found := list(dict.fromkeys(foreign_code(contents.config)))):
        raise InputError(
            f"{path}: loading it would run Python code that it brings or names: "
            + abbreviated(found),
            "If you trust whoever made the file, add --trust-code.",
        )
    python = python or _pinned_python(contents.release, fetcher)

    def fill(folder: Path) -> None:
        listener.on_progress(f"Exporting {path} with Keras {contents.release}")
        # Keras tells the formats apart by their names.
        link = folder / ("file.h5" if _is_hdf5(path) else "file.keras")
        link.symlink_to(Path(path).absolute())
        request = {"file": str(link), "output": str(folder / "model"), "trusted": trusts_code}
        try:
            call_worker(_WORKER, request, python)
        except WorkerError as error:
            cause = " ".join(str(error).replace(str(link), path).split())[:400]
            raise InputError(
                f"{path}: Keras {contents.release} cannot export it: {cause}",
                f"Give --python the interpreter that saved it. Or: {_EXPORT_IT}",
            ) from error
        finally:
            link.unlink()

    wheel = find_python(python).wheel
    code = source_digest(Path(__file__).parents[1] / "worker")
    key = digest("keras", sha256(Path(path)), python, wheel and wheel.version, code)
    # Each file has its own folder, so that two equal files stay two models.
    return created(cache_dir() / "references" / digest(key, os.path.abspath(path)), fill) / "model"


def _read(path: str, settings: ToolSettings, fetcher: Fetcher) -> tuple[_Contents, str | None]:
    """What the file says, and the user's own interpreter if its Keras is of the same release."""
    is_hdf5 = _is_hdf5(path)
    inspect = partial(call_worker, _WORKER, {"file": os.path.abspath(path) if is_hdf5 else None})
    own = find_python(settings.python)
    python = os.fspath(own.program or sys.executable) if own.wheel else None
    try:
        answer = inspect(python) if python else {}
    except WorkerError:  # It has no h5py, or no Keras.
        answer = {}
    installed = answer.get("installed", "").partition(".")[0]
    if is_hdf5:
        contents = _parsed(
            path, partial(_from_hdf5, answer or inspect(_pinned_python("2", fetcher)))
        )
    else:
        contents = _parsed(path, partial(_from_archive, path))
    return contents, python if installed == contents.release else None


def _parsed(path: str, read: Callable[[], tuple[str, str | bytes]]) -> _Contents:
    try:
        version, config = read()
        if not config:
            raise InputError(
                f"{path}: this HDF5 file holds no Keras model. It may hold only weights",
                "Build the model, load the weights into it, and save it with model.save(FILE).",
            )
        # Keras 2 reads the files of Keras 1.
        return _Contents("2" if version < "3" else "3", json.loads(config))
    except (
        ValueError,
        KeyError,
        TypeError,
        RecursionError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise InputError(
            f"{path}: this Keras file is truncated or damaged: {error}", "Copy or save it again."
        ) from error


def _from_hdf5(answer: dict[str, str]) -> tuple[str, str]:
    if "damage" in answer:
        raise ValueError(answer["damage"])
    return answer["keras_version"], answer["model_config"]


def _from_archive(path: str) -> tuple[str, bytes]:
    with zipfile.ZipFile(path) as archive:
        return str(json.loads(archive.read(_METADATA))["keras_version"]), archive.read(_CONFIG)


def _is_hdf5(path: str) -> bool:
    with open(path, "rb") as file:
        return file.read(len(_HDF5)) == _HDF5


def _pinned_python(release: str, fetcher: Fetcher) -> str:
    """An interpreter with this major release of Keras, and a TensorFlow that suits it."""
    group = f"keras-{release}"
    place = f"provisioned/{group}-{digest(pins.wheel_requirements(group), artifacts.PYTHON.place)}"
    keras = Artifact(f"Keras {release}", place, partial(_install, group))
    fetcher.require([artifacts.PYTHON, keras])
    return str(keras.folder / "python")


def _install(group: str, folder: Path, transferred: Transferred) -> None:
    """An environment on top of the pinned Python's, whose own packages stay as they are."""
    venv = ("-m", "venv", "--without-pip", "--system-site-packages", folder / "env")
    made = run_captured([artifacts.python_program(), *venv])
    if made.returncode:
        raise BuildError(f"cannot install Keras: {made.stderr[-300:]}", "Check the free space.")
    wheels.install(group, folder, transferred, folder / "env/bin/python")
    shutil.copy(artifacts.python_program(), folder / "python")
