// Overrides Transpose, ConjugateTranspose and the transposes inside other kernels, for all dtypes.
#include "../strided_transpose.h"
#include "device.h"
#include "tensorflow/core/kernels/transpose_functor.h"

namespace resolver_vector {

template <typename T, bool Conjugates>
struct Transposer {
  using ResolverOverride = void;

  static void run(const Eigen::ThreadPoolDevice& device, const tensorflow::Tensor& input,
                  absl::Span<const int> order, tensorflow::Tensor* result) {
    const auto sizes = input.shape().dim_sizes();
    Transpose(ThreadPoolOf(device),
              TransposedDimensions({sizes.begin(), sizes.end()}, order.data()),
              static_cast<const T*>(input.data()), static_cast<T*>(result->data()),
              [](const T& element) -> decltype(auto) {
                if constexpr (Conjugates) {
                  return std::conj(element);
                } else {
                  return element;
                }
              });
  }
};

}  // namespace resolver_vector

template <typename T>
struct tensorflow::Transpose<Eigen::ThreadPoolDevice, T, false>
    : resolver_vector::Transposer<T, false> {};

template <typename T>
struct tensorflow::Transpose<Eigen::ThreadPoolDevice, T, true>
    : resolver_vector::Transposer<T, true> {};
