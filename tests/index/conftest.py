"""A tiny tree of our own, shaped like TensorFlow's."""

import pytest

FILES = {
    "tensorflow/BUILD": 'package_group(name = "internal", packages = ["//tensorflow/..."])',
    "tensorflow/tensorflow.bzl": """
load("@local_config_cuda//cuda:build_defs.bzl", "if_cuda")

def tf_kernel_library(name, prefix = None, srcs = [], **kwargs):
    found = native.glob([prefix + "*.cc"], exclude = ["*_test.cc"]) if prefix else []
    native.cc_library(name = name, srcs = srcs + found + if_cuda([]), alwayslink = 1, **kwargs)
""",
    "tensorflow/core/public/version.h": "#define TF_MAJOR_VERSION 9\n#define TF_MINOR_VERSION 1\n"
    "#define TF_PATCH_VERSION 0\n#define TF_GRAPH_DEF_VERSION 77\n",
    "tensorflow/core/framework/op_kernel.h": """
#include <vector>
#include "absl/absent.h"
#define REGISTER_KERNEL_BUILDER(builder, ...) the_real_thing
#ifdef SLIM
#define CALL_TYPES(m) m(float)
#else
#define CALL_TYPES(m) m(float) m(::tensorflow::int64)
#endif
#if ABSENT_MACRO(3) || defined NEVER
#endif
#if NEVER
#endif
#if (1)
#endif
class Names { static constexpr const char* const kOther = "Wrong"; };
class Ops { static constexpr const char* const kOther = "Named"; };
""",
    "tensorflow/core/BUILD": """
cc_library(name = "my_op_lib", srcs = ["ops/my_ops.cc"], visibility = ["//visibility:public"])
""",
    "tensorflow/core/ops/my_ops.cc": """
constexpr char kMode[] = "mode: {'a', 'b'} = 'b'";
REGISTER_OP("Twice").Input("x: T").Output("y: T")  // A comment, with "quotes" and (brackets.
    .Attr("T: {float, " "int64, half} = DT_FLOAT").Attr(kMode)
    .SetShapeFn([](Context* c) { return c->Attr("not: int"); })
    .Doc(R"doc(Takes "x" (and doubles it.)doc").SetIsStateful();
REGISTER_OP("Named");
""",
    "tensorflow/core/kernels/BUILD": """
load("//tensorflow:tensorflow.bzl", "tf_kernel_library")

package(default_visibility = ["//visibility:public"])

tf_kernel_library(name = "twice_op", prefix = "twice_op", copts = ["-DFROM_COPTS"])
cc_library(name = "group", deps = ["//tensorflow/core/kernels/inner:named_op"])
cc_library(name = "everything", deps = [":group", ":twice_op"])
""",
    "tensorflow/core/kernels/twice_op.cc": """
#include "tensorflow/core/framework/op_kernel.h"
#define ONE(T) REGISTER_KERNEL_BUILDER( \\
    Name("Twice").Device(DEVICE_CPU).TypeConstraint<T>("T"), TwiceOp<CPUDevice, T>);
#ifdef FROM_COPTS
CALL_TYPES(ONE)
#endif
#ifdef NEVER
ONE(double)
#endif
#if GOOGLE_CUDA
typedef Eigen::half Half;
REGISTER_KERNEL_BUILDER(Name("Twice").Device(DEVICE_GPU).TypeConstraint<Half>("T")
                            .AttrConstraint("mode", "a").HostMemory("x"), TwiceGpu);
#endif
""",
    "tensorflow/core/kernels/twice_op_test.cc": 'REGISTER_OP("OnlyInTests");',
    "tensorflow/core/kernels/inner/BUILD": """
load("//tensorflow:tensorflow.bzl", "tf_kernel_library")

tf_kernel_library(name = "named_op", srcs = ["named.cc"], visibility = ["//tensorflow:internal"])
""",
    "tensorflow/core/kernels/inner/named.cc": """
#include "tensorflow/core/framework/op_kernel.h"
REGISTER_KERNEL_BUILDER(
    Name(Ops::kOther).Device(DEVICE_DEFAULT).TypeConstraint("T", {DT_BOOL, DT_STRING}), NamedOp);
""",
}


@pytest.fixture
def tree(tmp_path, monkeypatch):
    monkeypatch.setenv("RESOLVER_CACHE", str(tmp_path / "cache"))
    root = tmp_path / "my tree"
    for path, text in FILES.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    return root
