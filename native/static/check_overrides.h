// Fails the build if a header that overrides a part of TensorFlow did not take effect. Without this
// check, the library would silently be larger or slower, or give other results.
//
// Every file of TensorFlow is followed by this header, which emits no code. On purpose it does not
// use the builder's table of overrides. It tells what was compiled from TensorFlow's include
// guards, and from the macro RESOLVER_COMPILED_<path> that is defined for each source file.
#ifndef RESOLVER_CHECK_OVERRIDES_H_
#define RESOLVER_CHECK_OVERRIDES_H_

#include "check_selection.h"

namespace resolver_checks {

template <typename T, typename = void>
constexpr bool kIsOverride = false;

template <typename T>
constexpr bool kIsOverride<T, typename T::ResolverOverride> = true;

}  // namespace resolver_checks

// Requires that the compiler chooses the specialization of `hook` for this type.
#define RESOLVER_CHECK_HOOK(hook, ...) \
  static_assert(::resolver_checks::kIsOverride<__VA_ARGS__>, hook " did not take effect")

// Some hooks declare the template that they specialize, so they would compile even if TensorFlow
// renamed it. This requires that TensorFlow defines it, for arguments that the hook leaves alone.
#define RESOLVER_CHECK_ORIGINAL(...) static_assert(sizeof(__VA_ARGS__) > 0)

namespace tensorflow {

#ifdef TENSORFLOW_CORE_KERNELS_MATMUL_OP_IMPL_H_
RESOLVER_CHECK_HOOK("matmul.h", LaunchBatchMatMul<CPUDevice, float>);
RESOLVER_CHECK_ORIGINAL(LaunchBatchMatMul<CPUDevice, double>);
#endif

#ifdef RESOLVER_COMPILED_tensorflow_core_kernels_matmul_op_fused_cc
RESOLVER_CHECK_HOOK("fused_matmul.h", FusedMatMulOp<CPUDevice, float>);
RESOLVER_CHECK_ORIGINAL(FusedMatMulOp<CPUDevice, double>);
#endif

#ifdef TENSORFLOW_CORE_KERNELS_CONV_OPS_IMPL_H_
RESOLVER_CHECK_HOOK("convolution.h", LaunchGeneric<CPUDevice, float>);
RESOLVER_CHECK_HOOK("convolution.h", LaunchGrouped<float>);
RESOLVER_CHECK_ORIGINAL(LaunchGeneric<CPUDevice, double>);
RESOLVER_CHECK_ORIGINAL(LaunchGrouped<double>);
RESOLVER_CHECK_MACRO("convolution.h", CanUseDeepConv2D(), "false");
#endif

#ifdef TENSORFLOW_CORE_KERNELS_CONV_OPS_FUSED_IMPL_H_
RESOLVER_CHECK_HOOK("fused_convolution.h", LaunchFusedConv2DOp<CPUDevice, float>);
RESOLVER_CHECK_ORIGINAL(LaunchFusedConv2DOp<CPUDevice, double>);
#endif

#ifdef RESOLVER_COMPILED_tensorflow_core_kernels_depthwise_conv_op_cc
RESOLVER_CHECK_HOOK("depthwise.h", LaunchDepthwiseConvOp<CPUDevice, float>);
#endif

#ifdef TENSORFLOW_CORE_KERNELS_RNN_BLAS_GEMM_H_
RESOLVER_CHECK_HOOK("rnn_gemm.h", functor::TensorBlasGemm<Eigen::ThreadPoolDevice, float, false>);
RESOLVER_CHECK_HOOK("rnn_gemm.h",
                    functor::TensorBlasGemm<Eigen::ThreadPoolDevice, Eigen::half, false>);
RESOLVER_CHECK_ORIGINAL(functor::TensorBlasGemm<Eigen::ThreadPoolDevice, double, false>);
#endif

#ifdef RESOLVER_COMPILED_tensorflow_core_kernels_rnn_lstm_ops_cc
RESOLVER_CHECK_HOOK("lstm.h", BlockLSTMOp<CPUDevice, float, false, ICFO>);
RESOLVER_CHECK_HOOK("lstm.h", BlockLSTMOp<CPUDevice, float, false, IFCO>);
RESOLVER_CHECK_ORIGINAL(BlockLSTMOp<CPUDevice, Eigen::half, false, ICFO>);
#endif

#ifdef TENSORFLOW_CORE_KERNELS_CWISE_OPS_COMMON_H_
// One case for each of TensorFlow's specializations, and the lowest and the highest rank.
RESOLVER_CHECK_HOOK("binary.h", functor::BinaryFunctor<CPUDevice, functor::add<float>, 1>);
RESOLVER_CHECK_HOOK("binary.h", functor::BinaryFunctor<CPUDevice, functor::add<float>, 2>);
RESOLVER_CHECK_HOOK("binary.h", functor::BinaryFunctor<CPUDevice, functor::safe_div<int>, 3>);
RESOLVER_CHECK_HOOK("binary.h", functor::BinaryFunctor<CPUDevice, functor::logical_and, 4>);
RESOLVER_CHECK_HOOK("binary.h", functor::BinaryFunctor<CPUDevice, functor::logical_or, 5>);
#endif

#ifdef TENSORFLOW_CORE_KERNELS_SOFTMAX_OP_FUNCTOR_H_
RESOLVER_CHECK_HOOK("softmax.h", functor::SoftmaxEigenImpl<Eigen::ThreadPoolDevice, float>);
#endif

#ifdef RESOLVER_COMPILED_tensorflow_core_kernels_bias_op_cc
RESOLVER_CHECK_HOOK("bias.h", functor::Bias<CPUDevice, float>);
#endif

#ifdef RESOLVER_COMPILED_tensorflow_core_kernels_transpose_functor_cpu_cc
RESOLVER_CHECK_HOOK("transpose.h", Transpose<CPUDevice, uint32, false>);
RESOLVER_CHECK_HOOK("transpose.h", Transpose<CPUDevice, complex64, true>);
#endif

}  // namespace tensorflow

#if defined(RESOLVER_COMPILED_tensorflow_core_kernels_lrn_op_cc) && defined(IS_MOBILE_PLATFORM)
#error "desktop.h did not take effect"
#endif

#if defined(RESOLVER_COMPILED_tensorflow_tsl_platform_denormal_cc) && \
    (defined(IS_MOBILE_PLATFORM) || (defined(__x86_64__) && !defined(X86_DENORM_USE_INTRINSICS)))
#error "desktop.h did not take effect"
#endif

#if defined(RESOLVER_COMPILED_tensorflow_core_util_tensor_slice_reader_cache_cc) && \
    defined(__GXX_RTTI)
#error "no_function_rtti.h did not take effect"
#endif

#ifdef RESOLVER_COMPILED_tensorflow_core_framework_op_cc
RESOLVER_CHECK_MACRO("verbose_logging.h", VLOG_IS_ON(3), "VmoduleActivated");
#endif

#ifdef RESOLVER_COMPILED_tensorflow_tsl_lib_io_format_cc
RESOLVER_CHECK_MACRO("snappy_decoder.h", Snappy_GetUncompressedLength, "DecodedSnappyLength");
RESOLVER_CHECK_MACRO("snappy_decoder.h", Snappy_Uncompress, "DecodeSnappy");
#endif

#endif  // RESOLVER_CHECK_OVERRIDES_H_
