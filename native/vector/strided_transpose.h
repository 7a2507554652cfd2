// Transposes a tensor of any rank.
#ifndef RESOLVER_VECTOR_STRIDED_TRANSPOSE_H_
#define RESOLVER_VECTOR_STRIDED_TRANSPOSE_H_

#include <algorithm>
#include <type_traits>
#include <vector>

#include "strided_loop.h"

namespace resolver_vector {

// Dimension `i` of the result is dimension `order[i]` of the input, which has these `sizes`.
inline std::vector<Dimension> TransposedDimensions(const std::vector<Index>& sizes,
                                                   const int* order) {
  const int rank = sizes.size();
  std::vector<Index> steps(rank, 1);
  for (int i = rank - 1; i > 0; --i) steps[i - 1] = steps[i] * sizes[i];
  std::vector<Dimension> dimensions;
  for (Index i = rank, step = 1; i--; step *= sizes[order[i]]) {
    if (sizes[order[i]] != 1) {
      dimensions.insert(dimensions.begin(), {sizes[order[i]], {step, steps[order[i]], 0}});
    }
  }
  // A block's columns are contiguous in the result. Its rows should be the dimension that is
  // contiguous in the input, so that dimension is moved to the second innermost position.
  for (size_t i = 0; i + 2 < dimensions.size(); ++i) {
    if (dimensions[i].step.a == 1) std::swap(dimensions[i], dimensions[i + 1]);
  }
  return dimensions;
}

// Transposes four rows of four elements of four bytes, in vector registers.
template <typename T>
void TransposeSquare(const T* from, Index from_stride, T* to, Index to_stride) {
  typedef unsigned Four __attribute__((vector_size(16), aligned(1), may_alias));
  const auto load = [=](int i) -> Four {
    return *reinterpret_cast<const Four*>(from + i * from_stride);
  };
  const Four a = load(0), b = load(1), c = load(2), d = load(3);
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) {
    *reinterpret_cast<Four*>(to + i * to_stride) = Four{a[i], b[i], c[i], d[i]};
  }
}

// Applies `transform` to each element. If it returns a reference, it must be the identity, and
// contiguous elements are copied without calling it.
template <typename T, typename Transform>
void Transpose(const ThreadPool& pool, std::vector<Dimension> dimensions, const T* input, T* result,
               Transform transform) {
  ForEachBlock(
      pool, dimensions.data(), dimensions.size(), 2 * kElementCost, [=](const Block& given) {
        const Block block = given;
        // Strided columns are read 16 at a time, so that their cache lines stay in the cache.
        const Index step = block.columns.step.a, width = step == 1 ? block.columns.size : 16;
        for (Index first = 0; first < block.columns.size; first += width) {
          const Index count = std::min(width, block.columns.size - first);
          const T* from = input + block.start.a + first * step;
          T* to = result + block.start.result + first;
          constexpr bool kCopies = std::is_reference_v<decltype(transform(*from))>;
          Index row = 0;
          if constexpr (kCopies && sizeof(T) == 4) {
            for (; block.rows.step.a == 1 && count % 4 == 0 && row + 4 <= block.rows.size;
                 row += 4) {
              for (Index i = 0; i < count; i += 4) {
                TransposeSquare(from + i * step, step, to + i, block.rows.step.result);
              }
              from += 4, to += 4 * block.rows.step.result;
            }
          }
          for (; row < block.rows.size; ++row) {
            if (step == 1 && kCopies) {
              std::copy_n(from, count, to);
            } else {
              for (Index i = 0; i < count; ++i) to[i] = transform(from[i * step]);
            }
            from += block.rows.step.a, to += block.rows.step.result;
          }
        }
      });
}

}  // namespace resolver_vector

#endif  // RESOLVER_VECTOR_STRIDED_TRANSPOSE_H_
