// Layers that slide a window over each channel by itself.
#ifndef RESOLVER_FUSED_LOOPS_WINDOWS_H_
#define RESOLVER_FUSED_LOOPS_WINDOWS_H_

#include "vector/gemm.h"

namespace resolver_vector {

// Whether this machine has a kernel for a depthwise filter of this size, with one output for each
// channel.
bool CanConvolveChannels(Index taps, Index channels);

// `biases` may be null.
void ConvolveChannels(const ThreadPool& pool, const Convolution& shape, const Operands& operands,
                      const float* biases, ClampRange range);

// Without `pads_with_zeros`, the padding is left out of the maximum.
void MaxPool(const ThreadPool& pool, const Convolution& shape, const float* images,
             bool pads_with_zeros, float* results);

}  // namespace resolver_vector

#endif  // RESOLVER_FUSED_LOOPS_WINDOWS_H_
