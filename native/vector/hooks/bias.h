// Overrides BiasAdd, for all dtypes.
#include "elementwise.h"
#include "tensorflow/core/kernels/bias_op.h"

template <typename T>
struct tensorflow::functor::Bias<Eigen::ThreadPoolDevice, T> {
  using ResolverOverride = void;

  struct Sum {
    using in_type = T;
    using out_type = T;
    using func = Eigen::internal::scalar_sum_op<T>;
    static constexpr bool has_errors = false;
  };

  // For NCHW, `input` is a matrix with one row for each channel of each image. For NHWC it is a
  // vector, in which the channels are innermost.
  template <typename Input, typename Result>
  void operator()(const Eigen::ThreadPoolDevice& device, Input input, Input bias, Result result) {
    using namespace resolver_vector;
    const Index channels = bias.dimension(0), pixels = input.size() / input.dimension(0);
    Dimension dimensions[] = {
        {input.dimension(0) / channels, {channels * pixels, channels * pixels, 0}},
        {channels, {pixels, pixels, 1}},
        {pixels, {1, 1, 0}}};
    Elementwise<Sum>::Run(device, {result.data(), input.data(), bias.data()}, dimensions, 3);
  }
};
