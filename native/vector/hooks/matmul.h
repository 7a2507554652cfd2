// Overrides MatMul, BatchMatMul and Einsum.
#include "device.h"
#include "tensorflow/core/util/matmul_bcast.h"

namespace tensorflow {

template <typename Device, typename Scalar>
struct LaunchBatchMatMul;

template <>
struct LaunchBatchMatMul<Eigen::ThreadPoolDevice, float> {
  using ResolverOverride = void;

  // All three tensors are batches of matrices.
  static void Launch(OpKernelContext* context, const Tensor& a, const Tensor& b, bool adjoint_a,
                     bool adjoint_b, bool transpose_a, bool transpose_b, const MatMulBCast& batches,
                     Tensor* c) {
    using namespace resolver_vector;
    transpose_a |= adjoint_a, transpose_b |= adjoint_b;
    Index count = SizeOf(*c, 0), rows = SizeOf(*c, 1);
    const Index columns = SizeOf(*c, 2), depth = SizeOf(a, transpose_a ? 1 : 2);
    // A batch of matrices that are all multiplied by the same b is treated as one tall matrix.
    if (SizeOf(b, 0) == 1 && !transpose_a) rows *= count, count = 1;
    const bool broadcasts = count > 1 && batches.IsBroadcastingRequired();
    const Operands all = OperandsOf(a, b, c);
    Multiply(CpuOf(context->eigen_cpu_device()), {rows, columns, depth, transpose_a, transpose_b},
             count, [&](Index i) {
               return Operands{
                   all.a + (broadcasts ? batches.x_batch_indices()[i] : i) * rows * depth,
                   all.b + (broadcasts ? batches.y_batch_indices()[i] : i) * depth * columns,
                   all.c + i * rows * columns};
             });
  }
};

}  // namespace tensorflow
