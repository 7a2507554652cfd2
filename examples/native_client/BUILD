# A small speech client, laid out as DeepSpeech's is. Its deps serve examples/mfcc.pb.

load("@local_config_cuda//cuda:build_defs.bzl", "if_cuda")
load("@org_tensorflow//tensorflow:tensorflow.bzl", "lrt_if_needed", "tf_cc_shared_object", "tf_copts")

config_setting(
    name = "without_tensorflow",
    define_values = {"runtime": "none"},
)

cc_library(
    name = "deepspeech_bundle",
    srcs = ["deepspeech.cc"],
    hdrs = ["deepspeech.h"],
    copts = tf_copts() + select({
        "//tensorflow:windows": [],
        "//conditions:default": ["-fvisibility=hidden"],
    }),
    linkopts = lrt_if_needed() + select({
        "//tensorflow:linux_x86_64": ["-Wl,-Bsymbolic"],
        "//conditions:default": [],
    }),
    deps = select({
        "//native_client:without_tensorflow": [],
        "//conditions:default": [
            "//tensorflow/core:array_ops_op_lib",  # Const, ExpandDims, GatherNd, Identity, ImmutableConst, Placeholder, Reshape, Transpose
            "//tensorflow/core:audio_ops_op_lib",  # AudioSpectrogram, Mfcc
            "//tensorflow/core:core_cpu",
            "//tensorflow/core:direct_session",
            "//tensorflow/core:math_ops_op_lib",  # Cast, MatMul, Max, Minimum
            "//tensorflow/core:nn_ops_op_lib",  # BiasAdd, Relu, Softmax
            "//tensorflow/core:no_op_op_lib",  # NoOp
            "//tensorflow/core:rnn_ops_op_lib",  # BlockLSTM
            "//tensorflow/core/kernels:bias_op",  # BiasAdd
            "//tensorflow/core/kernels:cast_op",  # Cast
            "//tensorflow/core/kernels:constant_op",  # Const, Placeholder
            "//tensorflow/core/kernels:cwise_op",  # Minimum
            "//tensorflow/core/kernels:gather_nd_op",  # GatherNd
            "//tensorflow/core/kernels:identity_op",  # Identity
            "//tensorflow/core/kernels:immutable_constant_op",  # ImmutableConst
            "//tensorflow/core/kernels:matmul_op",  # MatMul
            "//tensorflow/core/kernels:mfcc_op",  # Mfcc
            "//tensorflow/core/kernels:reduction_ops",  # Max
            "//tensorflow/core/kernels:relu_op",  # Relu
            "//tensorflow/core/kernels:reshape_op",  # Reshape
            "//tensorflow/core/kernels:rnn_ops",  # BlockLSTM
            "//tensorflow/core/kernels:shape_ops",  # ExpandDims
            "//tensorflow/core/kernels:softmax_op",  # Softmax
            "//tensorflow/core/kernels:spectrogram_op",  # AudioSpectrogram
            "//tensorflow/core/kernels:transpose_op",  # Transpose
            "//third_party/eigen3",
        ],
    }) + if_cuda([
        "//tensorflow/core:core",
    ]),
)

tf_cc_shared_object(
    name = "libdeepspeech.so",
    deps = [":deepspeech_bundle"],
)
