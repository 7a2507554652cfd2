"""Advice on how to upgrade, extend or rebuild each kind of runtime."""

import re
from collections.abc import Sequence

from resolver.explain.environment import BUILT_RELEASE, Runtime
from resolver.explain.fixes.case import CHECK, Case
from resolver.index.history import AddOn, Releases, describe, known_releases
from resolver.plan import add_ons

UNKNOWN_BUILD = "The text does not tell how the runtime was built."
MAKEFILE_LIST = "tensorflow/contrib/makefile/tf_op_files.txt"
REQUIRES = "`resolver requires MODEL` gives the oldest release that has all of the model's ops."

_BUILD = (
    "For the C API on a Linux CPU, `resolver build MODEL --out DIR` makes a small libtensorflow "
    f"{BUILT_RELEASE} that has it."
)
_UPGRADES = {
    Runtime.PIP: "Upgrade TensorFlow to {release} or later: pip install 'tensorflow>={release}'.",
    Runtime.JAVA: "Upgrade to a jar that holds TensorFlow {release} or later, as "
    "TensorFlow.version() shows: org.tensorflow:tensorflow and tensorflow-android end with 1.x, "
    "and org.tensorflow:tensorflow-core-platform has the later ones.",
    Runtime.NODE: "tfjs-node brings its own libtensorflow, which is only 2.9.1 in tfjs-node 4.22. "
    "Upgrade that library to {release} or later. Use a newer tfjs-node if one has it, or else "
    "rebuild tfjs-node with a scripts/custom-binary.json that names the library.",
    Runtime.DOTNET: "Upgrade the native library to {release} or later: for TensorFlow.NET and "
    "ML.NET it is the package SciSharp.TensorFlow.Redist, and TensorFlowSharp stops at 1.15.",
    Runtime.SERVING: "Upgrade the model server, such as the tensorflow/serving image, to {release} "
    "or later.",
    Runtime.ANDROID: "Upgrade the library to {release} or later. For what TensorFlow 1 lacks, that "
    "means TFLite with tensorflow-lite-select-tf-ops.",
    Runtime.C_API: "Upgrade libtensorflow to {release} or later.",
}
_LOAD_CALLS = {
    Runtime.JAVA: "TensorFlow.loadLibrary",
    Runtime.DOTNET: "tf.load_op_library, or TF_LoadLibrary,",
    Runtime.C_API: "TF_LoadLibrary",
}
_MOBILE_LISTS = (
    "portable_core_ops",
    "portable_extended_ops",
    "android_core_ops",
    "android_extended_ops",
)
_IMAGE_CODEC = re.compile(r"(De|En)code(Jpeg|Png|Gif|Image|AndCropJpeg)")
_STRIP = "If the node serves only training or input, strip it from the graph instead."
_KERNELS_PACKAGE = "//tensorflow/core/kernels:"


def upgrade(case: Case, releases: Releases) -> list[str]:
    """How to replace the failing runtime with one of `releases`."""
    if releases[-1] != known_releases()[-1]:
        return [f"Use TensorFlow {describe(releases)}, or export the model again without it."]
    how = _UPGRADES.get(case.runtime, "Upgrade the runtime to TensorFlow {release} or later.")
    can_build = case.runtime in (Runtime.C_API, Runtime.UNKNOWN) and BUILT_RELEASE in releases
    return [
        how.format(release=releases[0]),
        "Or export the model with the runtime's own version.",
        _BUILD if can_build else "",
    ]


def load_add_on(case: Case, add_on: AddOn) -> str:
    if case.runtime.has_file_lists or case.symptom.environment.lite:
        return (
            f"No mobile library has it. Build one that also links {add_on.package}'s kernels (for "
            "TFLite, a Flex delegate), or do that step outside the model."
        )
    if case.runtime is Runtime.PIP:
        return add_ons.in_python(add_on)
    if case.runtime is Runtime.SERVING:
        return add_ons.in_serving(add_on)
    if case.runtime is Runtime.NODE:
        return (
            "tfjs-node cannot load a library of ops. Do that step outside the model, or serve the "
            f"model from Python, with `import {add_on.module}`."
        )
    if call := _LOAD_CALLS.get(case.runtime):
        return f"Do what `import {add_on.module}` does in Python: {add_ons.in_c(add_on, call)}"
    if case.runtime is Runtime.BAZEL:
        return f"Link its op library with alwayslink, or {add_ons.in_c(add_on)}"
    return f"The text does not tell what loads the model. {add_ons.everywhere(add_on)}"


