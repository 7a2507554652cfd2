"""Which kernels TensorFlow instantiates when it runs some models."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from resolver.errors import InputError
from resolver.host.files import StrPath
from resolver.host.processes import WorkerError, call_worker
from resolver.model import ModelInfo, Need, Needs, NodeRef
from resolver.reference.running import (
    Inputs,
    abbreviated,
    cache_folder,
    cached_answer,
    first_line,
    kernel_types,
    request_for,
    require_used,
    why_not_runnable,
)
from resolver.reference.wheel import INSTALL_TENSORFLOW, Wheel, find_python

ENVIRONMENT = {
    # At this level, op_kernel.cc logs each kernel as it is instantiated.
    "TF_CPP_VMODULE": "op_kernel=1",
    "TF_CPP_MIN_LOG_LEVEL": "0",
    # oneDNN would rewrite graphs into kernels that a default build does not have.
    "TF_ENABLE_ONEDNN_OPTS": "0",
}


def trace(needs: Needs, *, python: StrPath | None = None, inputs: Inputs = None) -> Needs:
    """`needs`, with the kernels that the TensorFlow of `python` instantiates for their workload.

    `inputs` is an .npz file, or several. Whatever one lacks is made up from a seed.
    """
    found = find_python(python)
    if (wheel := found.wheel) is None:
        raise InputError(
            f"--trace needs TensorFlow, and {python or 'this Python'} does not have it",
            INSTALL_TENSORFLOW,
        )
    traced, notes, files = list(needs.traced), list(needs.notes), []
    for model in needs.models:
        if model.format == "tflite":
            notes.append(f"{model.path}: not traced: {why_not_runnable(model)}")
            continue
        answer = _ask(model, needs.device, wheel, found.program, inputs)
        traced += traced_needs(model.path, answer)
        notes += _notes(model.path, answer, needs.device)
        files.append(answer["input_files"])
    require_used(files)
    return replace(needs, traced=tuple(traced), notes=tuple(notes))


def traced_needs(path: str, answer: Mapping[str, Any]) -> Iterator[Need]:
    """The kernels in a worker's answer."""
    for kernel in answer["kernels"]:
        yield Need(
            kernel["op"],
            kernel_types(kernel),
            label=kernel["label"],
            examples=(NodeRef(path, kernel["node"]),),
            count=1,
            variants=(kernel["settings"],),
        )


def _ask(
    model: ModelInfo, device: str, wheel: Wheel, python: StrPath | None, inputs: Inputs
) -> Any:
    if reason := why_not_runnable(model):
        raise InputError(f"{model.path}: cannot trace it: {reason}", "Save it to a file first.")
    request = request_for(model, inputs)
    environment = ENVIRONMENT | ({"CUDA_VISIBLE_DEVICES": "-1"} if device == "CPU" else {})
    try:
        answer = cached_answer(
            cache_folder(f"trace on {device}", model, inputs, wheel),
            lambda: call_worker("resolver.reference.worker.tracer", request, python, environment),
        )
    except WorkerError as error:
        raise InputError(
            f"{model.path}: TensorFlow {wheel.version} cannot run it: {first_line(error)}",
            "Give --python an interpreter whose TensorFlow loads this model, or leave --trace out.",
        ) from error
    if answer["skipped"] and not answer["computed"]:
        raise InputError(
            f"{model.path}: none of its outputs could be computed: {answer['error']}",
            "Give it inputs with --inputs, or name other outputs with --signature or --fetch.",
        )
    return answer


def _notes(path: str, answer: Mapping[str, Any], device: str) -> Iterator[str]:
    if skipped := answer["skipped"]:
        cause = answer["error"] or "it would write files, or call Python"
        yield f"{path}: the trace leaves out {abbreviated(skipped)}: {cause}"
    elif not answer["computed"]:
        yield f"{path}: it has no output to trace. Name one with --fetch."
    if device not in answer["devices"]:
        yield f"{path}: that TensorFlow sees no {device}, so the trace shows a run on the CPU."
