// Layers that slide a window over each channel by itself.
#ifndef RESOLVER_FUSED_LOOPS_WINDOWS_H_
#define RESOLVER_FUSED_LOOPS_WINDOWS_H_

#include <memory>
#include <vector>

#include "vector/gemm.h"

namespace resolver_vector {

// The filter of a depthwise convolution with one output for each channel, in the kernel's layout.
class DepthwiseFilter {
 public:
  // Whether this machine has a kernel for such a filter.
  static bool IsSupported(Index taps, Index channels);

  // `biases` may be null.
  DepthwiseFilter(const float* filter, const float* biases, Index taps, Index channels);

  void Convolve(const ThreadPool& pool, const Convolution& shape, const float* images,
                ClampRange range, float* results) const;

 private:
  const std::unique_ptr<float[]> memory_;
  const std::vector<float> zeros_;
};

// Without `pads_with_zeros`, the padding is left out of the maximum.
void MaxPool(const ThreadPool& pool, const Convolution& shape, const float* images,
             bool pads_with_zeros, float* results);

}  // namespace resolver_vector

#endif  // RESOLVER_FUSED_LOOPS_WINDOWS_H_
