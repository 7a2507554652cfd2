// DepthwiseConv2dNative.
#include "device.h"
#include "tensorflow/core/kernels/depthwise_conv_op.h"

namespace tensorflow {

template <>
struct LaunchDepthwiseConvOp<Eigen::ThreadPoolDevice, float> {
  void operator()(OpKernelContext* context, const DepthwiseArgs& args, const float* images,
                  const float* filter, float* results, TensorFormat format) {
    using namespace resolver_vector;
    OP_REQUIRES(context, format == FORMAT_NHWC,
                errors::Unimplemented("On the CPU, depthwise convolutions must be NHWC"));
    const Axis y = {args.in_rows, args.filter_rows, args.out_rows, args.stride, 1, args.pad_rows};
    const Axis x = {args.in_cols, args.filter_cols, args.out_cols, args.stride, 1, args.pad_cols};
    ConvolveDepthwise(MachineOf(context->eigen_cpu_device()),
                      {args.batch, y, x, args.in_depth, args.out_depth, args.in_depth},
                      {images, filter, results});
  }
};

}  // namespace tensorflow
