"""Cures for a program that was linked wrongly: with too little of TensorFlow, or with it twice."""

from resolver.explain.cures.case import Case, Cure
from resolver.explain.records import Cause
from resolver.explain.situation import Runtime
from resolver.history import add_ons_with, describe, op_history
from resolver.history.add_ons import add_on_of_folder
from resolver.index.symbols import Definition, find_definition
from resolver.plan import Kind

# Every graph has these, and every build registers them, so no list of deps explains their lack.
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


def lost_its_registrars(case: Case) -> bool:
    symptom = case.symptom
    is_absent = symptom.kind in (Kind.MISSING_OP_DEF, Kind.MISSING_KERNEL) and not symptom.listed
    is_linked_here = not case.runtime.is_stock or case.runtime is Runtime.C_API
    # A Bazel build links whole libraries, and lacks a kernel only if no dep has it.
    basic = _IN_EVERY_BUILD[:1] if case.runtime is Runtime.BAZEL else _IN_EVERY_BUILD
    return is_absent and is_linked_here and symptom.device != "GPU" and case.op in basic


def dropped_registrars(case: Case) -> Cure:
    targets = [*case.kernel_targets("CPU"), *case.op_library()]
    return Cure(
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


def no_session_factory(case: Case) -> Cure:
    target, others = case.symptom.subject, case.symptom.devices
    if target.startswith("grpc://"):
        said = f"The session's target is {target}, and gRPC sessions are not linked."
        return Cure(
            Cause.NO_SESSION_FACTORY,
            [said, f"Link {_GRPC_SESSION}.", _keep_registrars(case)],
            [_GRPC_SESSION],
        )
    if target and others:
        said = (
            f"No kind of session takes the target {target!r}. Leave the target empty for a local "
            "session, or write a server's address as grpc://HOST:PORT."
        )
        return Cure(Cause.NO_SESSION_FACTORY, [said])
    return Cure(
        Cause.NO_SESSION_FACTORY,
        [
            "DirectSession is not registered. It registers through a static object that nothing "
            "refers to, and a linker drops those from a static archive.",
            _keep_registrars(case),
            f"If that is done already, the program lacks {_SESSION}.",
        ],
        [_SESSION],
    )


def duplicate(case: Case) -> Cure:
    symptom, op = case.symptom, case.op or "an op"
    what = "definition" if symptom.wording == "duplicate_op" else f"{symptom.device} kernel".strip()
    said = [f"The {what} of {op} is registered twice."]
    plug_in = symptom.situation.plug_in
    if symptom.device == "GPU" and (plug_in or case.runtime is Runtime.PIP):
        said.append(
            f"{f'The {plug_in}' if plug_in else 'Most likely a GPU'} plug-in and TensorFlow itself "
            "both register it. A plug-in needs a TensorFlow without CUDA, of a version that it "
            "supports: for DirectML, uninstall tensorflow and tensorflow-gpu, and install "
            "tensorflow-cpu. Or uninstall the plug-in."
        )
    elif case.runtime.is_stock:
        packages = " or ".join(each.package for each in add_ons_with(case.op))
        said.append(
            f"Two libraries in the process have it: two copies of {packages or 'one library'}, "
            "or one that TensorFlow has since taken in. Load only one, and keep one TensorFlow "
            "package installed."
        )
    else:
        owners = case.kernel_targets(symptom.device or "CPU") if "kernel" in what else []
        said.append(
            "Its code is linked twice, as when a program links both a shared TensorFlow and a "
            f"static copy, or two libraries that each have {' or '.join(owners) or 'its file'}. "
            "Keep one, and name each archive only once after --whole-archive or -force_load."
        )
    return Cure(Cause.DUPLICATE_KERNEL, said)


def undefined_symbol(case: Case) -> Cure:
    symptom = case.symptom
    found = find_definition(symptom.subject, case.index.release.version, symptom.device == "GPU")
    found = found or _generated_op(symptom.subject)
    where = _where(symptom.subject, found)
    if symptom.source and (case.runtime.is_stock or symptom.wording != "undefined_reference"):
        return Cure(Cause.LINK_ERROR, [*_built_for_another(symptom.source), where])
    if found and found.name.startswith(("TF_", "TFE_")):
        how = "Link the C library, with -ltensorflow after your own objects."
    elif found and found.sources[0].startswith("tensorflow/core/kernels/"):
        how = (
            "A kernel's file was compiled without its helper: put that file in the build's list of "
            "sources, or depend on that target."
        )
    else:
        how = (
            "In Bazel, depend on its target. With prebuilt libraries, link -ltensorflow_cc and "
            "-ltensorflow_framework after your own objects, and compile with the headers and the "
            "_GLIBCXX_USE_CXX11_ABI that they were built with."
        )
    if symptom.wording == "unresolved_symbol":
        how += " On Windows, the DLL exports only some C++ symbols: export it, or use the C API."
    return Cure(Cause.LINK_ERROR, [where, how], found.targets if found else ())


def _generated_op(name: str) -> Definition | None:
    """The C++ client's class for an op, which is in no source file."""
    op = name.removeprefix("tensorflow::ops::").partition("::")[0]
    if not name.startswith("tensorflow::ops::") or not (releases := op_history(op).defined):
        return None
    return Definition(name, ("a generated file",), ("//tensorflow/cc:cc_ops",), describe(releases))


def _where(name: str, found: Definition | None) -> str:
    if not found:
        return f"No source file of the bundled versions of TensorFlow defines {name}."
    targets = f" (target {' or '.join(found.targets)})" if found.targets else ""
    files = " and ".join(found.sources)
    return f"In TensorFlow {found.version}, {found.name} is defined in {files}{targets}."


def _built_for_another(library: str) -> list[str]:
    name = library.rpartition("/")[2]
    said = (
        f"{name} was built for another TensorFlow than the one that loads it, or with other flags."
    )
    package = next(filter(None, map(add_on_of_folder, library.split("/")[:-1])), None)
    if package:
        return [
            said,
            f"Install the {package.package} that was built for your TensorFlow's release.",
        ]
    return [
        said,
        "Install the version of its package that matches. If you compile it, do so again with "
        "tf.sysconfig.get_compile_flags() and, after the objects, get_link_flags(): they give the "
        "ABI and -ltensorflow_framework.",
    ]
