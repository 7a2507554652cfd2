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
  //
  // With `takes_memory`, most panels overwrite the plain matrix, whose memory must outlive this
  // object. Copying the weights aside first is faster than having the system supply new pages.
  PackedMatrix(const ThreadPool& pool, KernelChoice choose, PlainMatrix plain, const float* biases,
               const float* scales, bool takes_memory);

  // Writes the weights back, bit for bit.
  void Unpack(const PlainMatrix& plain) const;

  char* panel(Index number) const {
    return number < first_own_ ? taken_ + number * panel_size
                               : own_.get() + (number - first_own_) * panel_size;
  }

  // Those of one panel of int8 weights.
  const float* biases(Index number) const {
    return reinterpret_cast<const float*>(panel(number) + panel_size) - kernel().panel;
  }

  bool has_taken_memory() const { return taken_; }

  // Where the run of adjacent panels ends that this one is in, at `limit` or before.
  Index EndOfRun(Index number, Index limit) const {
    return number < first_own_ && first_own_ < limit ? first_own_ : limit;
  }

  const KernelChoice kernel;
  const Index depth, columns;
  // In bytes.
  const Index panel_size;
  // Whether an int8 product is followed by one of its input's rounding errors.
  bool refines = false;
  // How often it has been multiplied by.
  mutable std::atomic<unsigned> uses{0};

 private:
  void CopyWeights(const PlainMatrix& plain, Index first_panel, Index end_panel, bool packs) const;

  // The panels before `first_own_` are in the plain matrix's memory.
  char* taken_ = nullptr;
  Index first_own_ = 0;
  std::unique_ptr<char, void (*)(void*)> own_{nullptr, std::free};
};

}  // namespace resolver_vector

#endif  // RESOLVER_FUSED_LOOPS_PACKED_MATRIX_H_
