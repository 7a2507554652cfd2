// Overrides the GEMM inside the LSTM and GRU block ops.
#include "device.h"

namespace tensorflow::functor {

template <typename Device, typename T, bool UsesCuBlas>
struct TensorBlasGemm;

template <>
struct TensorBlasGemm<Eigen::ThreadPoolDevice, float, false> {
  using ResolverOverride = void;

  // c = alpha * a * b + beta * c
  static void compute(OpKernelContext*, const Eigen::ThreadPoolDevice& device, bool transpose_a,
                      bool transpose_b, float alpha, TTypes<float>::ConstMatrix a,
                      TTypes<float>::ConstMatrix b, float beta, TTypes<float>::Matrix c) {
    using namespace resolver_vector;
    const Index depth = a.dimension(transpose_a ? 0 : 1);
    const bool is_plain = alpha == 1 && beta == 0;
    std::vector<float> product(is_plain ? 0 : c.size());
    const Operands operands = {a.data(), b.data(), is_plain ? c.data() : product.data()};
    Multiply(CpuOf(device), {c.dimension(0), c.dimension(1), depth, transpose_a, transpose_b}, 1,
             [&](Index) { return operands; });
    for (size_t i = 0; i < product.size(); ++i) {
      c.data()[i] = alpha * product[i] + (beta == 0 ? 0 : beta * c.data()[i]);
    }
  }
};

// TensorFlow instantiates these kernels for half whatever the models use. Converting to float keeps
// Eigen's GEMM out of the library.
template <>
struct TensorBlasGemm<Eigen::ThreadPoolDevice, Eigen::half, false> {
  using ResolverOverride = void;

  using Halves = TTypes<Eigen::half>;

  static void compute(OpKernelContext* context, const Eigen::ThreadPoolDevice& device,
                      bool transpose_a, bool transpose_b, float alpha, Halves::ConstMatrix a,
                      Halves::ConstMatrix b, float beta, Halves::Matrix c) {
    const std::vector<float> wide_a(a.data(), a.data() + a.size());
    const std::vector<float> wide_b(b.data(), b.data() + b.size());
    std::vector<float> wide_c(c.data(), c.data() + c.size());
    TensorBlasGemm<Eigen::ThreadPoolDevice, float, false>::compute(
        context, device, transpose_a, transpose_b, alpha, {wide_a.data(), a.dimensions()},
        {wide_b.data(), b.dimensions()}, beta, {wide_c.data(), c.dimensions()});
    for (size_t i = 0; i < wide_c.size(); ++i) c.data()[i] = Eigen::half(wide_c[i]);
  }
};

}  // namespace tensorflow::functor
