"""Cures for a TFLite model whose interpreter lacks an op."""

from resolver.explain.cures.case import Case, Cure
from resolver.explain.situation import Runtime
from resolver.history import add_ons_with
from resolver.plan import Kind

_FLEX_DELEGATE = "//tensorflow/lite/delegates/flex:delegate"
_ON_ANDROID = "org.tensorflow:tensorflow-lite-select-tf-ops, of the same version as tensorflow-lite"
_ON_IOS = "the pod TensorFlowLiteSelectTfOps, with -force_load"
_LINKING = {
    Runtime.ANDROID: f"In build.gradle, depend on {_ON_ANDROID}.",
    Runtime.JAVA: f"In build.gradle, depend on {_ON_ANDROID}.",
    Runtime.IOS: f"Link {_ON_IOS}.",
    Runtime.FLUTTER: f"Flutter's TFLite packages do not bring it: in android/app/build.gradle, "
    f"depend on {_ON_ANDROID}; on iOS, link {_ON_IOS}. Then give the delegate to the interpreter.",
    Runtime.PIP: "Use tf.lite.Interpreter from the full tensorflow package, which has it; "
    "tflite-runtime and ai-edge-litert do not.",
    Runtime.BAZEL: f"Link {_FLEX_DELEGATE}.",
}
_ANYWHERE = (
    f"The text does not tell the platform. On Android, depend on {_ON_ANDROID}. In C++, link "
    f"{_FLEX_DELEGATE}, or libtensorflowlite_flex.so with --no-as-needed. In Python, use the full "
    f"tensorflow package in place of tflite-runtime. On iOS, link {_ON_IOS}."
)


def flex_missing(case: Case) -> Cure:
    op = case.op
    packages = [] if case.past.defined or not op else add_ons_with(op)
    whose = f"{packages[0].package}'s" if packages else "TensorFlow's"
    subject = f"{whose} {op}" if op else "TensorFlow ops"
    said = [
        f"The model uses {subject} through TFLite's Flex delegate, which is not linked.",
        _LINKING.get(case.runtime, _ANYWHERE),
    ]
    if packages:
        said.append(
            f"The stock delegate is not enough: {packages[0].package} must be linked too. Build a "
            f"delegate with its kernels; in Python, `import {packages[0].module}` first."
        )
    said += [
        "Or convert the model with built-in ops alone.",
        "`resolver ops-to-targets MODEL.tflite` lists the kernels that it needs.",
    ]
    is_built = case.runtime in (Runtime.BAZEL, Runtime.UNKNOWN)
    targets = [_FLEX_DELEGATE, *case.kernel_targets("CPU")] if is_built else []
    return Cure(Kind.FLEX_MISSING, said, targets)
