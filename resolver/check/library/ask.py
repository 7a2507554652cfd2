"""Query a library for its ops and kernels. This runs the library's code in a child process."""

import base64
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from resolver.check.library import binary, protos
from resolver.check.library.manifest import manifest_of, manifests_near
from resolver.errors import InputError
from resolver.host.files import StrPath
from resolver.host.processes import WorkerError, call_worker
from resolver.index import Index, Problem, Release
from resolver.index.assembly import assemble
from resolver.index.summaries import parse_kernels, parse_ops
from resolver.model.wire import Malformed

_ENVIRONMENT = {
    "TF_CPP_VMODULE": "op=3",
    "TF_CPP_MIN_LOG_LEVEL": "0",
    "CUDA_VISIBLE_DEVICES": "-1",
}
CHECK_BUILD_INSTEAD = "Use `resolver check --build` on the BUILD file that it was made from."


def ask_library(path: StrPath, *, timeout: float = 60) -> Index:
    """The ops and kernels that a library registers, as an index with no sources or targets.

    If this machine cannot load the library, the answer comes from the manifest of `resolver build`.
    """
    library = Path(path)
    try:
        binary.require_loadable(library)
    except InputError as refusal:
        return _from_manifest(library, refusal)
    answer = _first_answer(library, timeout)
    if answer["method"] == "none":
        raise _cannot_be_queried(library, answer["tried"])
    try:
        index = _index(answer)
    except (Malformed, KeyError, StopIteration, RuntimeError) as error:
        raise InputError(
            f"{library}: its list of ops and kernels is malformed: {error}", CHECK_BUILD_INSTEAD
        ) from error
    index.name = str(path)
    return index


def _from_manifest(library: Path, refusal: InputError) -> Index:
    if manifest := manifest_of(library):
        index = manifest.registry()
        index.name = str(library)
        return index
    if library.is_file() and (other := next(manifests_near(library), None)):
        raise InputError(f"{refusal}; and {other} does not describe this file", refusal.hint)
    raise refusal


def _first_answer(library: Path, timeout: float) -> Any:
    """Probe the library, and retry with the slower methods that old releases need."""
    entry_points: Sequence[str] = binary.ENTRY_POINTS
    answer = _probe(library, entry_points, timeout)
    is_untried = answer["method"] == "none" and not answer["tried"]
    if is_untried and (entry_points := binary.mangled_entry_points(library)):
        answer = _probe(library, entry_points, timeout)
    if answer["method"] == "none" and answer["tried"]:
        # TensorFlow 1.12 and older log their ops only if verbose logging is on globally.
        answer = _probe(library, entry_points, timeout, verbosity=3)
    return answer


def _probe(library: Path, entry_points: Sequence[str], timeout: float, verbosity: int = 0) -> Any:
    request = {"path": str(library.absolute()), "entry_points": entry_points}
    # Only the needed libraries go on the path: the others in their folder could break Python.
    with tempfile.TemporaryDirectory(prefix="resolver-needed-") as links:
        for name, path in binary.needed_beside(library).items():
            Path(links, name).symlink_to(path)
        search = ":".join(filter(None, (os.environ.get("LD_LIBRARY_PATH"), links)))
        environment = {**_ENVIRONMENT, "LD_LIBRARY_PATH": search}
        environment["TF_CPP_MIN_VLOG_LEVEL"] = str(verbosity)
        try:
            return call_worker(
                "resolver.check.library.worker.probe", request, None, environment, timeout
            )
        except WorkerError as error:
            raise _failure(library, error) from error


def _index(answer: dict[str, Any]) -> Index:
    release = Release(answer["version"])
    if answer["method"] == "protos":
        ops = list(protos.read_ops(base64.b64decode(answer["ops"])))
        return assemble(release, ops, protos.read_kernels(base64.b64decode(answer["kernels"])))
    listings = answer["kernels"]
    return assemble(
        release,
        parse_ops(answer["ops"]),
        [kernel for op, text in listings.items() for kernel in parse_kernels(op, text or "")],
        problems=[
            Problem(op, "the library would not list its kernels")
            for op, text in listings.items()
            if text is None
        ],
    )


def _failure(library: Path, error: WorkerError) -> InputError:
    if error.kind == "timeout":
        return InputError(
            f"{library}: it ran past the time limit: {error}", "Allow more with --timeout."
        )
    if error.kind == "OSError":
        return InputError(
            f"{library}: it cannot be loaded: {error}",
            "If it needs other libraries, put them beside it, or their folder in LD_LIBRARY_PATH.",
        )
    return InputError(
        f"{library}: it crashed while listing its kernels: {error}", CHECK_BUILD_INSTEAD
    )


def _cannot_be_queried(library: Path, tried: bool) -> InputError:
    if binary.is_tflite_only(library):
        return InputError(
            f"{library}: this is a TFLite-only build, which has no TensorFlow kernels",
            "Use it with a .tflite model, or give the TensorFlow build of the library.",
        )
    cause = (
        "its logging is compiled out, or goes elsewhere"
        if tried
        else "it exports neither TensorFlow's C API nor DS_CreateModel or STT_CreateModel"
    )
    return InputError(f"{library}: this library cannot be asked: {cause}", CHECK_BUILD_INSTEAD)
