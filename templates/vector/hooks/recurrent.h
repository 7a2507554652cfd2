// The products inside the LSTM and GRU block ops.
#include "device.h"

namespace tensorflow::functor {

template <typename Device, typename T, bool UsesCuBlas>
struct TensorBlasGemm;

template <>
struct TensorBlasGemm<Eigen::ThreadPoolDevice, float, false> {
  // c = alpha * a * b + beta * c
  static void compute(OpKernelContext* context, const Eigen::ThreadPoolDevice& device,
                      bool transpose_a, bool transpose_b, float alpha, TTypes<float>::ConstMatrix a,
                      TTypes<float>::ConstMatrix b, float beta, TTypes<float>::Matrix c) {
    using namespace resolver_vector;
    const Index depth = a.dimension(transpose_a ? 0 : 1);
    const bool is_plain = alpha == 1 && beta == 0 && depth > 0;
    std::vector<float> product(is_plain ? 0 : c.size());
    if (c.size() > 0 && depth > 0) {
      const Operands operands = {a.data(), b.data(), is_plain ? c.data() : product.data()};
      Multiply(MachineOf(device), {c.dimension(0), c.dimension(1), depth, transpose_a, transpose_b},
               1, [&](Index) { return operands; });
    }
    for (size_t i = 0; i < product.size(); ++i) {
      c.data()[i] = alpha * product[i] + (beta == 0 ? 0 : beta * c.data()[i]);
    }
  }
};

}  // namespace tensorflow::functor
