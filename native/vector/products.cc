// A product is cut into blocks of c, which are the threads' tasks. For each, a part of b that fits
// a cache is copied into panels, and the rows of a pass over it, a tile at a time.
#include "products.h"

#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <memory>

namespace resolver_vector {
namespace {

struct PartOfB {
  Index depth, columns;
};

constexpr PartOfB kForSecondCache = {256, 128};
// With few rows, much of the time goes into copying b, which is fastest into the first-level cache.
constexpr PartOfB kForFirstCache = {128, 64};
// With one tile, each number of b is used at once, and copying it would gain nothing. A few long
// rows are read side by side instead, while the next few are fetched.
constexpr PartOfB kStreamed = {4, 4096};
constexpr Index kFewRows = 160, kBlockRows = 768, kCacheLine = 64;

Index Parts(Index total, Index part) { return (total + part - 1) / part; }
Index RoundedUp(Index total, Index unit) { return Parts(total, unit) * unit; }

struct Span {
  Index first, size;
};

// Gives a part of a row of a. If its numbers do not lie side by side, they are copied to `buffer`.
using RowReader = std::function<const float*(const float* a, Index row, Span part, float* buffer)>;

struct Layout {
  Index rows, columns, depth;
  RowReader read_row;
  Index b_row_step, b_column_step, c_row_step;

  bool IsStreamed() const { return rows <= kTileRows && b_column_step == 1; }

