// Overrides Conv2D, with or without groups.
#include "convolution_shape.h"
#include "tensorflow/core/kernels/deep_conv2d.h"

// DeepConv2D (Winograd's algorithm) is an experiment that an environment variable turns on. It
// would link Eigen's GEMM again.
static_assert(std::is_function_v<decltype(tensorflow::CanUseDeepConv2D)>);
#define CanUseDeepConv2D(...) false

namespace tensorflow {

template <typename Device, typename T>
struct LaunchGeneric;

template <typename T>
struct LaunchGrouped;

template <>
struct LaunchGeneric<Eigen::ThreadPoolDevice, float> {
  using ResolverOverride = void;

  void operator()(OpKernelContext* context, const Tensor& images, const Tensor& filter,
                  int row_stride, int column_stride, int row_dilation, int column_dilation,
                  const Padding& padding, const std::vector<int64_t>& explicit_paddings,
                  Tensor* results, TensorFormat) {
    using namespace resolver_vector;
    const Window window = {
        {row_stride, column_stride}, {row_dilation, column_dilation}, padding, explicit_paddings};
    Convolve(CpuOf(context->eigen_cpu_device()), ShapeOf(images, filter, *results, window),
             OperandsOf(images, filter, results), {});
  }
};

template <>
struct LaunchGrouped<float> : LaunchGeneric<Eigen::ThreadPoolDevice, float> {};

}  // namespace tensorflow
