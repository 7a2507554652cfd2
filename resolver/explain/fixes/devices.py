"""Advice for devices with their own kernels: XLA, oneDNN and GPU plug-ins."""

from resolver import dtypes
from resolver.explain.fixes.case import Case, Fix
from resolver.explain.records import Cause
from resolver.index.history import describe, op_history
from resolver.plan import Kind

RUN_ON_CPU = (
    "Run it on the CPU: under tf.device('/CPU:0'), or with soft placement "
    "(tf.config.set_soft_device_placement(True), or allow_soft_placement in a session's options)."
)


def colocation(case: Case) -> str:
    if case.symptom.wording != "colocated":
        return ""
    advice = (
        f"{case.op} must share a device with the other nodes of its colocation group, so the node "
        "that the error names first is not at fault. Create the variable or the table that they "
        "share on the CPU."
    )
    return advice + " Or use another optimizer." * ("Apply" in case.op)


def not_compilable(case: Case) -> Fix:
    symptom, op = case.symptom, case.op
    if symptom.wording in ("pinned", "colocated"):
        advice = (
            f"{op} is pinned to {symptom.device}, which is XLA's device and cannot run it. Pin it "
            f"to {symptom.device.removeprefix('XLA_')} or to nothing, or allow soft placement. If "
            "TensorFlow lists no plain GPU, it has not found CUDA."
        )
        return Fix(Cause.XLA_UNSUPPORTED, [advice])
    is_dtype = symptom.kind is Kind.TYPE_MISMATCH
    types = f" for {dtypes.describe(symptom.types) or 'these dtypes'}" if is_dtype else ""
    sentences = [f"XLA cannot compile {op}{types}, and no dep helps."]
    if symptom.environment.ahead_of_time:
        sentences.append(
            "tfcompile compiles the whole graph or nothing. Cut the op out of the graph: feed its "
            "output, or fetch its input, and compute it outside the compiled code."
        )
    elif "TPU" in symptom.device:
        sentences.append(
            "Keep it off the TPU: move it to the input pipeline, or let it run on the host with "
            "tf.config.set_soft_device_placement(True)."
        )
    else:
        sentences.append(
            "Move it outside the compiled function, or turn XLA off: jit_compile=False in "
            "tf.function, in Keras's compile() and in the optimizer."
        )
    with_xla = op_history("Const").compiled
    if is_dtype:
        sentences.append("Or cast its input to a dtype that XLA takes.")
    elif (compiled := case.history.compiled) and set(case.may_lack(compiled)) & set(with_xla):
        sentences.append(
            f"XLA has the op in TensorFlow {describe(compiled)}, so upgrading may help."
        )
    return Fix(Cause.XLA_UNSUPPORTED, sentences)


def is_onednn_op(op: str) -> bool:
    return op.startswith(("_Mkl", "Mkl", "_OneDnn"))


def onednn_only(case: Case) -> Fix:
    sentences = [
        f"{case.op} is a oneDNN op: it runs only on the CPU of a build with oneDNN, and TensorFlow "
        "puts it in place of the model's own ops as it optimises the graph. No dep helps.",
        "Set TF_ENABLE_ONEDNN_OPTS=0 before TensorFlow starts (TF_DISABLE_MKL=1 in Intel's older "
        "builds).",
    ]
    if case.symptom.device != "GPU":
        sentences.append(
            "If the graph was saved after it was optimised, export it again with that set."
        )
    return Fix(Cause.ONEDNN_ONLY, sentences)


def is_on_plug_in(case: Case) -> bool:
    device = case.symptom.device
    return device not in ("", "CPU") and (device != "GPU" or bool(case.symptom.environment.plug_in))


def not_in_plug_in(case: Case) -> Fix:
    symptom, op = case.symptom, case.op
    name = symptom.environment.plug_in or (
        "DirectML" if symptom.device == "DML" else symptom.device
    )
    has_others = symptom.kind is Kind.TYPE_MISMATCH and bool(symptom.types)
    types = f" for {dtypes.describe(symptom.types)}" if has_others else ""
    sentences = [
        f"The {symptom.device} device comes from the {name} plug-in, which has no kernel of "
        f"{op}{types}. No dep extends a plug-in.",
        RUN_ON_CPU
        if case.kernels("CPU") or not case.history.defined
        else "It has no CPU kernel either: build that part under tf.device('/CPU:0'), where "
        "TensorFlow picks another implementation.",
        "Or cast to a dtype that the plug-in has, such as float32." if has_others else "",
        "Or try a newer plug-in, or remove it to run everything on the CPU.",
        colocation(case),
    ]
    return Fix(Kind.TYPE_MISMATCH if has_others else Kind.DEVICE_MISMATCH, sentences)
