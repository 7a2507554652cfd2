// Dense layers and convolutions whose weights are packed. Where those are int8, the inputs are
// quantized first: each row of a dense layer, and each image of a convolution, by its own range.
#ifndef RESOLVER_FUSED_LOOPS_PACKED_PRODUCT_H_
#define RESOLVER_FUSED_LOOPS_PACKED_PRODUCT_H_

#include "packed_matrix.h"
#include "vector/gemm.h"

namespace resolver_vector {

// c[rows, weights.columns] = clamp(a[rows, weights.depth] * weights + biases)
void MultiplyPacked(const ThreadPool& pool, const float* a, Index rows, const PackedMatrix& weights,
                    ClampRange range, float* c);

// The convolution has one group. The rows of `weights` are the filter's taps, by input channels.
void ConvolvePacked(const ThreadPool& pool, const Convolution& shape, const float* images,
                    const PackedMatrix& weights, ClampRange range, float* results);

}  // namespace resolver_vector

#endif  // RESOLVER_FUSED_LOOPS_PACKED_PRODUCT_H_
