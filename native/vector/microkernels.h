// The float microkernels: the innermost loops of GEMM, convolution and softmax. microkernels.cc is
// compiled once for each instruction set, and each compilation defines one `Microkernels` table.
#ifndef RESOLVER_VECTOR_MICROKERNELS_H_
#define RESOLVER_VECTOR_MICROKERNELS_H_

#include <stddef.h>

namespace resolver_vector {

using Index = ptrdiff_t;

// The height of a GEMM tile. At two or four vectors per row, its accumulators fill most of the
// registers.
constexpr int kTileRows = 6;
constexpr int kFloatsPerCacheLine = 16;

struct ClampRange {
  float lowest = -__builtin_inff();
  float highest = __builtin_inff();
};

// The part of the next block of b that is still to be prefetched. Full-height tiles prefetch one
// row after every `interval` depth steps. A higher rate would stall the multiplication.
struct Prefetch {
  const float* row;
  Index rows, columns, row_stride, interval;
};

// One call of the GEMM microkernel: c = start + a * b, for up to kTileRows rows of c. `columns` is
// a multiple of the vector width.
struct Tile {
  Index rows, columns, depth;
  const float* a[kTileRows];
  // b is laid out in panels of `Microkernels::panel` columns.
  const float* b;
  Index b_row_stride, b_panel_stride;
  // The offset in b at which the next tile reads, for prefetching.
  Index b_prefetch_offset;
  Prefetch* prefetch;
  const float* start;
  Index start_row_stride;
  float* c;
  Index c_row_stride;
  // If it is not null, the results are clamped to it.
  const ClampRange* range;
};

// One output row of a depthwise convolution. `filter_rows` counts only the rows that overlap the
// image.
struct DepthwiseRow {
  Index channels, image_columns, filter_rows, filter_columns, stride, left_padding, columns;
  const float* image;
  const float* filter;
  float* results;
};

struct Microkernels {
  Index lanes;
  Index panel;
  void (*multiply)(const Tile& tile);
  // Packs a block of a matrix into panels, and pads the last vector of each row with zeros.
  void (*pack)(const float* block, Index row_stride, Index column_stride, Index rows, Index columns,
               float* panels);
  // The product of `a` with each of `count` adjacent rows.
  void (*dot_products)(const float* a, const float* rows, Index count, Index size, float* results);
  void (*depthwise)(const DepthwiseRow& row);
  // The softmax of one row. `results` may be the same array as `logits`.
  void (*softmax)(const float* logits, Index size, bool is_log, float* results);
};

// The microkernels for the widest instruction set that this processor has.
const Microkernels& BestMicrokernels();

}  // namespace resolver_vector

#endif  // RESOLVER_VECTOR_MICROKERNELS_H_
