"""Explain a gap: why no dep can meet a need, what exists instead, and what to do about it."""

import re
from collections.abc import Sequence

from resolver import dtypes
from resolver.index import Index, Kernel, OpDef, bundled_index, bundled_versions
from resolver.index.history import (
    Releases,
    add_ons_with,
    describe,
    known_releases,
    op_history,
    release_of,
)
from resolver.index.history.borrowing import BorrowedIndex
from resolver.model import Need
from resolver.plan import add_ons, xla
from resolver.plan.lookup import accepts, find_kernels, refused_attrs, with_defaults
from resolver.plan.records import Gap, Kind

_PREFERRED = ("DT_FLOAT", "DT_INT32", "DT_INT64", "DT_DOUBLE")
# TensorFlow refuses an op whose name starts with a small letter. tf.function adds the prefixes.
_FUNCTION_NAME = re.compile(r"[a-z]|__(inference|forward|backward)_")


def is_function_name(op: str) -> bool:
    return bool(_FUNCTION_NAME.match(op))


def is_tensorrt_op(op: str) -> bool:
    """Whether an op is TensorRT's. The history lacks these, as it comes from CPU wheels."""
    return "TRT" in op or op == "GetCalibrationDataOp"


def is_custom_op(op: str) -> bool:
    """Whether no TensorFlow has an op of this name, so that it needs its own source."""
    is_known = op_history(op).defined or is_tensorrt_op(op) or is_function_name(op)
    return not (is_known or versions_defining(op))


def is_python_only(kernels: Sequence[Kernel]) -> bool:
    return bool(kernels) and all(k.source.startswith("tensorflow/python/") for k in kernels)


def open_need(op: str, types: dtypes.Types, index: Index) -> Need:
    """A need whose attributes, other than `types`, are unknown and so match any kernel."""
    op_def = index.op(op)
    return Need(op, types, variants=(dict.fromkeys(op_def.attrs if op_def else ()),))


def serving_kernels(need: Need, index: Index, device: str) -> list[Kernel]:
    """The indexed kernels that a native library can use to run the need on one device."""
    op_def, kernels = index.op(need.op), index.kernels(need.op)
    if op_def is None or is_python_only(kernels):
        return []
    return _serving(need, op_def, [k for k in kernels if not xla.calls_compiler(k)], device)


def releases_serving(need: Need) -> Releases:
    """The releases whose wheel has a CPU kernel for the need."""
    history = op_history(need.op)
    serving: Releases = ()
    for era in history.eras():
        op_def = history.definition(era[0])
        if op_def and _serving(need, op_def, history.kernels(era[0]), "CPU"):
            serving += era
    return serving


def _serving(need: Need, op_def: OpDef, kernels: Sequence[Kernel], device: str) -> list[Kernel]:
    need = with_defaults(need, op_def)
    return [] if refused_attrs(need.types, op_def) else find_kernels(need, op_def, kernels, device)


def versions_serving(need: Need, device: str) -> list[str]:
    """The bundled versions that have a kernel for the need."""
    return [v for v in bundled_versions() if serving_kernels(need, bundled_index(v), device)]


def versions_defining(op: str) -> list[str]:
    return [version for version in bundled_versions() if bundled_index(version).op(op)]


def diagnose(need: Need, index: Index, device: str) -> Gap:
    """The gap for a need that `serving_kernels` cannot meet."""
    op_def, kernels = index.op(need.op), index.kernels(need.op)
    defines = "".join(f" -D{define}" for define in index.release.defines)
    tree = f"TensorFlow {index.release.version}{defines and ' built with' + defines}"
    if op_def is None:
        return _undefined(need, index, tree)
    if is_python_only(kernels):
        return Gap(
            need,
            Kind.PYTHON_ONLY,
            f"{need.op} calls back into Python, so it cannot run in a native library",
            "It comes from tf.numpy_function, tf.py_func, tf.py_function or "
            "Dataset.from_generator. Take the Python callback out: write it with TensorFlow ops, "
            "or move it out of the graph.",
        )
    if xla.is_xla_only(need.op, index):
        return xla.gap_for(need, device)
    upgrade = _elsewhere(need, index, device)
    if not kernels:
        return Gap(
            need,
            Kind.MISSING_KERNEL,
            f"{tree} defines {need.op} but has no CPU or GPU kernel for it",
            "Ops for XLA, TPU or TensorRT run only there. Export the model without it, or link "
            "the library that provides its kernel." + upgrade,
        )
    here = on_device(kernels, device)
    other = "GPU" if device == "CPU" else "CPU"
    runs_there = bool(serving_kernels(need, index, other))
    if not here:
        cuda = " (CUDA)" if other == "GPU" else ""
        message = f"{need.op} has no {device} kernel in {tree}, only one for {other}{cuda}"
        advice = (
            f"Run it on {other}, or export the model on a {device}, so that TensorFlow picks an "
            f"implementation for {device}."
            if other == "GPU"
            else "Run it on CPU: remove its device placement, or set allow_soft_placement."
        )
        return Gap(need, Kind.DEVICE_MISMATCH, message, advice + upgrade)
    labelled = [kernel for kernel in here if kernel.label == need.label]
    if not labelled:
        return Gap(
            need,
            Kind.MISSING_KERNEL,
            f"{need.op} has no {device} kernel labelled {need.label!r} in {tree}; its labels are "
            + ", ".join(sorted({repr(kernel.label) for kernel in here})),
            "Change or remove the node's _kernel attribute." + upgrade,
        )
    existing, advice = alternatives(need, op_def, labelled)
    message = f"{need.op} has no {device} kernel for {_asked(need, labelled)} in {tree}; {existing}"
    advice += f" Or run it on {other}." if runs_there else ""
    return Gap(need, Kind.TYPE_MISMATCH, message, advice + upgrade)


