"""Recognises files that are often mistaken for a model, to give a helpful error for each."""

import os
import re
from contextlib import suppress
from itertools import islice
from pathlib import Path

from resolver.errors import InputError
from resolver.host.files import decode
from resolver.model.file_names import GRAPH_SUFFIXES
from resolver.model.wire import Malformed, Source

_EXPORT = "Export it with tf.saved_model.save or model.export, and give that folder."
_CHECKPOINT = (
    "a checkpoint, which holds weights but no graph",
    "Give the frozen graph, the .meta file beside it, or a SavedModel.",
)
_ARCHIVED = f"The model's name must end in one of {', '.join(GRAPH_SUFFIXES)}. Or unpack it."
_CHUNKED = (
    "a chunked SavedModel (.cpb), which TensorFlow writes for graphs of over 2 GB",
    "Save it without experimental_image_format, keeping large constants in variables.",
)
_MAGIC_NUMBERS = (
    (rb"\x83\xaf\x70\xd1\x0d\x88\x4a\x3f", *_CHUNKED),
    (rb"version https://git-lfs", "a Git LFS pointer, not the model itself", "Run `git lfs pull`."),
    (rb"\x89HDF\r\n", "a Keras HDF5 (.h5) file, which holds no graph", _EXPORT),
    (rb"PK\x03\x04(?s:.*)(?:metadata|config)\.json", "a Keras (.keras) archive", _EXPORT),
    (rb"PK\x03\x04(?s:.*)data\.pkl", "a PyTorch file", "Give a TensorFlow model."),
    (rb"PK\x03\x04", "a zip archive with no model file in it", _ARCHIVED),
    (rb"\x1f\x8b\x08|BZh\d1AY|\xfd7zXZ|(?s:.{257})ustar", "an archive with no model", _ARCHIVED),
    (rb"\x28\xb5\x2f\xfd", "compressed with Zstandard", "Unpack it, and give the model inside."),
    (rb"\x7fELF", "a compiled library or program", "A library goes after --library."),
    (rb"\s*model_checkpoint_path:", *_CHECKPOINT),
)
_WEB_PAGE = re.compile(r"\s*(?:<!--.*?-->\s*)*<(?:!doctype|html|head|body|\?xml)", re.I | re.S)
# A binary graph starts with a line feed, and a truncated one may otherwise look like text.
_TEXT = re.compile(r"([ -~]{1,30})[^\0-\x08\x0e-\x1a\x1c-\x1f]*")
_TABLE_MAGIC = bytes.fromhex("57fb808b247547db")


def reject_known_format(path: str, source: Source) -> None:
    """Raise an `InputError` that names the file's format, if it is a known unsupported one."""
    head = source.read(0, 4096)
    found: tuple[str, ...] = ()
    if not decode(head).strip() and source.size <= 4096:
        found = "empty", "Export or download the model again."
    elif _WEB_PAGE.match(decode(head)):
        found = "a web page (HTML), not a model", "Download the raw file, not the page about it."
    elif re.match(r'\s*\{\s*"', decode(head)):
        found = "JSON, such as a TensorFlow.js or Keras description", _EXPORT
    elif source.read(max(source.size - 8, 0), 8) == _TABLE_MAGIC:
        found = _CHECKPOINT
    elif _is_onnx(source):
        found = "an ONNX model, not a TensorFlow one", "Give the TensorFlow graph it came from."
    for pattern, *description in _MAGIC_NUMBERS:
        if not found and re.match(pattern, head):
            found = tuple(description)
    if not found and path.lower().endswith(".cpb"):
        found = _CHUNKED
    if not found and (start := _TEXT.fullmatch(decode(head))):
        found = (
            f"text that starts with {start[1]!r}, not a TensorFlow model",
            "Give the model itself. A text graph starts with a field such as `node {`.",
        )
    if found:
        raise InputError(f"{path}: this file is {found[0]}", found[1])


def unrecognised(path: str, cause: Malformed) -> InputError:
    """The error for a file that no reader could read."""
    if re.search(r"\.data-\d{5}-of-\d{5}$", path, re.I):
        return InputError(f"{path}: this file is {_CHECKPOINT[0]}", _CHECKPOINT[1])
    return InputError(
        f"{path}: not a TensorFlow model, or one that is truncated or damaged: {cause}",
        "Copy or export it again. GraphDefs, .pbmm files, MetaGraphs, SavedModels and .tflite "
        "files can be read.",
    )


def wrong_folder(path: Path) -> InputError:
    """The error for a folder that holds no SavedModel."""
    names = sorted(os.listdir(path))
    inner = [n for n in names if n.lower().endswith(GRAPH_SUFFIXES)]
    inner += [n for n in names if os.path.isfile(path / n / "saved_model.pb")]
    if not inner and any(n == "checkpoint" or n.lower().endswith(".index") for n in names):
        return InputError(f"{path}: this folder is {_CHECKPOINT[0]}", _CHECKPOINT[1])
    return InputError(
        f"{path}: this folder has no saved_model.pb or saved_model.pbtxt",
        f"Did you mean {path / inner[0]}?" if inner else "Give a SavedModel, or a graph file.",
    )


def missing(path: str) -> InputError:
    if os.path.isfile(path + ".index"):
        return InputError(f"{path}: this is the prefix of {_CHECKPOINT[0]}", _CHECKPOINT[1])
    return InputError(f"{path}: no such file or folder", "Check the path.")


def _is_onnx(source: Source) -> bool:
    """ONNX starts with a number, as a SavedModel does, but has its graph in field 7."""
    with suppress(Malformed):
        fields = list(islice(source.whole().fields(), 12))
        numbers = [number for number, _ in fields]
        return numbers[:1] == [1] and isinstance(fields[0][1], int) and 7 in numbers
    return False
