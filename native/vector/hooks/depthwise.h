// Overrides DepthwiseConv2dNative.
#include <cmath>

#include "device.h"
#include "tensorflow/core/kernels/depthwise_conv_op.h"

namespace resolver_vector {

// The microkernel skips the padding. TensorFlow multiplies the padding's zeros by the weights,
// which gives NaN wherever an infinite or NaN weight lies over the padding. This writes the same
// NaNs.
inline void PropagateNanFromPadding(const Convolution& shape, const float* filter, float* results) {
  const Axis &y = shape.y, &x = shape.x;
  const Index channels = shape.result_channels, weights = y.filter * x.filter * channels;
  if (std::isfinite(Eigen::Map<const Eigen::ArrayXf>(filter, weights).sum())) return;
  const auto is_padding = [](const Axis& axis, Index result, Index tap) {
    const Index place = result * axis.stride - axis.padding_before + tap;
    return place < 0 || place >= axis.image;
  };
  for (Index weight = 0; weight < weights; ++weight) {
    if (std::isfinite(filter[weight])) continue;
    const Index tap = weight / channels;
    for (Index pixel = 0; pixel < shape.batch * y.results * x.results; ++pixel) {
      if (is_padding(y, pixel / x.results % y.results, tap / x.filter) ||
          is_padding(x, pixel % x.results, tap % x.filter)) {
        results[pixel * channels + weight % channels] = NAN;
      }
    }
  }
}

}  // namespace resolver_vector

namespace tensorflow {

template <>
struct LaunchDepthwiseConvOp<Eigen::ThreadPoolDevice, float> {
  using ResolverOverride = void;

  void operator()(OpKernelContext* context, const DepthwiseArgs& args, const float* images,
                  const float* filter, float* results, TensorFormat format) {
    using namespace resolver_vector;
    OP_REQUIRES(context, format == FORMAT_NHWC,
                errors::Unimplemented("On the CPU, depthwise convolutions must be NHWC"));
    const Axis y = {args.in_rows, args.filter_rows, args.out_rows, args.stride, 1, args.pad_rows};
    const Axis x = {args.in_cols, args.filter_cols, args.out_cols, args.stride, 1, args.pad_cols};
    const Convolution shape = {args.batch, y, x, args.in_depth, args.out_depth, args.in_depth};
    ConvolveDepthwise(CpuOf(context->eigen_cpu_device()), shape, {images, filter, results});
    PropagateNanFromPadding(shape, filter, results);
  }
};

}  // namespace tensorflow
