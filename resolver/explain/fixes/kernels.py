"""Advice for an op that the runtime defines but has no CPU or CUDA kernel for."""

from collections.abc import Iterable
from dataclasses import replace

from resolver import dtypes
from resolver.explain.environment import Runtime
from resolver.explain.fixes import runtimes
from resolver.explain.fixes.case import Case, Fix
from resolver.explain.fixes.devices import RUN_ON_CPU, colocation
from resolver.explain.records import Cause
from resolver.index import Kernel, OpDef, bundled_versions
from resolver.index.history import add_ons_with, describe
from resolver.index.history.borrowing import index_of_release
from resolver.plan import Kind, add_ons, gaps, grappler
from resolver.plan.lookup import accepts

_NO_GPU_SEEN = (
    "TensorFlow sees no GPU: check that it is a CUDA build, and the driver, the versions of CUDA "
    "and cuDNN, and CUDA_VISIBLE_DEVICES."
)
# Alternatives for hardware-specific ops, keyed by a part of the op's name.
_OTHER_WAYS = {
    "CudnnRNN": "A plain LSTM or GRU layer runs anywhere, in place of a cuDNN one.",
    "Nccl": "Only Linux builds have NCCL. Elsewhere, give MirroredStrategy "
    "cross_device_ops=tf.distribute.HierarchicalCopyAllReduce().",
    "TPU": "The graph was built for a TPU: connect to one before building it, or build and export "
    "it outside the TPU's strategy.",
}
_SLIM = (
    "Slim mobile builds drop dtypes, as does an ops_to_register.h made for another model: rebuild "
    "with -D__ANDROID_TYPES_FULL__ and a header from `resolver header`."
)


def no_kernel(case: Case) -> Fix:
    if not case.index.op(case.op) and case.history.defined:
        # The runtime defines the op, so use the index of a release that has it.
        case = replace(case, index=index_of_release(case.history.defined[-1]))
    op_def, symptom = case.index.op(case.op), case.symptom
    if op_def is None:
        fix = _third_party_op(case)
    elif not case.kernels(symptom.device):
        fix = _in_no_build(case)
    elif symptom.kind is Kind.TYPE_MISMATCH:
        fix = _fewer_types(case, op_def)
    elif symptom.device == "GPU" and case.runtime is not Runtime.BAZEL and case.kernels("CPU"):
        fix = _only_on_cpu(case)
    else:
        fix = _left_out(case)
    lead, *rest = fix.sentences
    return fix._replace(sentences=[lead, _inserted(case), *rest, colocation(case)])


def python_callback(case: Case) -> Fix:
    if case.symptom.device == "GPU" and case.runtime is Runtime.PIP:
        lead = f"{case.op} calls back into Python, and has no GPU kernel."
        return Fix(Kind.DEVICE_MISMATCH, [lead, RUN_ON_CPU, colocation(case)])
    gap = gaps.diagnose(case.need, case.index, "CPU")
    return Fix(gap.kind, [gap.message + ".", gap.advice])


def _third_party_op(case: Case) -> Fix:
    """Advice for a custom or add-on op. Its library is loaded, since the op is defined."""
    symptom, packages = case.symptom, add_ons_with(case.op)
    whose = add_ons.owners(case.op, packages) if packages else f"{case.op} is a custom op."
    on = " and ".join(sorted({kernel.device for kernel in symptom.listed}))
    if symptom.kind is Kind.TYPE_MISMATCH:
        advice = "Its library has no kernel for these dtypes: cast to one that the error lists."
    elif symptom.device == "GPU":
        advice = f"Its library has no GPU kernel, or was built without CUDA. {RUN_ON_CPU}"
    elif on == "GPU":
        advice = f"Its library has kernels only for a GPU. {_NO_GPU_SEEN}"
    elif on:
        advice = f"Its library has kernels only for {on}: run it there."
    else:
        advice = (
            "Its definition is loaded, but none of its kernels. Load or link the library that has "
            "them, built for this exact TensorFlow version."
        )
        return Fix(Cause.ADD_ON_PACKAGE if packages else symptom.kind, [whose, advice])
    kind = Kind.DEVICE_MISMATCH if symptom.kind is Kind.MISSING_KERNEL else symptom.kind
    return Fix(kind, [whose, advice])


def _in_no_build(case: Case) -> Fix:
    """Advice for a kernel that no build of this TensorFlow version has."""
    symptom = case.symptom
    gap = gaps.diagnose(case.need, case.index, symptom.device)
    sentences = [gap.message + ". No dep helps."]
    if any(k.device.startswith("XLA") and accepts(k, symptom.types) for k in symptom.listed):
        sentences.append(
            "The XLA kernel in the list does not count: it serves only compiled clusters."
        )
    if gap.kind is Kind.DEVICE_MISMATCH:
        sentences.append(RUN_ON_CPU if symptom.device == "GPU" else _needs_cuda(case, gap.advice))
    else:
        sentences.append(gap.advice)
    return Fix(gap.kind, sentences + [way for part, way in _OTHER_WAYS.items() if part in case.op])


def _needs_cuda(case: Case, in_general: str) -> str:
    symptom = case.symptom
    if symptom.environment.plug_in or {"GPU", "DML"} & set(symptom.devices):
        return (
            "This build has a GPU but not the CUDA kernel, as with a Metal or DirectML plug-in, so "
            "neither of its devices can run the op. Run that part on CPU, under "
            "tf.device('/CPU:0'), where TensorFlow picks another implementation."
        )
    if any(kernel.device == "GPU" for kernel in symptom.listed):
        return (
            f"This build has the CUDA kernel. {_NO_GPU_SEEN} With no GPU, export the model on a "
            "CPU, so that TensorFlow picks an implementation for it."
        )
    return f"{in_general} Running it on a GPU needs a CUDA build of the runtime."