def on_device(kernels: Sequence[Kernel], device: str) -> list[Kernel]:
    usable = (k for k in kernels if device == "GPU" or not k.cuda_only)
    return [kernel for kernel in usable if kernel.device in (device, "DEFAULT")]


def alternatives(need: Need, op_def: OpDef, kernels: Sequence[Kernel]) -> tuple[str, str]:
    """Two texts: the attribute values that the kernels do accept, and advice on using one."""
    refused = refused_attrs(need.types, op_def)
    options: dict[str, list[str]] = {}
    constrained = sorted({name for kernel in kernels for name in kernel.constraints} | {*refused})
    for name in [name for name in constrained if name in need.types]:
        # The kernels that would serve if this attribute alone were changed.
        near = [kernel for kernel in kernels if accepts(kernel, {**need.types, name: None})]
        if near and (name in refused or not any(accepts(k, need.types) for k in near)):
            options[name] = _values(name, op_def, near)
    options = options or {name: _values(name, op_def, kernels) for name in constrained}
    options = {name: values for name, values in options.items() if values}
    if not options:
        return "it has none for these attributes", "Check the node against the op's definition."
    existing = "it has " + "; ".join(f"{k} in [{', '.join(v)}]" for k, v in options.items())
    listed = [value for values in options.values() for value in values if value.startswith("DT_")]
    if not listed:
        return existing, "Export the model with one of the listed settings."
    best = next((dtype for dtype in _PREFERRED if dtype in listed), listed[0])
    advice = f"Cast to a listed dtype, such as {best}, before this op."
    if best == "DT_FLOAT" and dtypes.flatten(need.types) & {"DT_HALF", "DT_BFLOAT16"}:
        policy = "mixed_float16" if "DT_HALF" in dtypes.flatten(need.types) else "mixed_bfloat16"
        advice += f" In Keras, use float32 for the layer in place of {policy}."
    return existing, advice


def _values(name: str, op_def: OpDef, kernels: Sequence[Kernel]) -> list[str]:
    allowed = op_def.attrs[name].allowed if name in op_def.attrs else ()
    values = {str(value) for kernel in kernels for value in kernel.constraints.get(name, allowed)}
    return sorted(value for value in values if not allowed or value in allowed)


def _asked(need: Need, kernels: Sequence[Kernel]) -> str:
    constrained = {name for kernel in kernels for name in kernel.constraints}
    settings = {
        f"{k}={v!r}"
        for each in need.variants
        for k, v in each.items()
        if k in constrained and v is not None
    }
    return ", ".join(filter(None, [dtypes.describe(need.types), *sorted(settings)]))


def where_defined(op: str) -> str:
    """Where to get an op that some tree or runtime does not define."""
    if releases := op_history(op).defined:
        return (
            f"It is in TensorFlow {describe(releases)}: build against such a version, or export "
            "the model with the version that you build."
        )
    if is_tensorrt_op(op):
        return (
            "TF-TRT's converter put it in, and only a GPU build with TensorRT has it: use such a "
            "runtime, or the model from before the conversion."
        )
    if versions := versions_defining(op):
        return f"It is in the source of TensorFlow {', '.join(versions)}, but in no CPU wheel."
    if packages := add_ons_with(op):
        return f"{add_ons.owners(op, packages)} {add_ons.everywhere(packages[0])}"
    if is_function_name(op):
        return (
            "That is the name of a function, which the graph calls but does not hold. No dep "
            "helps: export the model again, and keep the GraphDef's `library` with its nodes."
        )
    family = op.partition(">")[0] if ">" in op else ""
    return (
        f"It is a custom op{f' of {family}' if family else ''}, or from a TensorFlow after "
        f"{known_releases()[-1]}: link the custom op's library. If its source is in your checkout, "
        f"give that checkout to --tf. {add_ons.IN_RESOLVERS_LIBRARY}"
    )


def _elsewhere(need: Need, index: Index, device: str) -> str:
    """A sentence, with a leading space, that names the other versions that have the kernel."""
    releases = releases_serving(need) if device == "CPU" else ()
    if not index.release.defines and release_of(index.release.version) in releases:
        return (
            " The wheel of this release has such a kernel, but its source is not in this index: it "
            "may come from oneDNN."
        )
    versions = describe(releases) if releases else ", ".join(versions_serving(need, device))
    plain = ", built without those defines" if index.release.defines else ""
    return f" This kernel is in TensorFlow {versions}{plain}." if versions else ""


def _undefined(need: Need, index: Index, tree: str) -> Gap:
    if isinstance(index, BorrowedIndex) and index.name in op_history(need.op).defined:
        message = f"{tree} has {need.op}, but no bundled index knows its target"
        return Gap(need, Kind.MISSING_OP_DEF, message, "Give that release's checkout to --tf.")
    message = f"{tree} does not define {need.op}"
    return Gap(need, Kind.MISSING_OP_DEF, message, where_defined(need.op))
