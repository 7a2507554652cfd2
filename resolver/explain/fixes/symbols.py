"""Advice for a symbol that a linker, a loader or a binding cannot find."""

import re

from resolver import dtypes
from resolver.explain.environment import Runtime
from resolver.explain.fixes.case import Case, Fix
from resolver.explain.fixes.runtimes import MAKEFILE_LIST
from resolver.explain.records import Cause
from resolver.explain.symbol_names import DEPENDENCIES
from resolver.index.history import describe, op_history
from resolver.index.history.add_ons import add_on_of_folder
from resolver.index.symbols import Definition, find_definition
from resolver.plan import Kind

_OWN_LIBRARY = re.compile(r"_pywrap_tensorflow|libtensorflow(_cc|_framework|_jni|_inference)?\.")


def undefined_symbol(case: Case) -> Fix:
    symptom, name = case.symptom, case.symptom.subject
    if name in DEPENDENCIES:
        advice = f"TensorFlow calls {name}..., which is in {DEPENDENCIES[name]}."
        return Fix(Cause.LINK_ERROR, [advice])
    version = case.index.release.version
    found = _generated_op(name) or find_definition(name, version, symptom.device == "GPU")
    library = symptom.source if symptom.wording.endswith("loader") else ""
    if _OWN_LIBRARY.match(library.rpartition("/")[2]):
        advice = (
            "It is TensorFlow's own library that lacks it. If you built that, the build left the "
            "file out: add it, and rebuild. Else the installation mixes two versions, or is "
            "damaged: remove every TensorFlow package, and install one."
        )
        return Fix(Cause.LINK_ERROR, [_where(name, found), advice], found.targets if found else ())
    if library:
        return Fix(Cause.LINK_ERROR, [*_built_for_another(library), _where(name, found)])
    sentences = [_where(name, found), _how_to_link(case, found)]
    if symptom.wording == "microsoft_linker" and "::" in name:
        sentences.append(
            "On Windows, the DLL exports only some C++ symbols: export it, or use the C API."
        )
    return Fix(Cause.LINK_ERROR, sentences, found.targets if found else ())


def mismatched_binding(case: Case) -> Fix:
    name = case.symptom.subject
    # Releases add dtypes and never drop one. They do drop functions.
    is_dtype = name.replace("TF_", "DT_", 1) in dtypes.BY_NUMBER
    sentences = [
        f"The binding uses {name}, which the installed libtensorflow or its headers lack. So it "
        f"was written for {'a newer' if is_dtype else 'another'} release, and no dep helps.",
        "Use the version of the binding that matches the library's release, or install the "
        "libtensorflow, with its headers, that the binding asks for.",
    ]
    return Fix(Kind.VERSION_SKEW, sentences)


def _how_to_link(case: Case, found: Definition | None) -> str:
    name = case.symptom.subject
    if name.startswith(("TF_", "TFE_")):
        return "Link the C library, with -ltensorflow after your own objects."
    if name.startswith(("tflite::", "TfLite")):
        return "Link TFLite's library, of the version of its headers, after your own objects."
    if found and case.runtime is Runtime.MAKEFILE:
        return (
            f"If TensorFlow's archive lacks that file, put it in the list {MAKEFILE_LIST}, and "
            "rebuild. Else link the archive, built for this architecture, after your objects."
        )
    if found and found.sources[0].startswith("tensorflow/core/kernels/"):
        return (
            "A kernel's file was compiled without its helper: put that file in the build's list of "
            "sources, or depend on that target."
        )
    in_bazel = "In Bazel, depend on its target, or on a public one that links it."
    if case.runtime is Runtime.BAZEL:
        return in_bazel
    return (
        "With prebuilt libraries, link -ltensorflow_cc and -ltensorflow_framework after your own "
        "objects, and compile with the headers and the _GLIBCXX_USE_CXX11_ABI that they were built "
        f"with. {in_bazel} In a build from a list of files, put its file in the list."
    )


def _generated_op(name: str) -> Definition | None:
    """The definition of an op's class in the C++ API, which is generated at build time."""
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
    sentences = (
        f"{name} was built for another TensorFlow than the one that loads it, or with other flags."
    )
    package = next(filter(None, map(add_on_of_folder, library.split("/")[:-1])), None)
    if package:
        return [
            sentences,
            f"Install the {package.package} that was built for your TensorFlow's release.",
        ]
    return [
        sentences,
        "Install the version of its package that matches. If you compile it, do so again with "
        "tf.sysconfig.get_compile_flags() and, after the objects, get_link_flags(): they give the "
        "ABI and -ltensorflow_framework.",
    ]
