// The innermost loops of a product with packed weights. Most are XNNPACK's microkernels, and ours
// follow the same conventions.
#ifndef RESOLVER_FUSED_LOOPS_GEMM_KERNEL_H_
#define RESOLVER_FUSED_LOOPS_GEMM_KERNEL_H_

#include <stdint.h>

#include "vector/microkernels.h"

namespace resolver_vector {

// The byte q stands for the number (q - zero_point) * scale.
struct Quantization {
  int32_t zero_point;
  float scale;
};

struct GemmSettings {
  // XNNPACK's kernels read this field alone.
  ClampRange range;
  // Whether the sums start from c, and not from the bias.
  bool accumulates;
  // Where the next weights are prefetched from, and by how much that advances in each depth step.
  const char* prefetch;
  Index prefetch_step;
};

// c = a * b for up to `GemmKernel::rows` rows. The depth and the strides are in bytes. The int8
// kernels read a quantization for each of `GemmKernel::rows`, and the others have no such argument.
using GemmFunction = void(size_t rows, size_t columns, size_t depth, const void* a,
                          size_t a_row_stride, const void* panels, float* c, size_t c_row_stride,
                          size_t c_panel_stride, const GemmSettings* settings,
                          const Quantization* quantizations);

enum class Operand : char { kFloat, kSignedByte, kUnsignedByte };

// The weights are packed into panels of `panel` columns. A float panel has a row of biases, and
// then the rows of weights. An int8 panel has the negated sum of each column as int32, the weights,
// and a row each of float scales and biases. There, `group` weights of each column are adjacent.
struct GemmKernel {
  // What the rows of a hold.
  Operand operand;
  Index rows, panel, group;
  GemmFunction *one_row, *many_rows;
  // Ours take any number of rows, and those for floats obey `GemmSettings::accumulates`.
  bool is_ours = false;

  Index element_size() const { return operand == Operand::kFloat ? sizeof(float) : 1; }
};

// The best kernels for the core that calls. All cores of a machine get the same layout of weights.
const GemmKernel& BestFloatGemm();
const GemmKernel& BestInt8Gemm();

}  // namespace resolver_vector

#endif  // RESOLVER_FUSED_LOOPS_GEMM_KERNEL_H_
