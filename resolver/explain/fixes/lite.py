"""Advice for a TFLite model whose interpreter lacks an op."""

from resolver.explain.environment import Runtime
from resolver.explain.fixes.case import Case, Fix
from resolver.explain.records import Cause
from resolver.index.history import add_ons_with
from resolver.plan import Kind

_FLEX_DELEGATE = "//tensorflow/lite/delegates/flex:delegate"
_ON_ANDROID = "org.tensorflow:tensorflow-lite-select-tf-ops, of the same version as tensorflow-lite"
_ON_IOS = "the pod TensorFlowLiteSelectTfOps, with -force_load"
_LINKING = {
    **dict.fromkeys((Runtime.ANDROID, Runtime.JAVA), f"In build.gradle, depend on {_ON_ANDROID}."),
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
# The custom ops that other projects put into TFLite models, by the start of their names.
_OWNERS = {
    ("edgetpu-custom-op",): "The model was compiled for a Coral Edge TPU. Install libedgetpu, and "
    "give the interpreter its delegate: in Python, "
    "experimental_delegates=[load_delegate('libedgetpu.so.1')]. Without that device, use the "
    "model from before edgetpu_compiler.",
    ("ethos-u",): "Vela compiled the model for an Arm Ethos-U. Run it there, with that NPU's "
    "kernel or delegate, or use the model from before Vela.",
    ("Lce",): "It belongs to Larq Compute Engine. Use that project's interpreter, or register "
    "its ops with yours.",
    (
        *("Convolution2DTransposeBias", "MaxPoolingWithArgmax2D", "MaxUnpooling2D"),
        *("Landmarks2TransformMatrix", "TransformLandmarks", "TransformTensorBilinear"),
    ): "It belongs to MediaPipe. Run the model through MediaPipe, or register that project's "
    "kernel with the interpreter's op resolver.",
}


def flex_missing(case: Case) -> Fix:
    op = case.op
    packages = [] if case.history.defined or not op else add_ons_with(op)
    whose = f"{packages[0].package}'s" if packages else "TensorFlow's"
    subject = f"{whose} {op}" if op else "TensorFlow ops"
    sentences = [
        f"The model uses {subject} through TFLite's Flex delegate, which is not linked.",
        _LINKING.get(case.runtime, _ANYWHERE),
        _build_on_linux(case),
    ]
    if packages:
        sentences.append(
            f"The stock delegate is not enough: {packages[0].package} must be linked too. Build a "
            f"delegate with its kernels; in Python, `import {packages[0].module}` first."
        )
    sentences += [
        "Or convert the model with built-in ops alone.",
        "`resolver ops-to-targets MODEL.tflite` lists the kernels that it needs.",
    ]
    is_built = case.runtime in (Runtime.BAZEL, Runtime.UNKNOWN)
    targets = [_FLEX_DELEGATE, *case.kernel_targets("CPU")] if is_built else []
    return Fix(Kind.FLEX_MISSING, sentences, targets)


def _build_on_linux(case: Case) -> str:
    if case.runtime in (Runtime.ANDROID, Runtime.IOS, Runtime.FLUTTER):
        return ""
    return (
        "On Linux, `resolver build model.tflite --as flex --out dist` makes a small delegate with "
        "only the model's ops."
    )


def custom_op(case: Case) -> Fix:
    op = case.op
    if case.history.defined:
        advice = (
            f"The converter kept TensorFlow's {op} as a custom op, which no interpreter has. "
            "Convert the model again with tf.lite.OpsSet.SELECT_TF_OPS in place of "
            "allow_custom_ops, and link the Flex delegate."
        )
        return Fix(
            Kind.FLEX_MISSING, [advice, _LINKING.get(case.runtime, ""), _build_on_linux(case)]
        )
    for starts, advice in _OWNERS.items():
        if op.startswith(starts):
            return Fix(Cause.ADD_ON_PACKAGE, [f"{op} is not one of TFLite's own ops.", advice])
    if packages := add_ons_with(op):
        advice = (
            f"{op} belongs to {packages[0].package}. Link that package's TFLite kernel and "
            "register it with the interpreter, or convert with SELECT_TF_OPS and link a Flex "
            "delegate that has it."
        )
        return Fix(Cause.ADD_ON_PACKAGE, [advice])
    advice = (
        f"{op} is a custom TFLite op. Register its kernel with the interpreter's op resolver, or "
        "load the delegate that runs it, from the project that made the model."
    )
    return Fix(Kind.MISSING_OP_DEF, [advice])


def old_interpreter(case: Case) -> Fix:
    version = case.symptom.subject
    return Fix(
        Kind.VERSION_SKEW,
        [
            f"The interpreter lacks {version and f'version {version} of '}TFLite's {case.op}, so "
            "the model is newer than its runtime.",
            "Upgrade the TFLite runtime to the converter's version, or convert with the runtime's.",
            "If the program lists its own ops, as on a microcontroller, register this one with its "
            "op resolver.",
        ],
    )
