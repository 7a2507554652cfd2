"""Finds the model that an argument names: a file, a folder, a TF Serving folder or an archive."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from resolver.errors import InputError
from resolver.host.files import StrPath
from resolver.model import unsupported
from resolver.model.file_names import SAVED_MODEL_NAMES, newest_version

_ARCHIVE = re.compile(rb"PK\x03\x04|\x1f\x8b\x08|BZh\d1AY|\xfd7zXZ|(?s:.{257})ustar(?:\x0000|  \0)")


def local_path(model: StrPath) -> Path:
    """The file, or the SavedModel's folder, that TensorFlow can load for a model argument.

    An archive is unpacked into a temporary folder, which lasts until this process ends.
    """
    path = Path(model)
    if path.is_dir():
        return Path(model_file(os.fspath(path))[0]).parent
    if path.is_file():
        with open(path, "rb") as stream:
            if is_archive(stream):
                from resolver.model.archives import unpacked_model

                return unpacked_model(path.absolute())
    return path


def files_of(models: Iterable[str]) -> Iterator[StrPath]:
    """Every file that belongs to some model arguments, a SavedModel's variables included."""
    for model in models:
        yield model
        path = Path(model)
        if path.name.lower() in SAVED_MODEL_NAMES:
            yield from path.parent.glob("variables/*")
        elif path.is_dir():
            folder = local_path(path)
            yield from (file for file in folder.iterdir() if ".pb" in file.name.lower())
            yield from (*folder.glob("variables/*"), *folder.glob("assets/**/*"))


def model_file(path: str) -> tuple[str, list[str]]:
    """The file to read for a model argument, and any notes about how it was chosen."""
    if not os.path.isdir(path):
        return path, []
    if file := _saved_model_in(path):
        return file, []
    folders = [entry.name for entry in os.scandir(path) if entry.is_dir()]
    newest = newest_version(folders)
    if not newest or not any(_saved_model_in(os.path.join(path, name)) for name in folders):
        raise unsupported.wrong_folder(Path(path))
    if file := _saved_model_in(os.path.join(path, newest)):
        return file, [f"this is a TF Serving folder, so its newest version, {newest}, was read."]
    raise InputError(
        f"{path}: the newest version of this TF Serving folder, {newest}, has no saved_model.pb",
        "Finish exporting it, or give the folder of the version that you mean.",
    )


def is_archive(stream: IO[bytes]) -> bool:
    """Whether a file starts with the magic number of a zip, tar or compressed file."""
    stream.seek(0)
    return bool(_ARCHIVE.match(stream.read(512)))


def _saved_model_in(folder: str) -> str:
    present = {name.lower(): name for name in sorted(os.listdir(folder))}
    return next((os.path.join(folder, present[n]) for n in SAVED_MODEL_NAMES if n in present), "")
