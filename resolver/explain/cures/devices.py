"""Cures for a device whose kernels are not TensorFlow's own: XLA, oneDNN and GPU plug-ins."""

from resolver import dtypes
from resolver.explain.cures.case import Case, Cure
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


def not_compilable(case: Case) -> Cure:
    symptom, op = case.symptom, case.op
    if symptom.wording in ("pinned", "colocated"):
        advice = (
            f"{op} is pinned to {symptom.device}, which is XLA's device and cannot run it. Pin it "
            f"to {symptom.device.removeprefix('XLA_')} or to nothing, or allow soft placement. If "
            "TensorFlow lists no plain GPU, it has not found CUDA."
        )
        return Cure(Cause.XLA_UNSUPPORTED, [advice])
    is_dtype = symptom.kind is Kind.TYPE_MISMATCH
    types = f" for {dtypes.describe(symptom.types) or 'these dtypes'}" if is_dtype else ""
    said = [f"XLA cannot compile {op}{types}, and no dep helps."]
    if symptom.situation.ahead_of_time:
        said.append(
            "tfcompile compiles the whole graph or nothing. Cut the op out of the graph: feed its "
            "output, or fetch its input, and compute it outside the compiled code."
        )
    elif "TPU" in symptom.device:
        said.append(
            "Keep it off the TPU: move it to the input pipeline, or let it run on the host with "
            "tf.config.set_soft_device_placement(True)."
        )
    else:
        said.append(
            "Move it outside the compiled function, or turn XLA off: jit_compile=False in "
            "tf.function, in Keras's compile() and in the optimizer."
        )
    with_xla = op_history("Const").compiled
    if is_dtype:
        said.append("Or cast its input to a dtype that XLA takes.")
    elif (compiled := case.past.compiled) and set(case.may_lack(compiled)) & set(with_xla):
        said.append(f"XLA has the op in TensorFlow {describe(compiled)}, so upgrading may help.")
    return Cure(Cause.XLA_UNSUPPORTED, said)


def is_onednn_op(op: str) -> bool:
    return op.startswith(("_Mkl", "Mkl", "_OneDnn"))


def onednn_only(case: Case) -> Cure:
    said = [
        f"{case.op} is oneDNN's: it runs only on the CPU of a build with oneDNN, and TensorFlow "
        "puts it in place of the model's own ops as it optimises the graph. No dep helps.",
        "Set TF_ENABLE_ONEDNN_OPTS=0 before TensorFlow starts (TF_DISABLE_MKL=1 in Intel's older "
        "builds).",
    ]
    if case.symptom.device != "GPU":
        said.append("If the graph was saved after it was optimised, export it again with that set.")
    return Cure(Cause.ONEDNN_ONLY, said)


def is_on_plug_in(case: Case) -> bool:
    device = case.symptom.device
    return device not in ("", "CPU") and (device != "GPU" or bool(case.symptom.situation.plug_in))


def not_in_plug_in(case: Case) -> Cure:
    symptom, op = case.symptom, case.op
    name = symptom.situation.plug_in or ("DirectML" if symptom.device == "DML" else symptom.device)
    has_others = symptom.kind is Kind.TYPE_MISMATCH and bool(symptom.types)
    types = f" for {dtypes.describe(symptom.types)}" if has_others else ""
    said = [
        f"The {symptom.device} device is that of the {name} plug-in, which has no kernel of "
        f"{op}{types}. No dep extends a plug-in.",
        RUN_ON_CPU
        if case.kernels("CPU") or not case.past.defined
        else "It has no CPU kernel either: build that part under tf.device('/CPU:0'), where "
        "TensorFlow picks another implementation.",
        "Or cast to a dtype that the plug-in has, such as float32." if has_others else "",
        "Or try a newer plug-in, or remove it to run everything on the CPU.",
        colocation(case),
    ]
    return Cure(Kind.TYPE_MISMATCH if has_others else Kind.DEVICE_MISMATCH, said)
