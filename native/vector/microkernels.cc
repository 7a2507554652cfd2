// The microkernels. This file is compiled once for each instruction set: see simd.h.
#include "microkernels.h"

#include "simd.h"

namespace resolver_vector {
namespace {

// Prefetches one row. Returns the number of depth steps until the next row is due, or `never` if
// none is left.
INLINE Index PrefetchRow(Prefetch& prefetch, Index never) {
  if (prefetch.rows == 0) return never;
  for (Index column = 0; column < prefetch.columns; column += kFloatsPerCacheLine) {
    __builtin_prefetch(prefetch.row + column, 0, 2);
  }
  prefetch.row += prefetch.row_stride, --prefetch.rows;
  return prefetch.interval;
}

template <int Rows, int Vectors>
INLINE void MultiplyInRegisters(const Tile& tile, Index row, Index column, const float* b) {
  Vector sums[Rows][Vectors];
  const float* a[Rows];
  UNROLLED for (int i = 0; i < Rows; ++i) {
    a[i] = tile.a[row + i];
    const float* start = tile.start + (row + i) * tile.start_row_stride + column;
    UNROLLED for (int j = 0; j < Vectors; ++j) sums[i][j] = Load(start + j * kLanes);
  }
  const Index depth = tile.depth, b_row_stride = tile.b_row_stride,
              b_prefetch_offset = tile.b_prefetch_offset;
  for (Index k = 0; k < depth;) {
    const Index end =
        Rows == kTileRows ? Min(depth, k + PrefetchRow(*tile.prefetch, depth)) : depth;
    for (; k < end; ++k, b += b_row_stride) {
      // With few rows the loop is bound by loading b, so b is prefetched.
      UNROLLED for (int j = 0; Rows < kTileRows && j < Vectors * kLanes; j += kFloatsPerCacheLine) {
        __builtin_prefetch(b + b_prefetch_offset + j, 0, 2);
      }
      Vector weights[Vectors];
      UNROLLED for (int j = 0; j < Vectors; ++j) weights[j] = Load(b + j * kLanes);
      UNROLLED for (int i = 0; i < Rows; ++i) {
        const Vector factor = Splat(a[i][k]);
        UNROLLED for (int j = 0; j < Vectors; ++j) {
          sums[i][j] = MultiplyAdd(factor, weights[j], sums[i][j]);
        }
      }
    }
  }
  if (tile.range) {
    const Vector lowest = Splat(tile.range->lowest), highest = Splat(tile.range->highest);
    UNROLLED for (int i = 0; i < Rows; ++i) {
      UNROLLED for (int j = 0; j < Vectors; ++j) sums[i][j] = Clamp(sums[i][j], lowest, highest);
    }
  }
  const Index c_row_stride = tile.c_row_stride;
  float* c = tile.c + row * c_row_stride + column;
  UNROLLED for (int i = 0; i < Rows; ++i, c += c_row_stride) {
    UNROLLED for (int j = 0; j < Vectors; ++j) Store(c + j * kLanes, sums[i][j]);
  }
}

template <int Rows>
__attribute__((noinline)) void MultiplyRows(const Tile& tile, Index row) {
  const float* b = tile.b;
  Index column = 0;
  for (; column + kPanel <= tile.columns; column += kPanel, b += tile.b_panel_stride) {
    MultiplyInRegisters<Rows, kPanelVectors>(tile, row, column, b);
  }
  if (kPanelVectors > 2 && column + 2 * kLanes <= tile.columns) {
    MultiplyInRegisters<Rows, 2>(tile, row, column, b);
    column += 2 * kLanes, b += 2 * kLanes;
  }
  if (column < tile.columns) MultiplyInRegisters<Rows, 1>(tile, row, column, b);
}

void Multiply(const Tile& tile) {
  if (tile.rows == kTileRows) return MultiplyRows<kTileRows>(tile, 0);
  Index row = 0;
  for (; row + 2 <= tile.rows; row += 2) MultiplyRows<2>(tile, row);
  if (row < tile.rows) MultiplyRows<1>(tile, row);
}

void Pack(const float* block, Index row_stride, Index column_stride, Index rows, Index columns,
          float* panels) {
  const auto place = [=](size_t row, size_t column) {
    return panels + column / kPanel * rows * kPanel + row * kPanel + column % kPanel;
  };
  const Index whole = column_stride == 1 ? columns / kLanes * kLanes : 0;
  // The rows are too far apart for the hardware prefetcher.
  constexpr Index kRowsAhead = 8;
  for (Index row = 0; whole && row < rows; ++row) {
    const float* from = block + row * row_stride;
    const float* later = from + Min(kRowsAhead, rows - 1 - row) * row_stride;
    for (size_t column = 0; column < size_t(whole); column += kLanes) {
      __builtin_prefetch(later + column, 0, 2);
      Store(place(row, column), Load(from + column));
    }
  }
  for (Index column = whole; column < columns; column += kLanes) {
    const Index lanes = Min(kLanes, columns - column);
    const float* from = block + column * column_stride;
    float* to = place(0, column);
    for (Index row = 0; row < rows; ++row, from += row_stride, to += kPanel) {
      Store(to, Vector{});
      for (Index lane = 0; lane < lanes; ++lane) to[lane] = from[lane * column_stride];
    }
  }
}

void DotProducts(const float* a, const float* rows, Index count, Index size, float* results) {
  // The hardware's prefetcher stops at the end of each page.
  constexpr Index kFloatsAhead = 1024;
  for (Index row = 0; row < count; ++row, rows += size) {
    Vector sums = {}, others = {};
    Index i = 0;
    for (; i + 2 * kLanes <= size; i += 2 * kLanes) {
      UNROLLED for (int j = 0; j < 2 * kLanes; j += kFloatsPerCacheLine) {
        __builtin_prefetch(rows + i + j + kFloatsAhead, 0, 2);
      }
      sums = MultiplyAdd(Load(a + i), Load(rows + i), sums);
      others = MultiplyAdd(Load(a + i + kLanes), Load(rows + i + kLanes), others);
    }
    for (; i < size; i += kLanes) {
      const Index lanes = Min(kLanes, size - i);
      sums = MultiplyAdd(LoadPart(a + i, lanes), LoadPart(rows + i, lanes), sums);
    }
    results[row] = SumOfLanes(sums + others);
  }
}

// `image` and `filter` point to the first of the `width` taps in each row that overlap the image.
template <int Vectors>
INLINE void SumTaps(const DepthwiseRow& row, const float* image, const float* filter, Index width,
                    float* results) {
  const Index channels = row.channels;
  Vector sums[Vectors] = {};
  for (Index y = 0; y < row.filter_rows; ++y) {
    for (Index tap = 0; tap < width * channels; tap += channels) {
      UNROLLED for (int j = 0; j < Vectors; ++j) {
        const Index place = tap + j * kLanes;
        sums[j] = MultiplyAdd(Load(image + place), Load(filter + place), sums[j]);
      }
    }
    image += row.image_columns * channels, filter += row.filter_columns * channels;
  }
  UNROLLED for (int j = 0; j < Vectors; ++j) Store(results + j * kLanes, sums[j]);
}

void Depthwise(const DepthwiseRow& given) {
  // No store can alias a local copy, so the compiler keeps its fields in registers.
  const DepthwiseRow row = given;
  const Index channels = row.channels;
  for (Index x = 0; x < row.columns; ++x) {
    const Index left = x * row.stride - row.left_padding, skipped = -Min(left, 0);
    const Index width = Min(row.filter_columns, row.image_columns - left) - skipped;
    const float* image = row.image + (left + skipped) * channels;
    const float* filter = row.filter + skipped * channels;
    float* results = row.results + x * channels;
    Index c = 0;
    for (; c + 4 * kLanes <= channels; c += 4 * kLanes) {
      SumTaps<4>(row, image + c, filter + c, width, results + c);
    }
    for (; c + 2 * kLanes <= channels; c += 2 * kLanes) {
      SumTaps<2>(row, image + c, filter + c, width, results + c);
    }
    for (; c < channels && channels >= kLanes; c += kLanes) {
      // The last vector may overlap the one before it.
      const Index first = Min(c, channels - kLanes);
      SumTaps<1>(row, image + first, filter + first, width, results + first);
    }
    for (; c < channels; ++c) {
      float sum = 0;
      for (Index y = 0; y < row.filter_rows; ++y) {
        for (Index tap = 0; tap < width; ++tap) {
          sum += image[(y * row.image_columns + tap) * channels + c] *
                 filter[(y * row.filter_columns + tap) * channels + c];
        }
      }
      results[c] = sum;
    }
  }
}

void Softmax(const float* logits, Index size, bool is_log, float* results) {
  // The last partial vector is padded with -infinity, which adds nothing to the sum.
  const Index whole = size / kLanes * kLanes;
  Vector last = Splat(-__builtin_inff());
  for (Index i = whole; i < size; ++i) last[i - whole] = logits[i];
  Vector maxima = last;
  for (Index i = 0; i < whole; i += kLanes) {
    maxima = Load(logits + i) > maxima ? Load(logits + i) : maxima;
  }
  float highest = maxima[0], sum = 0;
  for (int j = 1; j < kLanes; ++j) highest = maxima[j] > highest ? maxima[j] : highest;
  Vector sums = {};
  for (Index i = 0; i <= whole; i += kLanes) {
    const Vector shifted = (i < whole ? Load(logits + i) : last) - highest;
    const Vector power = Exponential(shifted);
    sums += power;
    Store(i < whole ? results + i : reinterpret_cast<float*>(&last), is_log ? shifted : power);
  }
  for (int j = 0; j < kLanes; ++j) sum += sums[j];
  const Vector factor = Splat(is_log ? 1 : 1 / sum);
  const Vector offset = Splat(is_log ? -__builtin_logf(sum) : 0);
  for (Index i = 0; i < whole; i += kLanes) {
    Store(results + i, MultiplyAdd(Load(results + i), factor, offset));
  }
  last = MultiplyAdd(last, factor, offset);
  for (Index i = whole; i < size; ++i) results[i] = last[i - whole];
}

}  // namespace

extern const Microkernels RESOLVER_MICROKERNELS;
const Microkernels RESOLVER_MICROKERNELS = {kLanes,      kPanel,    Multiply, Pack,
                                            DotProducts, Depthwise, Softmax};

}  // namespace resolver_vector
