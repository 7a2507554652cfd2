"""Error texts in TensorFlow's own wordings, about made-up programs."""

PYTHON = 'Traceback (most recent call last):\n  File "serve.py", line 3, in <module>\n'
JAVA = "\n\tat org.tensorflow.SavedModelBundle.load(Native Method)\n"
NODE = "\n    at loadSavedModel (/app/node_modules/@tensorflow/tfjs-node/dist/saved_model.js:1)\n"
DOTNET = "\n   at Tensorflow.Status.Check(Boolean throwException)\n"
UNITY = "\n  at TensorFlow.TFStatus.CheckMaybeRaise ()\n"
SERVING = "E tensorflow_serving/util/retrier.cc:37] Loading servable: {name: m version: 1} failed: "
GO = "\ngoroutine 1 [running]:\n"
ANDROID = "\n\tat org.tensorflow.contrib.android.TensorFlowInferenceInterface.run(Unknown)\n"
MAKEFILE = "$ tensorflow/contrib/makefile/gen/bin/benchmark --graph=g.pb\n"
BAZEL = "$ bazel-bin/app/classify g.pb\n"
FLUTTER = "\nE/flutter (  77): Unhandled Exception: Bad state: failed precondition\n"
REDUCED = "\nThis is a reduced build of TensorFlow, which has only the ops and types that it was"
METAL = "Metal device set to: Apple M2\n"


def no_kernel(op, attrs="T=DT_FLOAT", kernels="<no registered kernels>", name="n", devices="CPU"):
    return (
        f"Invalid argument: No OpKernel was registered to support Op '{op}' used by "
        f"{{{{node {name}}}}} with these attrs: [{attrs}]\nRegistered devices: [{devices}]\n"
        f"Registered kernels:\n  {kernels}\n\n\t [[{name}]]\n"
    )


def undefined(op):
    return f"Not found: Op type not registered '{op}' in binary running on box.\n"


def not_on(device, op):
    return f"No registered '{op}' OpKernel for {device} devices compatible with node {{{{node n}}}}"


def uncompilable(device, op, graph="f"):
    return (
        f"Detected unsupported operations when trying to compile graph {graph} on {device}: "
        f"{op} ({not_on(device, op)}){{{{node n}}}}"
    )


def colocated(device="GPU", **members):
    rows = "".join(f"{op}: {devices} \n" for op, devices in members.items())
    return (
        "Cannot assign a device for operation first: Could not satisfy explicit device "
        "specification '' because the node {{colocation_node first}} was colocated with a group of "
        f"nodes that required incompatible device '/job:localhost/task:0/device:{device}:0'.\n"
        "Colocation Debug Info:\nColocation group had the following types and supported devices: \n"
        "Root Member(assigned_device_name_index_=2 supported_device_types_=[CPU] "
        f"possible_devices_=[]\n{rows}\nColocation members, user-requested devices, and framework "
        "assigned devices, if any:\n  first (Identity)\n"
    )


def flex(op):
    return f"ERROR: Node number 4 (Flex{op}) failed to prepare.\n"


def no_factory(target="", factories=""):
    return (
        f'No session factory registered for the given session options: {{target: "{target}" '
        f"config: }} Registered factories are {{{factories}}}."
    )


def twice(op, device):
    kernel = f'\'op: "{op}" device_type: "{device}"\''
    return f"Multiple OpKernel registrations match NodeDef '{{{{node n}}}}': {kernel} and {kernel}"
