"""An error of each cause, from each kind of runtime, with what `explain` must say."""

from tests.explain import texts as t

KERNELS = "//tensorflow/core/kernels:"
NEW = t.undefined("DisableCopyOnRead")
CONCAT = "tensorflow::ConcatCPU<float>(tensorflow::DeviceBase*, std::vector<int> const&)"
ORPHAN = 'E op_kernel.cc:1] OpKernel (\'op: "Fact" device_type: "CPU"\') for unknown op: Fact\n'
GPU_ONLY = "device='GPU'; T in [DT_FLOAT]"

# The text, then the first finding's op, cause and runtime, then words of its advice.
CASES = {
    "old-pip": (t.PYTHON + NEW, "DisableCopyOnRead version-skew pip", "'tensorflow>=2.10'"),
    "old-java": (NEW + t.JAVA, "DisableCopyOnRead version-skew java", "jar", "2.10"),
    "old-node": (NEW + t.NODE, "DisableCopyOnRead version-skew node", "tfjs-node", "2.10"),
    "old-dotnet": (NEW + t.DOTNET, "DisableCopyOnRead version-skew dotnet", "Redist"),
    "old-serving": (t.SERVING + NEW, "DisableCopyOnRead version-skew serving", "model server"),
    "old-c-api": (NEW + t.GO, "DisableCopyOnRead version-skew c-api", "resolver build"),
    "old-untold": (NEW, "DisableCopyOnRead version-skew unknown", "not tell", "Less likely"),
    "new-bazel": (
        t.BAZEL + NEW,
        "DisableCopyOnRead missing-op-def bazel",
        "Add //",
        "in TensorFlow 2.10",
    ),
    "dated-by-wording": (
        t.undefined("AudioSpectrogram") + "Note that if you are loading a saved graph",
        "AudioSpectrogram missing-op-def unknown",
        KERNELS + "spectrogram_op",
    ),
    "old-android": (
        t.undefined("AddV2") + t.ANDROID,
        "AddV2 version-skew android",
        "TensorFlow 1.5",
    ),
    "removed-op": (
        t.PYTHON + t.undefined("ExperimentalFunctionBufferingResource"),
        "ExperimentalFunctionBufferingResource version-skew pip",
        "Use TensorFlow 1.12,",
    ),
    "tensorrt": (
        t.SERVING + t.undefined("TRTEngineOp"),
        "TRTEngineOp missing-op-def serving",
        "TensorRT",
    ),
    "nccl": (
        t.no_kernel("NcclAllReduce", devices="CPU, GPU"),
        "NcclAllReduce device-mismatch unknown",
        "Only Linux",
    ),
    "fused": (
        t.PYTHON + t.not_on("CPU", "_FusedConv2D"),
        "_FusedConv2D missing-kernel pip",
        "'remapping': False",
    ),
    "own-library": (
        "ImportError: /v/_pywrap_tensorflow_internal.so: undefined symbol: "
        "_ZN10tensorflow9ConcatCPUIfEEvv",
        "- link-error pip",
        "concat_lib_cpu.cc",
        "own library",
    ),
    "callback-on-gpu": (
        t.PYTHON + t.not_on("GPU", "PyFunc"),
        "PyFunc device-mismatch pip",
        "/CPU:0",
    ),
    "tag-dropped": (
        "NodeDef mentions attr 'batch_dims' not in Op output:T; NodeDef: {{node a/GatherV2_1}}",
        "GatherV2 version-skew unknown",
        "came in TensorFlow 1.14",
    ),
    "old-attribute": (
        "NodeDef mentions attr 'explicit_paddings' not in Op<name=Conv2D; signature" + t.JAVA,
        "Conv2D version-skew java",
        "came in TensorFlow 1.14",
    ),
    "old-kernel": (
        t.PYTHON + t.no_kernel("Abs", "T=DT_INT8", "device='CPU'; T in [DT_FLOAT]"),
        "Abs type-mismatch pip",
        "pip install",
    ),
    "text-in-pip": (
        t.PYTHON + t.undefined("RegexSplitWithOffsets"),
        "RegexSplitWithOffsets add-on-package pip",
        "`import tensorflow_text`",
    ),
    "io-in-serving": (
        t.SERVING + t.undefined("IO>DecodeAvro"),
        "IO>DecodeAvro add-on-package serving",
        "SUPPORTED_TENSORFLOW_OPS",
    ),
    "text-in-java": (
        t.undefined("CaseFoldUTF8") + t.JAVA,
        "CaseFoldUTF8 add-on-package java",
        "_normalize_ops.so with TensorFlow.loadLibrary",
    ),
    "contrib": (
        t.PYTHON + "op_def = op_dict[node.op]\nKeyError: 'GatherTree'",
        "GatherTree add-on-package pip",
        "tensorflow.contrib.seq2seq",
        "Addons>GatherTree",
    ),
    "contrib-kernel": (
        t.PYTHON + t.no_kernel("LSTMBlockCell"),
        "LSTMBlockCell add-on-package pip",
        "tensorflow.contrib.rnn",
    ),
    "custom-in-pip": (
        t.PYTHON + t.undefined("Mine"),
        "Mine missing-op-def pip",
        "tf.load_op_library",
    ),
    "custom-on-no-gpu": (
        t.no_kernel("Mine", kernels=GPU_ONLY),
        "Mine device-mismatch unknown",
        "sees no GPU",
    ),
    "android": (
        t.no_kernel("Atan2") + t.ANDROID,
        "Atan2 missing-kernel android",
        "cwise_op_atan2.cc",
        "android_extended_ops",
    ),
    "makefile": (
        t.MAKEFILE + t.no_kernel("Atan2"),
        "Atan2 missing-kernel makefile",
        "cwise_op_atan2.cc in tensorflow/contrib/makefile/tf_op_files.txt",
    ),
    "codec-on-a-phone": (
        t.no_kernel("DecodePng", "") + t.UNITY,
        "DecodePng missing-kernel dotnet",
        "outside the graph",
    ),
    "bazel": (
        t.BAZEL + t.no_kernel("Atan2"),
        "Atan2 missing-kernel bazel",
        f"Add {KERNELS}cwise_op",
    ),
    "metal": (
        t.METAL + t.not_on("'GPU'", "Qr"),
        "Qr device-mismatch unknown",
        "Metal plug-in",
        "/CPU:0",
    ),
    "directml": (t.not_on("'DML'", "Qr"), "Qr device-mismatch unknown", "DirectML plug-in"),
    "maybe-a-plug-in": (
        t.colocated(Const="GPU CPU", Assign="CPU"),
        "Assign device-mismatch unknown",
        "plug-in",
    ),
    "colocation": (
        t.colocated(Identity="GPU CPU XLA_CPU", StringLength="CPU XLA_GPU", _Arg="GPU CPU"),
        "StringLength device-mismatch unknown",
        "not at fault",
    ),
    "colocation-dml": (
        t.colocated("DML", Identity="DML CPU", Unique="CPU"),
        "Unique device-mismatch unknown",
        "DirectML",
    ),
    "colocation-pinned": (
        "no supported kernel for GPU devices is available.\nColocation Debug Info:\n"
        "Colocation group had the following types and devices: \nSparseApplyAdadelta: CPU \n"
        "VariableV2: GPU CPU \n\t [[Node: v = VariableV2[dtype=DT_FLOAT]()]]",
        "SparseApplyAdadelta device-mismatch unknown",
        "another optimizer",
    ),
    "jit": (
        t.uncompilable("XLA_GPU_JIT", "Unique"),
        "Unique xla-unsupported unknown",
        "jit_compile=False",
        "2.8 and later",
    ),
    "tpu": (
        t.uncompilable("XLA_TPU_JIT", "AsString"),
        "AsString xla-unsupported unknown",
        "off the TPU",
    ),
    "tfcompile": (
        t.uncompilable("XLA_CPU_JIT", "AsString", "tfcompile"),
        "AsString xla-unsupported unknown",
        "Cut the op out",
    ),
    "xla-1.x": (
        "when trying to compile graph g[] on XLA_CPU_JIT: Qr, Qr, Svd\n [[Node: n",
        "Qr xla-unsupported unknown",
        "XLA cannot",
    ),
    "onednn": (
        t.undefined("_MklNativeConv2D"),
        "_MklNativeConv2D onednn-only unknown",
        "TF_ENABLE_ONEDNN_OPTS=0",
    ),
    "registrars": (
        t.no_kernel("Const", "dtype=DT_FLOAT"),
        "Const dropped-registrars unknown",
        "--whole-archive",
    ),
    "registrars-ios": (
        "E App/Run.mm:9] " + t.no_kernel("NoOp", ""),
        "NoOp dropped-registrars ios",
        "-force_load",
    ),
    "factory": (
        t.no_factory(),
        "- no-session-factory unknown",
        "--whole-archive",
        "direct_session",
    ),
    "factory-grpc": (
        t.no_factory("grpc://a:1", "DIRECT_SESSION"),
        "- no-session-factory unknown",
        "grpc_session",
    ),
    "factory-target": (
        t.no_factory("a:1", "DIRECT_SESSION, GRPC_SESSION"),
        "- no-session-factory unknown",
        "grpc://HOST",
    ),
    "linked-twice": (
        t.twice("Pad", "CPU"),
        "Pad duplicate-kernel unknown",
        "linked twice",
        "pad_op",
    ),
    "plug-in-twice": (
        t.PYTHON + t.twice("Pad", "GPU"),
        "Pad duplicate-kernel pip",
        "tensorflow-cpu",
    ),
    "defined-twice": (
        "Already exists: Op with name GatherTree\nAborted",
        "GatherTree duplicate-kernel unknown",
        "definition",
    ),
    "gnu": (
        f"a.o: undefined reference to `void {CONCAT}'",
        "- link-error unknown",
        "concat_lib_cpu.cc",
        KERNELS + "concat_lib",
    ),
    "lld": (
        f"ld.lld: error: undefined symbol: void {CONCAT}\n>>> referenced by",
        "- link-error unknown",
        "concat_lib_cpu.cc",
    ),
    "apple": (
        f'Undefined symbols for architecture arm64:\n  "void {CONCAT}", referenced from:',
        "- link-error unknown",
        "concat_lib_cpu.cc",
    ),
    "microsoft": (
        'error LNK2019: unresolved external symbol "class tensorflow::Status __cdecl '
        'tensorflow::NewSession(struct tensorflow::SessionOptions const &)" (?NewSession@',
        "- link-error unknown",
        "common_runtime/session.cc",
        "Windows",
    ),
    "c-symbol": (
        "undefined reference to `TF_NewGraph'",
        "- link-error unknown",
        "c_api.cc",
        "-ltensorflow ",
    ),
    "generated-op": (
        "undefined reference to `tensorflow::ops::MatMul::MatMul(int)'",
        "- link-error unknown",
        "//tensorflow/cc:cc_ops",
    ),
    "message": (
        "undefined reference to `tensorflow::GraphDef::~GraphDef()'",
        "- link-error unknown",
        "graph.proto",
    ),
    "blas": (
        '"_cblas_dgemm", referenced from:\n tensorflow::F() in libtensorflow-core.a',
        "- link-error makefile",
        "Accelerate",
    ),
    "mismatched-add-on": (
        "ImportError: /v/tensorflow_io/python/ops/libio.so: undefined symbol: _ZN4absl6StatusC1Ev",
        "- link-error pip",
        "Install the tensorflow-io",
    ),
    "custom-op-abi": (
        "./mine.so: undefined symbol: _ZN10tensorflow12OpDefBuilder5InputESs",
        "- link-error unknown",
        "get_link_flags",
        "op_def_builder.cc",
    ),
    "flutter": (t.flex("Erf") + t.FLUTTER, "Erf flex-missing flutter", "android/app/build.gradle"),
    "flex-in-pip": (t.PYTHON + t.flex("Erf"), "Erf flex-missing pip", "full tensorflow package"),
    "flex-add-on": (
        t.flex("TFText>RoundRobinTrim"),
        "TFText>RoundRobinTrim flex-missing unknown",
        "tensorflow-text must be linked",
    ),
    "lite-custom": (
        "Encountered unresolved custom op: Erf.\nNode number 1 (Erf)",
        "Erf flex-missing unknown",
        "SELECT_TF_OPS",
    ),
    "edge-tpu": (
        "Encountered unresolved custom op: edgetpu-custom-op.\nNode number 0",
        "edgetpu-custom-op add-on-package unknown",
        "libedgetpu",
    ),
    "moved-from-contrib": (
        t.undefined("GRUBlockCell") + t.JAVA,
        "GRUBlockCell add-on-package java",
        "_gru_ops.so with TensorFlow.loadLibrary",
        "TensorFlow 2.0 or later",
    ),
    "name-is-taken": (
        t.PYTHON + "AlreadyExistsError: Op with name Roll",
        "Roll duplicate-kernel pip",
        "MyProject>Roll",
    ),
    "refused-by-version": (
        "Op TopK is not available in GraphDef version 27. It has been removed in version 7. Use",
        "TopK removed-op unknown",
        "version 7",
        "TopKV2",
    ),
    "no-xla-for-cuda": (
        t.BAZEL + "Not found: could not find registered compiler for platform CUDA -- check",
        "- xla-not-linked bazel",
        "jit:xla_gpu_jit",
    ),
    "no-xla-in-serving": (
        t.SERVING + "UNIMPLEMENTED: Could not find compiler for platform Host: NOT_FOUND: could",
        "- xla-not-linked serving",
        "jit_compile=False",
    ),
    "no-xla-op": (
        t.BAZEL + t.undefined("XlaCallModule"),
        "XlaCallModule xla-not-linked bazel",
        "jit:xla_cpu_jit",
    ),
    "old-jax": (
        "XlaCallModuleOp with version 1 is not supported anymore. Must be >= 4",
        "XlaCallModule version-skew unknown",
        "newer JAX",
    ),
    "jax-for-cpu": (
        "The current platform CUDA is not among the platforms required by the module: [CPU, TPU]",
        "XlaCallModule device-mismatch unknown",
        "for CPU, TPU",
        "['cuda']",
    ),
    "old-bias": (
        "CPU BiasOp only supports NHWC.\n\t [[Node: a/b = BiasAdd[T=DT_FLOAT](c, d)]]",
        "BiasAdd device-mismatch unknown",
        "From TensorFlow 1.",
    ),
    "channels-first-kernel": (
        "Default AvgPooling3dGradOp only supports NDHWC on device type CPU",
        "AvgPool3DGrad device-mismatch unknown",
        "channels_last",
    ),
    "variable-in-serving": (
        t.SERVING + "Error while reading resource variable a/bias from Container: localhost. "
        "[[{{node StatefulPartitionedCall/a/ReadVariableOp}}]]",
        "- untracked-variable serving",
        "the variable a/bias",
    ),
    "variable-at-export": (
        t.PYTHON + "Tried to export a function which references an 'untracked' resource.",
        "- untracked-variable pip",
        "an attribute of the object",
    ),
    "go-function": (
        "./tensor.go:1:2: could not determine what C.TF_StringDecode refers to",
        "- version-skew unknown",
        "uses TF_StringDecode,",
        "another release",
    ),
    "c-dtype": (
        "a.c:3:8: error: 'TF_FLOAT8_E5M2' undeclared (first use in this function)",
        "- version-skew unknown",
        "a newer release",
    ),
    "dotnet-function": (
        "Unable to find an entry point named 'TF_StringInit' in DLL 'tensorflow'." + t.DOTNET,
        "- version-skew dotnet",
        "uses TF_StringInit,",
    ),
    "ours-graph": (
        t.no_kernel("Erfc") + t.REDUCED,
        "Erfc missing-kernel resolver",
        "for all of your models",
        "--op Erfc:T=float ",
    ),
    "ours-eager": (
        "'Fill' is neither a type of a primitive operation nor a name of a function" + t.REDUCED,
        "Fill missing-op-def resolver",
        "--op Fill ",
    ),
    "ours-cast": (
        "Cast uint8 to float is not supported" + t.REDUCED + t.GO,
        "Cast type-mismatch resolver",
        "--op Cast:DstT=float,SrcT=uint8 ",
    ),
    "ours-unnamed": (
        "Unhandled input dimensions 9" + t.REDUCED,
        "- missing-kernel resolver",
        "resolver check",
    ),
    "ours-no-such-kernel": (
        t.no_kernel("MaxPool3D", "T=DT_HALF") + t.REDUCED,
        "MaxPool3D type-mismatch resolver",
        "Cast to a listed dtype",
    ),
    "ours-add-on": (
        t.undefined("CaseFoldUTF8") + t.REDUCED,
        "CaseFoldUTF8 add-on-package resolver",
        "--op-source",
    ),
    "ours-jax": (
        t.undefined("XlaCallModule") + t.REDUCED,
        "XlaCallModule xla-not-linked resolver",
        "native_serialization=False",
    ),
    "ours-xla-slice": (
        t.undefined("XlaDynamicSlice") + t.REDUCED,
        "XlaDynamicSlice missing-op-def resolver",
        "Build it again",
    ),
    "ours-too-old": (
        t.undefined("CheckPinned") + t.REDUCED,
        "CheckPinned version-skew resolver",
        "compiles 2.14",
    ),
    "ours-not-eager": (
        "TFE_NewContext is left out of this reduced build of TensorFlow. `resolver build --eager`",
        "- link-error resolver",
        "with --eager",
    ),
    "lite-old": (
        "Didn't find op for builtin opcode 'ADD' version '4'",
        "ADD version-skew unknown",
        "version 4",
    ),
}
