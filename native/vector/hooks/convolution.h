// Conv2D, with or without groups.
#include "geometry.h"
#include "tensorflow/core/kernels/deep_conv2d.h"

// Winograd's method is an experiment that an environment variable turns on. It would bring in all
// of Eigen's products again.
#define CanUseDeepConv2D(...) false

namespace tensorflow {

template <typename Device, typename T>
struct LaunchGeneric;

template <typename T>
struct LaunchGrouped;

template <>
struct LaunchGeneric<Eigen::ThreadPoolDevice, float> {
  void operator()(OpKernelContext* context, const Tensor& images, const Tensor& filter,
                  int row_stride, int column_stride, int row_dilation, int column_dilation,
                  const Padding& padding, const std::vector<int64_t>& explicit_paddings,
                  Tensor* results, TensorFormat) {
    using namespace resolver_vector;
    const Window window = {
        {row_stride, column_stride}, {row_dilation, column_dilation}, padding, explicit_paddings};
    Convolve(MachineOf(context->eigen_cpu_device()), ShapeOf(images, filter, *results, window),
             OperandsOf(images, filter, results), {});
  }
};

template <>
struct LaunchGrouped<float> : LaunchGeneric<Eigen::ThreadPoolDevice, float> {};

}  // namespace tensorflow
