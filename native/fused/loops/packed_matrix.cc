#include "packed_matrix.h"

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace resolver_vector {
namespace {

constexpr Index kAlignment = 64;
// XNNPACK's kernels may load a few rows past the last panel.
constexpr Index kSpareBytes = 256;
// For a larger copy, malloc would get new pages each time.
constexpr Index kLargestCopy = 32 << 20;
// A task reads this many adjacent bytes of each row, which is enough for the hardware's prefetcher.
constexpr Index kTaskWidth = 1024;

Index PanelSize(const GemmKernel& kernel, Index depth) {
  const Index row = kernel.panel * sizeof(float);
  if (kernel.operand == Operand::kFloat) return (1 + depth) * row;
  return 3 * row + RoundUp(depth, kernel.group) * kernel.panel;
}

// Interleaves `Group` rows of bytes. With a constant `Group`, the compiler uses vector shuffles.
template <int Group>
void Interleave(const char* __restrict rows, Index row_stride, Index columns, char* __restrict to) {
  for (Index column = 0; column < columns; ++column) {
    for (int k = 0; k < Group; ++k) to[column * Group + k] = rows[k * row_stride + column];
  }
}

void SubtractColumnSums(const PlainMatrix& plain, Index first, Index count, int32_t* sums) {
  for (Index k = 0; k < plain.depth; ++k) {
    const int8_t* __restrict row =
        static_cast<const int8_t*>(plain.data) + k * plain.row_stride + first * plain.column_stride;
    if (plain.column_stride == 1) {
      for (Index column = 0; column < count; ++column) sums[column] -= row[column];
    } else {
      for (Index column = 0; column < count; ++column) {
        sums[column] -= row[column * plain.column_stride];
      }
    }
  }
}

}  // namespace

PackedMatrix::PackedMatrix(const ThreadPool& pool, KernelChoice choose, PlainMatrix plain,
                           const float* biases, const float* scales, bool takes_memory)
    : kernel(choose),
      depth(plain.depth),
      columns(plain.columns),
      panel_size(PanelSize(choose(), plain.depth)) {
  const GemmKernel& layout = kernel();
  const Index count = CeilDiv(columns, layout.panel), row = layout.panel * sizeof(float);
  const Index size = depth * columns * layout.element_size();
  const int threads = pool.ThreadsFor(kElementCost * depth * columns);
  std::unique_ptr<char[]> copy;
  if (takes_memory && 2 * panel_size + kSpareBytes <= size && size <= kLargestCopy) {
    char* const first = static_cast<char*>(plain.data);
    taken_ = first + -reinterpret_cast<uintptr_t>(first) % kAlignment;
    first_own_ = (size - kAlignment - kSpareBytes) / panel_size;
    copy.reset(new char[size]);
    plain.data = copy.get();
    pool.ParallelFor(threads, threads, [&](Index part) {
      const Index start = size / threads * part;
      std::memcpy(&copy[start], first + start, part + 1 < threads ? size / threads : size - start);
    });
  }
  void* own = nullptr;
  if (posix_memalign(&own, kAlignment, (count - first_own_) * panel_size + kSpareBytes))
    std::abort();
  own_.reset(static_cast<char*>(own));

  const Index share =
      std::min(CeilDiv(kTaskWidth, layout.panel * layout.element_size()), CeilDiv(count, threads));
  pool.ParallelFor(threads, CeilDiv(count, share), [&](Index task) {
    const Index first_panel = task * share, end_panel = std::min(count, first_panel + share);
    const bool is_float = layout.operand == Operand::kFloat;
    for (Index number = first_panel; number < end_panel; ++number) {
      char *const start = panel(number), *const end = start + panel_size;
      const Index first = number * layout.panel, width = std::min(layout.panel, columns - first);
      const bool has_gaps = width < layout.panel || depth % layout.group;
      std::memset(start, 0, has_gaps ? panel_size : row);
      std::memset(end - row, 0, row);
      if (biases) std::memcpy(is_float ? start : end - row, biases + first, width * sizeof(float));
      if (!is_float) std::memcpy(end - 2 * row, scales + first, width * sizeof(float));
    }
    CopyWeights(plain, first_panel, end_panel, true);
    for (Index number = first_panel; !is_float && number < end_panel; ++number) {
      const Index first = number * layout.panel;
      SubtractColumnSums(plain, first, std::min(layout.panel, columns - first),
                         reinterpret_cast<int32_t*>(panel(number)));
    }
  });
}

void PackedMatrix::Unpack(const PlainMatrix& plain) const {
  CopyWeights(plain, 0, CeilDiv(columns, kernel().panel), false);
}

void PackedMatrix::CopyWeights(const PlainMatrix& plain, Index first_panel, Index end_panel,
                               bool packs) const {
  const GemmKernel layout = kernel();
  const Index size = layout.element_size(), group = layout.group;
  const Index row_stride = plain.row_stride * size, column_stride = plain.column_stride * size;
  const auto copy = [packs](char* unpacked, char* packed, Index bytes) {
    std::memcpy(packs ? packed : unpacked, packs ? unpacked : packed, bytes);
  };
  for (Index k = 0; k < depth; k += group) {
    const Index rows = std::min(group, depth - k);
    for (Index number = first_panel; number < end_panel; ++number) {
      const Index first = number * layout.panel, width = std::min(layout.panel, columns - first);
      char* const from = static_cast<char*>(plain.data) + k * row_stride + first * column_stride;
      char* const to = panel(number) + (sizeof(float) + k * size) * layout.panel;
      if (plain.column_stride != 1 && size == sizeof(float)) {
        for (Index i = 0; i < width; ++i) copy(from + i * column_stride, to + i * 4, 4);
      } else if (plain.column_stride == 1 && group == 1) {
        copy(from, to, width * size);
      } else if (plain.column_stride == 1 && packs && (rows == 8 || (rows == 4 && group == 4))) {
        (rows == 4 ? Interleave<4> : Interleave<8>)(from, row_stride, width, to);
      } else {
        for (Index i = 0; i < width; ++i) {
          for (Index j = 0; j < rows; ++j) {
            copy(from + i * column_stride + j * row_stride, to + i * group + j, 1);
          }
        }
      }
    }
  }
}

}  // namespace resolver_vector
