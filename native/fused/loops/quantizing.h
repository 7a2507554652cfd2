// Dynamic quantization: floats become bytes as they come, each array by its own range.
#ifndef RESOLVER_FUSED_LOOPS_QUANTIZING_H_
#define RESOLVER_FUSED_LOOPS_QUANTIZING_H_

#include <memory>
#include <vector>

#include "gemm_kernel.h"
#include "vector/thread_pool.h"

namespace resolver_vector {

class QuantizedArrays {
 public:
  // `values` has `count` arrays of `size`. One that is not all finite gets a scale that is not.
  QuantizedArrays(const ThreadPool& pool, const float* values, Index count, Index size,
                  Operand operand);

  // The kernels may read a little past the end, and that is allowed for.
  const char* data() const { return bytes_.get(); }
  const std::vector<Quantization>& quantizations() const { return quantizations_; }

  // What rounding has taken from each of the values that were given.
  std::vector<float> Errors(const float* values, Index size, Operand operand) const;

 private:
  std::unique_ptr<char[]> bytes_;
  std::vector<Quantization> quantizations_;
};

}  // namespace resolver_vector

#endif  // RESOLVER_FUSED_LOOPS_QUANTIZING_H_
