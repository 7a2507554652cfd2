"""Advice for a runtime without XLA's compiler, and for a JAX export that its compiler refuses."""

from resolver.explain.environment import Runtime
from resolver.explain.fixes.case import Case, Fix
from resolver.explain.records import Cause
from resolver.plan import Kind
from resolver.plan.xla import COMPILERS

_XLA_FOLDERS = ("tensorflow/compiler/jit/", "tensorflow/compiler/tf2xla/")
_AS_OPS = (
    "jax2tf.convert(..., native_serialization=False, enable_xla=False) exports plain ops, with "
    "JAX 0.4.35 or older."
)


def lacks_xla(case: Case) -> bool:
    """Whether one of XLA's own ops is missing from a runtime whose release has it."""
    symptom, op_def = case.symptom, case.index.op(case.op)
    if not op_def or not op_def.source.startswith(_XLA_FOLDERS):
        return False
    if symptom.kind is Kind.MISSING_OP_DEF:
        return case.runtime is Runtime.BAZEL or not case.may_lack(case.history.defined)
    # A runtime with XLA would list its kernels, or at least its devices.
    has_xla = symptom.listed or any(device.startswith("XLA") for device in symptom.devices)
    return symptom.wording == "no_kernel" and not has_xla


def not_linked(case: Case) -> Fix:
    device = case.symptom.device
    target = COMPILERS.get(device, COMPILERS["CPU"])
    needs_it = f"{case.op} needs" if case.op else "The model has a function that needs"
    sentences = [
        f"{needs_it} XLA's compiler{device and f' for the {device}'}, and this runtime was built "
        "without it.",
        _AS_OPS
        if case.op == "XlaCallModule"
        else "Export the model with jit_compile=False, in tf.function and in Keras's compile().",
    ]
    if case.runtime.is_stock or case.runtime.has_file_lists:
        sentences.append("Or use a runtime that has XLA, as the pip package for Linux does.")
        return Fix(Cause.XLA_NOT_LINKED, sentences)
    sentences.append(f"Or, in a Bazel build, link {target}.")
    return Fix(Cause.XLA_NOT_LINKED, sentences, [target])


def jax_too_new(case: Case) -> Fix:
    newest = case.symptom.subject
    sentences = [
        "JAX serialized this model with a newer calling convention than the runtime reads. No dep "
        "helps: upgrade TensorFlow.",
        f"Or export it again for version {newest or 'that the error names'}, if your JAX still "
        "writes that: the option is jax_export_calling_convention_version, which older releases "
        "call jax_serialization_version.",
    ]
    return Fix(Kind.VERSION_SKEW, sentences)


def jax_too_old(case: Case) -> Fix:
    advice = (
        "JAX serialized this model with a calling convention that the runtime no longer reads. No "
        "dep helps: export it again with a newer JAX, or use an older TensorFlow."
    )
    return Fix(Kind.VERSION_SKEW, [advice])


def jax_platform(case: Case) -> Fix:
    required, current = case.symptom.subject or "another platform", case.symptom.remedy
    sentences = [
        f"JAX lowered this model for {required}, and it runs nowhere else. No dep helps.",
        "Export it again for the platform that runs it, with jax2tf.convert(..., "
        f"native_serialization_platforms=['{current.lower() or 'cpu'}']). Or run it on {required}.",
    ]
    return Fix(Kind.DEVICE_MISMATCH, sentences)
