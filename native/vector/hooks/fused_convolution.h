// Overrides _FusedConv2D.
#include "fusion.h"
#include "convolution_shape.h"
#include "tensorflow/core/kernels/conv_ops.h"

namespace tensorflow {

template <typename Device, typename T>
struct LaunchFusedConv2DOp;

template <>
struct LaunchFusedConv2DOp<Eigen::ThreadPoolDevice, float> {
  using ResolverOverride = void;

  void operator()(OpKernelContext* context, bool, bool, const Tensor& images, const Tensor& filter,
                  FusedComputationType fusion, const FusedComputationArgs& arguments,
                  const Conv2DParameters& parameters, const Conv2DDimensions& sizes,
                  Tensor* results) {
    using namespace resolver_vector;
    OP_REQUIRES(context,
                parameters.data_format == FORMAT_NHWC && sizes.in_depth == sizes.patch_depth,
                errors::Unimplemented("A fused convolution must be NHWC, and have no groups"));
    OP_REQUIRES(context, filter.NumElements() > 0, errors::InvalidArgument("The filter is empty"));
    const Window window = {{sizes.stride_rows, sizes.stride_cols},
                           {sizes.dilation_rows, sizes.dilation_cols},
                           parameters.padding,
                           parameters.explicit_paddings};
    Fuse(context, fusion, arguments, results, [&](const Epilogue& epilogue) {
      Convolve(CpuOf(context->eigen_cpu_device()), ShapeOf(images, filter, *results, window),
               OperandsOf(images, filter, results), epilogue);
    });
  }
};

}  // namespace tensorflow
