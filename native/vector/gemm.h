// Float matrix multiplication (GEMM), and convolutions.
#ifndef RESOLVER_VECTOR_GEMM_H_
#define RESOLVER_VECTOR_GEMM_H_

#include <functional>

#include "thread_pool.h"

namespace resolver_vector {

struct Span {
  Index first, size;
};

// The threads and the instruction set that a computation uses.
struct Cpu : ThreadPool {
  const Microkernels& microkernels;
};

// The bias and the clamp that are applied to each result while it is still in a register.
struct Epilogue {
  // One for each column, or null.
  const float* bias = nullptr;
  const ClampRange* range = nullptr;
};

struct Operands {
  const float* a;
  const float* b;
  float* c;
};

// c[rows, columns] = a[rows, depth] * b[depth, columns]. All matrices are row-major.
struct Gemm {
  Index rows, columns, depth;
  bool a_is_transposed = false, b_is_transposed = false;
  Epilogue epilogue = {};
};

// Computes `count` GEMMs of the same shape. `operands` gives the matrices of each.
void Multiply(const Cpu& cpu, const Gemm& gemm, Index count,
              const std::function<Operands(Index)>& operands);

// The geometry of a convolution along one spatial axis. The first three fields are sizes.
struct Axis {
  Index image, filter, results, stride, dilation, padding_before;

  bool IsPointwise() const { return filter == 1 && stride == 1 && results == image; }
};

// Images are NHWC, and filters are HWIO. The groups divide both the input and the output channels
// evenly.
struct Convolution {
  Index batch;
  Axis y, x;
  Index image_channels, result_channels, groups;
};

// `a` is the images, and `b` the filter.
void Convolve(const Cpu& cpu, const Convolution& shape, const Operands& operands,
              const Epilogue& epilogue);

// A convolution in which each input channel is its own group. The dilations must be 1.
void ConvolveDepthwise(const Cpu& cpu, const Convolution& shape, const Operands& operands);

}  // namespace resolver_vector

#endif  // RESOLVER_VECTOR_GEMM_H_