def _only_on_cpu(case: Case) -> Fix:
    sentences = [f"That build has no GPU kernel of {case.op} for this node.", RUN_ON_CPU]
    versions = gaps.versions_serving(case.need, "GPU")
    if versions == bundled_versions():
        sentences.append(
            f"CUDA builds have had one since {versions[0]} or earlier. So either the node's dtype "
            "is one that it lacks, or the GPU is that of a plug-in, such as Metal or DirectML, "
            "which no dep extends."
        )
    elif versions:
        sentences.append(f"Or upgrade: a CUDA build of TensorFlow {', '.join(versions)} has one.")
    return Fix(Kind.DEVICE_MISMATCH, sentences)


def _fewer_types(case: Case, op_def: OpDef) -> Fix:
    """Advice for a build that has kernels for the op, but not for these dtypes."""
    symptom, need, device = case.symptom, case.need, case.symptom.device
    if not need.types:
        kernels = gaps.on_device(case.index.kernels(need.op), device)
        existing, advice = gaps.alternatives(need, op_def, kernels)
        lead = f"{need.op} was given a dtype that it has no kernel for; on {device} {existing}."
        return Fix(Kind.TYPE_MISMATCH, [lead, advice])
    built = gaps.on_device(symptom.listed, device)
    existing, cast = gaps.alternatives(need, op_def, built) if built else ("", "")
    elsewhere = {k.device for k in symptom.listed if accepts(k, need.types)} & {"CPU", "GPU"}
    subject = f"{need.op} for {dtypes.describe(need.types)}"
    sentences = [
        f"That build has {subject} only on {min(elsewhere - {device})}."
        if elsewhere - {device}
        else f"That build lacks {subject} on {device}.",
        f"On {device} {existing}." if existing else "",
    ]
    targets = [] if case.runtime.is_stock else case.kernel_targets(device)
    if device == "GPU":
        versions = ", ".join(gaps.versions_serving(need, device))
        on_cpu = RUN_ON_CPU if case.kernels("CPU") else ""
        upgrade = f"{'Or upgrade' if on_cpu else 'Upgrade'}: TensorFlow {versions}"
        sentences += [on_cpu, versions and f"{upgrade} has this GPU kernel."]
    else:
        sentences += _newer_or_slim(case, built)
    if targets:
        sentences.append(f"The kernel is in {' and '.join(targets)}.")
    if cast:
        sentences.append("Otherwise, " + cast[0].lower() + cast[1:])
    return Fix(Kind.TYPE_MISMATCH, sentences, targets)


def _newer_or_slim(case: Case, built: list[Kernel]) -> list[str]:
    """Advice for a CPU dtype that is missing because the release is old or the build is slim."""
    too_old, upgrade = _too_old(case)
    if not too_old:
        # Even a pip package may be a slim build, as the early ones for the Raspberry Pi were.
        return [_SLIM]
    # A stock release that has just the listed dtypes is most likely the runtime.
    is_whole = any(_dtypes(case.history.kernels(each)) == _dtypes(built) for each in too_old)
    if case.runtime.is_stock:
        return upgrade
    return [*upgrade, _SLIM] if is_whole else [_SLIM, upgrade[0]]


def _too_old(case: Case) -> tuple[list[str], list[str]]:
    """The possible releases that define the op but lack the kernel, and how to upgrade."""
    serving = gaps.releases_serving(case.need)
    too_old = [each for each in case.may_lack(serving) if serving and each in case.history.defined]
    if not too_old:
        return [], []
    return too_old, [
        f"This CPU kernel is in TensorFlow {describe(serving)}.",
        *runtimes.upgrade(case, serving),
    ]


def _dtypes(kernels: Iterable[Kernel]) -> set[object]:
    return {value for kernel in kernels for each in kernel.constraints.values() for value in each}


def _left_out(case: Case) -> Fix:
    device, runtime = case.symptom.device, case.runtime
    too_old, upgrade = _too_old(case) if device == "CPU" else ([], [])
    if too_old and runtime.is_stock and (packages := add_ons_with(case.op)):
        lead = f"In that release, the kernels of {case.op} are in {packages[0].package}."
        return Fix(Cause.ADD_ON_PACKAGE, [lead, runtimes.load_add_on(case, packages[0]), *upgrade])
    if too_old and (runtime.is_stock or case.symptom.kind is Kind.DEVICE_MISMATCH):
        has_others = any(case.history.kernels(release) for release in too_old)
        kind = Kind.TYPE_MISMATCH if has_others else case.symptom.kind
        return Fix(kind, [f"The runtime is too old to run this {case.op} on the CPU.", *upgrade])
    lead = f"The library was built without the {device} kernel of {case.op}."
    sources = sorted({kernel.source for kernel in case.kernels(device)})
    how, targets = runtimes.add_to_build(case, sources, case.kernel_targets(device), upgrade[:1])
    return Fix(Kind.MISSING_KERNEL, [lead, *how], targets)


def _inserted(case: Case) -> str:
    op, needs = case.op, case.needs
    absent = needs is not None and op not in needs.op_names
    if case.symptom.optimized or (grappler.may_insert(op) and (absent or op.startswith("_"))):
        is_fusion = op.startswith("_Fused")
        setting = "{'remapping': False}" if is_fusion else "{'disable_meta_optimizer': True}"
        return (
            f"Grappler inserted this {op} node, so it is not in the model. Turning the rewrite off "
            f"avoids it: tf.config.optimizer.set_experimental_options({setting}), or the same in a "
            "session's rewrite_options."
        )
    if op.startswith("_"):
        return f"The runtime inserts {op}, so it is not in the model."
    if absent:
        return f"{op} is not in the given model: check that it is the one that failed."
    return ""