  PartOfB CopiedPart() const {
    static const bool has_room = sysconf(_SC_LEVEL1_DCACHE_SIZE) >
                                 kForFirstCache.depth * kForFirstCache.columns * Index{sizeof(float)};
    return has_room && rows <= kFewRows ? kForFirstCache : kForSecondCache;
  }
};

void Copy(const float* from, Index count, float* to) {
  std::memcpy(to, from, count * sizeof(float));
}

// This thread's next block will probably start at `next_column`.
void MultiplyBlock(const Loops& loops, const Layout& layout, const Operands& operands,
                   const Ending& ending, Span rows, Span columns, Index next_column) {
  const Index width = RoundedUp(columns.size, loops.lanes);
  // A row that ends within a vector is computed in a buffer.
  const bool is_ragged = width != columns.size, is_streamed = layout.IsStreamed() && !is_ragged;
  const Index steps = Parts(layout.depth, (is_streamed ? kStreamed : layout.CopiedPart()).depth);
  const Index step = Parts(layout.depth, steps);
  const Index panels_size = is_streamed ? 0 : step * RoundedUp(width, loops.panel);
  const std::unique_ptr<float[]> memory(
      new float[kCacheLine + panels_size + width + kTileRows * (width + step)]);
  float* const panels = reinterpret_cast<float*>(
      (reinterpret_cast<uintptr_t>(memory.get()) + kCacheLine - 1) / kCacheLine * kCacheLine);
  float* const bias = panels + panels_size;
  float* const c_buffer = bias + width;
  float* const a_buffer = c_buffer + kTileRows * width;
  std::fill_n(bias, width * (is_ragged ? 1 + kTileRows : 1), 0.0f);
  if (ending.bias) Copy(ending.bias + columns.first, columns.size, bias);

  Tile tile;
  tile.columns = width;
  tile.c_row_step = is_ragged ? width : layout.c_row_step;
  for (Index k = 0; k < layout.depth; k += step) {
    tile.depth = std::min(step, layout.depth - k);
    const bool is_last = k + step >= layout.depth;
    tile.range = is_last ? ending.range : nullptr;
    const float* b = operands.b + k * layout.b_row_step + columns.first * layout.b_column_step;
    tile.b_ahead = is_streamed && k + 2 * step <= layout.depth ? step * layout.b_row_step : 0;
    if (is_streamed) {
      tile.b = b, tile.b_row_step = layout.b_row_step, tile.b_panel_step = loops.panel;
    } else {
      loops.pack(b, layout.b_row_step, layout.b_column_step, tile.depth, columns.size, panels);
      tile.b = panels, tile.b_row_step = loops.panel, tile.b_panel_step = tile.depth * loops.panel;
    }
    const Index passes = rows.size / kTileRows * Parts(width, loops.panel);
    Coming coming = {is_last ? operands.b + next_column : b + step * layout.b_row_step,
                     is_streamed || layout.b_column_step != 1 ? 0 : step, width, layout.b_row_step,
                     passes};
    tile.coming = &coming;
    for (Index row = rows.first, end = row + rows.size; row < end; row += kTileRows) {
      float* const c = operands.c + row * layout.c_row_step + columns.first;
      tile.rows = std::min<Index>(kTileRows, end - row);
      tile.c = is_ragged ? c_buffer : c;
      tile.start = k ? tile.c : bias, tile.start_row_step = k ? tile.c_row_step : 0;
      for (Index i = 0; i < tile.rows; ++i) {
        tile.a[i] = layout.read_row(operands.a, row + i, {k, tile.depth}, a_buffer + i * step);
        if (is_ragged && k) Copy(c + i * layout.c_row_step, columns.size, c_buffer + i * width);
      }
      loops.multiply(tile);
      for (Index i = 0; is_ragged && i < tile.rows; ++i) {
        Copy(c_buffer + i * width, columns.size, c + i * layout.c_row_step);
      }
    }
  }
}

// A product of depth 0 sums nothing, so only its ending is left.
void FillWithEnding(const Layout& layout, const Ending& ending, float* c) {
  const Range range = ending.range ? *ending.range : Range();
  for (Index row = 0; row < layout.rows; ++row) {
    for (Index column = 0; column < layout.columns; ++column) {
      const float bias = ending.bias ? ending.bias[column] : 0;
      c[row * layout.c_row_step + column] = std::clamp(bias, range.lowest, range.highest);
    }
  }
}

void MultiplyAll(const Machine& machine, const Layout& layout, const Ending& ending, Index count,
                 const std::function<Operands(Index)>& operands) {
  // The bias of each further product follows that of the last.
  const auto ending_of = [&](Index number) {
    return Ending{ending.bias ? ending.bias + number * layout.columns : nullptr, ending.range};
  };
  if (count == 0 || layout.rows == 0 || layout.columns == 0 || layout.depth == 0) {
    for (Index i = 0; i < count; ++i) FillWithEnding(layout, ending_of(i), operands(i).c);
    return;
  }
  const Loops& loops = machine.loops;
  const bool is_streamed = layout.IsStreamed();
  // Reading a number from memory takes as long as some multiplications.
  const double work = double(count) * (layout.rows + 4) * layout.columns * layout.depth;
  const int threads = machine.ThreadsFor(work);
  Index down = Parts(layout.rows, kBlockRows);
  Index across = Parts(layout.columns, (is_streamed ? kStreamed : layout.CopiedPart()).columns);
  const auto height = [&] { return RoundedUp(Parts(layout.rows, down), kTileRows); };
  const auto width = [&] { return RoundedUp(Parts(layout.columns, across), loops.panel); };
  // Small blocks copy more. So they are split only until the threads have about equal shares.
  for (Index tasks; (tasks = count * down * across) < 4 * threads && tasks % threads;) {
    ++(height() > width() || width() == loops.panel ? down : across);
  }
  const Index block_rows = height(), block_columns = width();
  down = Parts(layout.rows, block_rows), across = Parts(layout.columns, block_columns);

  machine.Share(threads, count * down * across, [&](Index task) {
    const Index number = task / across / down;
    const Index row = task / across % down * block_rows, column = task % across * block_columns;
    const Span rows = {row, std::min(block_rows, layout.rows - row)};
    const Index columns = std::min(block_columns, layout.columns - column);
    const Index next_column = (task + threads) % across * block_columns;
    const Index streamed = is_streamed ? columns / loops.lanes * loops.lanes : 0;
    const Ending own = ending_of(number);
    for (const Span part : {Span{column, streamed}, Span{column + streamed, columns - streamed}}) {
      if (part.size) MultiplyBlock(loops, layout, operands(number), own, rows, part, next_column);
    }
  });
}

// A convolution's a has a row for each place of the filter, with the pixels that it covers there.
const float* ReadPatch(const Convolution& shape, const float* images, Index place, Span part,
                       float* buffer) {
  const Axis &y = shape.y, &x = shape.x;
  const Index channels = shape.image_channels / shape.groups, line = place / x.results;
  const Index top = line % y.results * y.stride - y.padding_before;
  const Index left = place % x.results * x.stride - x.padding_before;
  const float* image = images + line / y.results * y.image * x.image * shape.image_channels;
  const bool are_taps_adjacent = shape.groups == 1 && x.dilation == 1;
  const Index tap = part.first / channels;
  Index channel = part.first % channels, tap_y = tap / x.filter, tap_x = tap % x.filter;
  for (Index done = 0; done < part.size; channel = 0) {
    const Index row = top + tap_y * y.dilation, column = left + tap_x * x.dilation;
    const bool is_inside = 0 <= row && row < y.image && 0 <= column && column < x.image;
    const Index taps =
        is_inside && are_taps_adjacent ? std::min(x.filter - tap_x, x.image - column) : 1;
    const Index count = std::min(taps * channels - channel, part.size - done);
    if (is_inside) {
      const float* from = image + (row * x.image + column) * shape.image_channels + channel;
      if (count == part.size) return from;
      Copy(from, count, buffer + done);
    } else {
      std::fill_n(buffer + done, count, 0.0f);
    }
    done += count;
    if ((tap_x += taps) == x.filter) tap_x = 0, ++tap_y;
  }
  return buffer;
}

RowReader WholeRows(Index row_step) {
  return [row_step](const float* a, Index row, Span part, float*) {
    return a + row * row_step + part.first;
  };
}

bool IsPointwise(const Axis& axis) {
  return axis.filter == 1 && axis.stride == 1 && axis.results == axis.image;
}

}  // namespace

void Multiply(const Machine& machine, const Product& product, Index count,
              const std::function<Operands(Index)>& operands) {
  const Index rows = product.rows, columns = product.columns, depth = product.depth;
  Layout layout = {rows, columns, depth, WholeRows(depth), columns, 1, columns};
  if (product.a_is_transposed) {
    layout.read_row = [rows](const float* a, Index row, Span part, float* buffer) {
      for (Index k = 0; k < part.size; ++k) buffer[k] = a[(part.first + k) * rows + row];
      return buffer;
    };
  }
  if (product.b_is_transposed) layout.b_row_step = 1, layout.b_column_step = depth;
  MultiplyAll(machine, layout, product.ending, count, operands);
}

void Convolve(const Machine& machine, const Convolution& shape, const Operands& operands,
              const Ending& ending) {
  const Index inputs = shape.image_channels / shape.groups;
  const Index outputs = shape.result_channels / shape.groups;
  Layout layout = {shape.batch * shape.y.results * shape.x.results,
                   outputs,
                   shape.y.filter * shape.x.filter * inputs,
                   WholeRows(shape.image_channels),
                   shape.result_channels,
                   1,
                   shape.result_channels};
  // TensorFlow gives zeros for an image that is all padding, even if a weight is not finite.
  if (shape.y.image == 0 || shape.x.image == 0) layout.depth = 0;
  if (!IsPointwise(shape.y) || !IsPointwise(shape.x)) {
    layout.read_row = [&shape](const float* a, Index row, Span part, float* buffer) {
      return ReadPatch(shape, a, row, part, buffer);
    };
  }
  MultiplyAll(machine, layout, ending, shape.groups, [&](Index group) {
    return Operands{operands.a + group * inputs, operands.b + group * outputs,
                    operands.c + group * outputs};
  });
}

void ConvolveDepthwise(const Machine& machine, const Convolution& shape, const Operands& operands) {
  const Axis &y = shape.y, &x = shape.x;
  const Index channels = shape.result_channels, lines = shape.batch * y.results;
  if (lines == 0 || channels == 0) return;
  const Index multiplier = channels / shape.image_channels;
  const int threads = machine.ThreadsFor(4.0 * lines * x.results * channels * y.filter * x.filter);
  const Index share = Parts(lines, threads);
  machine.Share(threads, Parts(lines, share), [&](Index task) {
    // Where a channel has several filters, it is repeated for each.
    const std::unique_ptr<float[]> repeated(
        multiplier > 1 ? new float[y.filter * x.image * channels] : nullptr);
    for (Index line = task * share; line < std::min(lines, (task + 1) * share); ++line) {
      const Index top = line % y.results * y.stride - y.padding_before;
      const Index skipped = std::max<Index>(-top, 0);
      const Index height = std::min(y.filter, y.image - top) - skipped;
      const Index first = line / y.results * y.image + top + skipped;
      const float* image = operands.a + first * x.image * shape.image_channels;
      for (Index i = 0; repeated && i < height * x.image * shape.image_channels; ++i) {
        std::fill_n(&repeated[i * multiplier], multiplier, image[i]);
      }
      machine.loops.depthwise({channels, x.image, height, x.filter, x.stride, x.padding_before,
                               x.results, repeated ? repeated.get() : image,
                               operands.b + skipped * x.filter * channels,
                               operands.c + line * x.results * channels});
    }
  });
}

}  // namespace resolver_vector
