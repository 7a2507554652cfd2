"""Advice for a program that links too little of TensorFlow, or links it twice."""

from resolver.explain.environment import Runtime
from resolver.explain.fixes.case import Case, Fix
from resolver.explain.records import Cause
from resolver.index.history import add_ons_with, describe
from resolver.plan import Kind

# Every graph uses these ops and every build compiles them, so only the linker can lose them.
_IN_EVERY_BUILD = ("NoOp", "Const", "Placeholder")
_SESSION = "//tensorflow/core:direct_session"
_GRPC_SESSION = "//tensorflow/core/distributed_runtime/rpc:grpc_session"


def _keep_registrars(case: Case) -> str:
    if case.runtime is Runtime.IOS:
        return (
            "Link all of the archive: put -force_load and its path in Xcode's Other Linker Flags."
        )
    return (
        "Link all of the archive: between -Wl,--whole-archive and -Wl,--no-whole-archive with GNU "
        "ld, with -force_load on Apple's platforms, with /WHOLEARCHIVE in Visual Studio, or with "
        "alwayslink = 1 in Bazel. A shared libtensorflow_cc needs -Wl,--no-as-needed."
    )


def has_dropped_registrars(case: Case) -> bool:
    symptom = case.symptom
    is_absent = symptom.kind in (Kind.MISSING_OP_DEF, Kind.MISSING_KERNEL) and not symptom.listed
    is_linked_here = not case.runtime.is_stock or case.runtime is Runtime.C_API
    # A Bazel build links whole libraries, and lacks a kernel only if no dep has it.
    basic = _IN_EVERY_BUILD[:1] if case.runtime is Runtime.BAZEL else _IN_EVERY_BUILD
    return is_absent and is_linked_here and symptom.device != "GPU" and case.op in basic


def dropped_registrars(case: Case) -> Fix:
    targets = [*case.kernel_targets("CPU"), *case.op_library()]
    return Fix(
        Cause.DROPPED_REGISTRARS,
        [
            f"Even {case.op} is missing, which nearly every graph has. Ops and kernels register "
            "through static objects that nothing refers to, and a linker drops those from a static "
            "archive.",
            _keep_registrars(case),
            f"If that is done already, the archive lacks {' and '.join(targets)}." * bool(targets),
        ],
        targets,
    )


def no_session_factory(case: Case) -> Fix:
    target, others = case.symptom.subject, case.symptom.devices
    if target.startswith("grpc://"):
        sentences = f"The session's target is {target}, and gRPC sessions are not linked."
        return Fix(
            Cause.NO_SESSION_FACTORY,
            [sentences, f"Link {_GRPC_SESSION}.", _keep_registrars(case)],
            [_GRPC_SESSION],
        )
    if target and others:
        sentences = (
            f"No kind of session takes the target {target!r}. Leave the target empty for a local "
            "session, or write a server's address as grpc://HOST:PORT."
        )
        return Fix(Cause.NO_SESSION_FACTORY, [sentences])
    return Fix(
        Cause.NO_SESSION_FACTORY,
        [
            "DirectSession is not registered. It registers through a static object that nothing "
            "refers to, and a linker drops those from a static archive.",
            _keep_registrars(case),
            f"If that is done already, the program lacks {_SESSION}.",
        ],
        [_SESSION],
    )


def duplicate(case: Case) -> Fix:
    symptom, op = case.symptom, case.op or "an op"
    what = "definition" if symptom.wording == "duplicate_op" else f"{symptom.device} kernel".strip()
    sentences = [f"The {what} of {op} is registered twice."]
    plug_in = symptom.environment.plug_in
    if symptom.device == "GPU" and (plug_in or case.runtime is Runtime.PIP):
        sentences.append(
            f"{f'The {plug_in}' if plug_in else 'Most likely a GPU'} plug-in and TensorFlow itself "
            "both register it. A plug-in needs a TensorFlow without CUDA, of a version that it "
            "supports: for DirectML, uninstall tensorflow and tensorflow-gpu, and install "
            "tensorflow-cpu. Or uninstall the plug-in."
        )
    elif what == "definition" and case.history.defined and case.runtime.is_stock:
        sentences.append(
            f"TensorFlow {describe(case.history.defined)} defines it itself. If the library holds "
            f"a custom op, rename that, for example with a prefix: MyProject>{op}. If it is an "
            "add-on from before the op joined TensorFlow, or a second TensorFlow, do not load it."
        )
    elif case.runtime.is_stock:
        packages = " or ".join(each.package for each in add_ons_with(case.op))
        sentences.append(
            f"Two libraries in the process have it: two copies of {packages or 'one library'}, "
            "or an add-on that is now part of TensorFlow. Load only one, and keep one TensorFlow "
            "package installed."
        )
    else:
        owners = case.kernel_targets(symptom.device or "CPU") if "kernel" in what else []
        sentences.append(
            "Its code is linked twice, as when a program links both a shared TensorFlow and a "
            f"static copy, or two libraries that each have {' or '.join(owners) or 'its file'}. "
            "Keep one, and name each archive only once after --whole-archive or -force_load."
        )
    if what == "definition" and not (case.history.defined and case.runtime.is_stock):
        sentences.append("If they are two different ops with one name, rename the custom one.")
    return Fix(Cause.DUPLICATE_KERNEL, sentences)
