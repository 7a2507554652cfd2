// Products of matrices, and the convolutions that are computed as such.
#ifndef RESOLVER_VECTOR_PRODUCTS_H_
#define RESOLVER_VECTOR_PRODUCTS_H_

#include <functional>

#include "workers.h"

namespace resolver_vector {

struct Machine : Workers {
  const Loops& loops;
};

// What is done to each result, while it is in a register.
struct Ending {
  // One for each column, or null.
  const float* bias = nullptr;
  const Range* range = nullptr;
};

struct Operands {
  const float* a;
  const float* b;
  float* c;
};

// c[rows, columns] = a[rows, depth] * b[depth, columns]. Each is stored row by row.
struct Product {
  Index rows, columns, depth;
  bool a_is_transposed = false, b_is_transposed = false;
  Ending ending;
};

// `count` products of the same shape.
void Multiply(const Machine& machine, const Product& product, Index count,
              const std::function<Operands(Index)>& operands);

// How a filter moves along the rows, or the columns, of an image.
struct Axis {
  Index image, filter, results, stride, dilation, padding_before;
};

// Images are NHWC, and filters HWIO. Each group has its own share of both kinds of channels.
struct Convolution {
  Index batch;
  Axis y, x;
  Index image_channels, result_channels, groups;
};

// `a` is the images, and `b` the filter.
void Convolve(const Machine& machine, const Convolution& shape, const Operands& operands,
              const Ending& ending);

// The same, where each channel of the image is a group, and the dilations are 1.
void ConvolveDepthwise(const Machine& machine, const Convolution& shape, const Operands& operands);

}  // namespace resolver_vector

#endif  // RESOLVER_VECTOR_PRODUCTS_H_
