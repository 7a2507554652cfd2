// The steps that _FusedMatMul and _FusedConv2D apply after the GEMM: bias, batch normalization and
// activation.
#ifndef RESOLVER_VECTOR_HOOKS_FUSION_H_
#define RESOLVER_VECTOR_HOOKS_FUSION_H_

#include <cmath>

#include "device.h"
#include "tensorflow/core/kernels/fused_eigen_output_kernels.h"

namespace resolver_vector {

// Calls `multiply` to fill `results`, and applies the fused steps. The bias, Relu and Relu6 run in
// the GEMM's epilogue. The rarer steps take another pass over the results.
inline void Fuse(tensorflow::OpKernelContext* context, tensorflow::FusedComputationType fusion,
                 const tensorflow::FusedComputationArgs& arguments, tensorflow::Tensor* results,
                 const std::function<void(const Epilogue&)>& multiply) {
  using Type = tensorflow::FusedComputationType;
  const auto is = [fusion](Type with_bias, Type with_norm) {
    return fusion == with_bias || fusion == with_norm;
  };
  const bool normalizes = tensorflow::FusedBatchNormArgs<float>::IsSupported(fusion);
  const bool is_relu6 = is(Type::kBiasAddWithRelu6, Type::kFusedBatchNormWithRelu6);
  const bool clamps = is_relu6 || is(Type::kBiasAddWithRelu, Type::kFusedBatchNormWithRelu);
  const bool is_elu = is(Type::kBiasAddWithElu, Type::kFusedBatchNormWithElu);
  const bool is_leaky = is(Type::kBiasAddWithLeakyRelu, Type::kFusedBatchNormWithLeakyRelu);
  OP_REQUIRES(context, clamps || is_elu || is_leaky || is(Type::kBiasAdd, Type::kFusedBatchNorm),
              tensorflow::errors::Internal("This fusion has no kernel for the CPU"));

  const Index channels = SizeOf(*results, results->dims() - 1);
  const float* vectors[4];
  for (int i = 0; i < (normalizes ? 4 : 1); ++i) {
    const tensorflow::Tensor& vector = context->input(2 + i);
    OP_REQUIRES(context, vector.dims() == 1 && SizeOf(vector, 0) == channels,
                tensorflow::errors::InvalidArgument("Input ", 2 + i, " must have the shape [",
                                                    channels, "]: ", vector.shape().DebugString()));
    vectors[i] = static_cast<const float*>(vector.data());
  }
  ClampRange range;
  if (clamps) range.lowest = 0;
  if (is_relu6) range.highest = 6;
  multiply(normalizes ? Epilogue() : Epilogue{vectors[0], clamps ? &range : nullptr});

  float* const first = static_cast<float*>(results->data());
  float* const last = first + results->NumElements();
  if (normalizes) {
    const auto [scales, offsets, means, variances] = vectors;
    std::vector<float> factors(scales, scales + channels);
    for (Index c = 0; c < channels; ++c) factors[c] /= std::sqrt(variances[c] + arguments.epsilon);
    for (float* pixel = first; pixel < last; pixel += channels) {
      for (Index c = 0; c < channels; ++c) {
        const float value = (pixel[c] - means[c]) * factors[c] + offsets[c];
        pixel[c] = std::min(std::max(value, range.lowest), range.highest);
      }
    }
  }
  for (float* value = first; is_elu && value < last; ++value) {
    if (*value < 0) *value = std::exp(*value) - 1;
  }
  const float factors[] = {1, arguments.leakyrelu_alpha};
  for (float* value = first; is_leaky && value < last; ++value) *value *= factors[*value < 0];
}

}  // namespace resolver_vector

#endif  // RESOLVER_VECTOR_HOOKS_FUSION_H_