def load_custom_op(case: Case) -> str:
    """How to load a custom op that belongs to no known package."""
    in_python = "import the package that brings it, or call tf.load_op_library on its .so file"
    if case.runtime is Runtime.PIP:
        return f"Before loading the model, {in_python}."
    if case.runtime is Runtime.SERVING:
        return f"Build the server with the custom op's library in {add_ons.SERVING_OPS}."
    if call := _LOAD_CALLS.get(case.runtime):
        return f"Load the custom op's library with {call} before the model."
    if case.runtime is Runtime.UNKNOWN:
        return (
            f"In Python, {in_python}; in C, call TF_LoadLibrary; else link the custom op's library."
        )
    return "Rebuild the runtime, and link the custom op's library into it."


def add_to_build(
    case: Case, sources: Sequence[str], targets: list[str], upgrade: Sequence[str] = ()
) -> tuple[list[str], list[str]]:
    """Advice on adding source files that the build left out, and the labels that it names."""
    # Every desktop build has the op, so a Java or Unity program that lacks it is on a phone.
    if case.runtime.has_file_lists or case.runtime.may_be_mobile:
        how, lists = _add_to_file_lists(case, sources)
        return [how, *upgrade], lists
    if case.runtime.is_stock:
        return [reduced(case)], []
    deps = " and ".join(targets or sources[-1:])
    in_bazel = f"{deps} to its deps, and regenerate its ops_to_register.h if it has one."
    if case.runtime is Runtime.BAZEL:
        return [f"Add {in_bazel}", *upgrade, CHECK], targets
    by_kind_of_build = (
        f"If it is a Bazel build, add {in_bazel} If it is a mobile or Makefile build, put "
        f"{' and '.join(sources)} in its list of files. If it is a static archive, link all of "
        "it, with --whole-archive."
    )
    return [UNKNOWN_BUILD, by_kind_of_build, *upgrade, CHECK], targets


def _add_to_file_lists(case: Case, sources: Sequence[str]) -> tuple[str, list[str]]:
    """How to add source files to a mobile or Makefile build, and the labels involved."""
    if _IMAGE_CODEC.fullmatch(case.op):
        return (
            "Mobile builds have no image codecs. Decode or encode the image outside the graph: "
            "feed or fetch the tensor of pixels, and strip this node from the model."
        ), []
    files = " and ".join(sources)
    if case.runtime in (Runtime.MAKEFILE, Runtime.IOS):
        return (
            "The Makefile builds, iOS's among them, take no deps: they compile a list of files. "
            f"Put {files} in {MAKEFILE_LIST}, and rebuild. If it is there already, an "
            f"ops_to_register.h left the op out: regenerate it with `resolver header`. {_STRIP}"
        ), []
    lists = [t for name in _MOBILE_LISTS if (t := case.index.target(_KERNELS_PACKAGE + name))]
    label = lists[-1].label if lists else _KERNELS_PACKAGE + _MOBILE_LISTS[-1]
    how = f"Put {files} in {label}, and rebuild it. Or convert the model to TFLite."
    if all(any(k.source in each.srcs for each in lists) for k in case.kernels("CPU")):
        how = (
            f"In TensorFlow {case.index.release.version} those lists have this op, so the library "
            f"is either older (upgrade it, or put {files} in {label}) or selective (regenerate its "
            "ops_to_register.h with `resolver header`, and rebuild it)."
        )
    lead = (
        "The mobile library, such as Android's AAR, takes no deps: it is built from lists of files."
    )
    return f"{lead} {how} {_STRIP}", [label]


def reduced(case: Case) -> str:
    """Advice for a prebuilt runtime that lacks something that its release's wheel has."""
    if not case.history.defined:
        return "TensorFlow's CPU builds leave it out: use a build for the hardware that it is for."
    advice = (
        "The official Linux build has it, so this is a reduced one, as some builds for Windows and "
        "for small boards are. No dep helps: install a full or a newer build."
    )
    if case.runtime is Runtime.C_API and BUILT_RELEASE in case.history.defined:
        return f"{advice} {_BUILD}"
    return advice
