// The innermost loops of products, convolutions and softmax of floats. loops.cc is compiled once for
// each instruction set, and each compilation gives one `Loops`.
#ifndef RESOLVER_VECTOR_LOOPS_H_
#define RESOLVER_VECTOR_LOOPS_H_

#include <stddef.h>

namespace resolver_vector {

using Index = ptrdiff_t;

// With four vectors to a row, or two, the sums of this many rows fill most of the registers.
constexpr int kTileRows = 6;
constexpr int kFloatsPerCacheLine = 16;

struct Range {
  float lowest = -__builtin_inff();
  float highest = __builtin_inff();
};

// What is left of the block that will be packed next. Whole tiles fetch it from memory while they
// multiply, one row after each `interval` steps: any faster, and they would have to wait for it.
struct Coming {
  const float* row;
  Index rows, columns, row_step, interval;
};

// c = start + a * b, for a few rows of c. `columns` is a whole number of vectors.
struct Tile {
  Index rows, columns, depth;
  const float* a[kTileRows];
  // b lies in panels of `Loops::panel` columns.
  const float* b;
  Index b_row_step, b_panel_step;
  // How far on in b the next tile reads.
  Index b_ahead;
  Coming* coming;
  const float* start;
  Index start_row_step;
  float* c;
  Index c_row_step;
  // If it is not null, the results are clamped to it.
  const Range* range;
};

// One row of a depthwise convolution's results, given the rows of the filter that meet the image.
struct DepthwiseRow {
  Index channels, image_columns, filter_rows, filter_columns, stride, left_padding, columns;
  const float* image;
  const float* filter;
  float* results;
};

struct Loops {
  Index lanes;
  Index panel;
  void (*multiply)(const Tile& tile);
  // Copies a block of a matrix into panels, and fills the last vector of each row up with zeros.
  void (*pack)(const float* block, Index row_step, Index column_step, Index rows, Index columns,
               float* panels);
  void (*depthwise)(const DepthwiseRow& row);
  // Of one row. The results may take the place of the logits.
  void (*softmax)(const float* logits, Index size, bool is_log, float* results);
};

// Those for the widest instruction set that this processor has.
const Loops& BestLoops();

}  // namespace resolver_vector

#endif  // RESOLVER_VECTOR_LOOPS_H_
