"""The naming conventions of model files and of TF Serving folders."""

from collections.abc import Iterable

SAVED_MODEL_NAMES = ("saved_model.pb", "saved_model.pbtxt", "saved_model.cpb")
GRAPH_SUFFIXES = (".pbmm", ".pb", ".pbtxt", ".tflite", ".meta", ".cpb")
"""The suffixes of graph files, starting with the format that is most likely to be deployed."""


def newest_version(names: Iterable[str]) -> str:
    """The subfolder that TF Serving would serve, or "" if no name is a number."""
    return max((name for name in names if name.isdecimal()), key=int, default="")
