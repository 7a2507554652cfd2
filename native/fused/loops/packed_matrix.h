// A matrix of weights, in the layout that a GemmKernel reads.
#ifndef RESOLVER_FUSED_LOOPS_PACKED_MATRIX_H_
#define RESOLVER_FUSED_LOOPS_PACKED_MATRIX_H_

#include <atomic>
#include <cstdlib>
#include <memory>

#include "gemm_kernel.h"
#include "vector/thread_pool.h"

namespace resolver_vector {

// Floats or signed bytes, whichever the kernel multiplies by. The strides are in elements.
struct PlainMatrix {
  void* data;
  Index depth, columns, row_stride, column_stride;
};

class PackedMatrix {
 public:
  using KernelChoice = const GemmKernel& (*)();

  // `biases` may be null. Only bytes have `scales`. Each has one number for each column.
  PackedMatrix(const ThreadPool& pool, KernelChoice choose, const PlainMatrix& plain,
               const float* biases, const float* scales);

  // Writes the weights back, bit for bit.
  void Unpack(const PlainMatrix& plain) const;

  char* panel(Index number) const { return panels_.get() + number * panel_size; }

  const KernelChoice kernel;
  const Index depth, columns;
  // In bytes.
  const Index panel_size;
  // How often it has been multiplied by.
  mutable std::atomic<unsigned> uses{0};

 private:
  void CopyWeights(const PlainMatrix& plain, Index first_panel, Index end_panel, bool packs) const;

  std::unique_ptr<char, void (*)(void*)> panels_{nullptr, std::free};
};

}  // namespace resolver_vector

#endif  // RESOLVER_FUSED_LOOPS_PACKED_MATRIX_H_
