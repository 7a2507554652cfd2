// The GEMM driver. It splits c into blocks, each of which is one thread's task. For each block, it
// packs a cache-sized part of b into panels, and runs the microkernel over the rows of a, one tile
// at a time.
#include "gemm.h"

#include <unistd.h>
#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include <algorithm>
#include <cstring>
#include <memory>

namespace resolver_vector {
namespace {

struct BlockSize {
  Index depth, columns;
};

constexpr BlockSize kL2Block = {256, 128};
// With few rows, packing b takes much of the time, and is fastest when the panels fit the L1 cache.
constexpr BlockSize kL1Block = {128, 64};
// With a single tile, each element of b is used once, so packing would gain nothing. Instead b is
// streamed: a few long rows are read together while the next few are prefetched.
constexpr BlockSize kStreamedBlock = {4, 4096};
constexpr Index kFewRows = 160, kBlockRows = 768;

// In bytes, or 0 if it is not known.
Index L1DataCacheSize() {
#if defined(_SC_LEVEL1_DCACHE_SIZE)
  return sysconf(_SC_LEVEL1_DCACHE_SIZE);
#elif defined(__x86_64__)
  // musl's sysconf does not tell. AMD gives the size in kB, and Intel the factors of its first
  // cache.
  unsigned a = 0, b = 0, c = 0, d = 0;
  if (__get_cpuid(0x80000005, &a, &b, &c, &d) && c >> 24) return Index{c >> 24} * 1024;
  if (!__get_cpuid_count(4, 0, &a, &b, &c, &d)) return 0;
  const Index ways = (b >> 22) + 1, line = (b & 0xfff) + 1, sets = Index{c} + 1;
  return ways * line * sets;
#else
  return 0;
#endif
}

// Returns a part of a row of a. If its elements are not contiguous, they are gathered into
// `buffer`.
using RowReader = std::function<const float*(const float* a, Index row, Span part, float* buffer)>;

struct Layout {
  Index rows, columns, depth;
  RowReader read_row;
  Index b_row_stride, b_column_stride, c_row_stride;

  bool IsStreamed() const { return rows <= kTileRows && b_column_stride == 1; }

  BlockSize PackedBlock() const {
    static const bool has_room =
        L1DataCacheSize() > kL1Block.depth * kL1Block.columns * Index{sizeof(float)};
    return has_room && rows <= kFewRows ? kL1Block : kL2Block;
  }
};

void Copy(const float* from, Index count, float* to) {
  std::memcpy(to, from, count * sizeof(float));
}

// Computes one block of c. `next_column` is where this thread's next block probably starts, for
// prefetching.
void MultiplyBlock(const Microkernels& microkernels, const Layout& layout, const Operands& operands,
                   const Epilogue& epilogue, Span rows, Span columns, Index next_column) {
  const Index width = RoundUp(columns.size, microkernels.lanes);
  // Rows whose length is not a multiple of the vector width are computed in a padded buffer.
  const bool is_ragged = width != columns.size, is_streamed = layout.IsStreamed() && !is_ragged;
  const Index steps =
      CeilDiv(layout.depth, (is_streamed ? kStreamedBlock : layout.PackedBlock()).depth);
  const Index step = CeilDiv(layout.depth, steps);
  const Index panels_size = is_streamed ? 0 : step * RoundUp(width, microkernels.panel);
  const std::unique_ptr<float[]> memory(
      new float[kFloatsPerCacheLine + panels_size + width + kTileRows * (width + step)]);
  float* const panels = AtCacheLine(memory.get());
  float* const bias = panels + panels_size;
  float* const c_buffer = bias + width;
  float* const a_buffer = c_buffer + kTileRows * width;
  std::fill_n(bias, width * (is_ragged ? 1 + kTileRows : 1), 0.0f);
  if (epilogue.bias) Copy(epilogue.bias + columns.first, columns.size, bias);

  Tile tile;
  tile.columns = width;
  tile.c_row_stride = is_ragged ? width : layout.c_row_stride;
  for (Index k = 0; k < layout.depth; k += step) {
    tile.depth = std::min(step, layout.depth - k);
    const bool is_last = k + step >= layout.depth;
    tile.range = is_last ? epilogue.range : nullptr;
    const float* b = operands.b + k * layout.b_row_stride + columns.first * layout.b_column_stride;
    tile.b_prefetch_offset =
        is_streamed && k + 2 * step <= layout.depth ? step * layout.b_row_stride : 0;
    if (is_streamed) {
      tile.b = b, tile.b_row_stride = layout.b_row_stride, tile.b_panel_stride = microkernels.panel;
    } else {
      microkernels.pack(b, layout.b_row_stride, layout.b_column_stride, tile.depth, columns.size,
                        panels);
      tile.b = panels, tile.b_row_stride = microkernels.panel,
      tile.b_panel_stride = tile.depth * microkernels.panel;
    }
    const Index passes = rows.size / kTileRows * CeilDiv(width, microkernels.panel);
    Prefetch prefetch = {is_last ? operands.b + next_column : b + step * layout.b_row_stride,
                         is_streamed || layout.b_column_stride != 1 ? 0 : step, width,
                         layout.b_row_stride, passes};
    tile.prefetch = &prefetch;
    for (Index row = rows.first, end = row + rows.size; row < end; row += kTileRows) {
      float* const c = operands.c + row * layout.c_row_stride + columns.first;
      tile.rows = std::min<Index>(kTileRows, end - row);
      tile.c = is_ragged ? c_buffer : c;
      tile.start = k ? tile.c : bias, tile.start_row_stride = k ? tile.c_row_stride : 0;
      for (Index i = 0; i < tile.rows; ++i) {
        tile.a[i] = layout.read_row(operands.a, row + i, {k, tile.depth}, a_buffer + i * step);
        if (is_ragged && k) Copy(c + i * layout.c_row_stride, columns.size, c_buffer + i * width);
      }
      microkernels.multiply(tile);
      for (Index i = 0; is_ragged && i < tile.rows; ++i) {
        Copy(c_buffer + i * width, columns.size, c + i * layout.c_row_stride);
      }
    }
  }
}

// A GEMM of depth 0 sums nothing, so only its epilogue is applied.
void FillWithEpilogue(const Layout& layout, const Epilogue& epilogue, float* c) {
  const ClampRange range = epilogue.range ? *epilogue.range : ClampRange();
  for (Index row = 0; row < layout.rows; ++row) {
    for (Index column = 0; column < layout.columns; ++column) {
      const float bias = epilogue.bias ? epilogue.bias[column] : 0;
      c[row * layout.c_row_stride + column] = std::clamp(bias, range.lowest, range.highest);
    }
  }
}

void MultiplyAll(const Cpu& cpu, const Layout& layout, const Epilogue& epilogue, Index count,
                 const std::function<Operands(Index)>& operands) {
  // The biases of the GEMMs are consecutive in one array.
  const auto epilogue_of = [&](Index number) {
    return Epilogue{epilogue.bias ? epilogue.bias + number * layout.columns : nullptr,
                    epilogue.range};
  };
  if (count == 0 || layout.rows == 0 || layout.columns == 0 || layout.depth == 0) {
    for (Index i = 0; i < count; ++i) FillWithEpilogue(layout, epilogue_of(i), operands(i).c);
    return;
  }
  const Microkernels& microkernels = cpu.microkernels;
  const bool is_streamed = layout.IsStreamed();
  const double work = double(count) * (layout.rows + kElementCost) * layout.columns * layout.depth;
  const int threads = cpu.ThreadsFor(work);
  Index down = CeilDiv(layout.rows, kBlockRows);
  Index across =
      CeilDiv(layout.columns, (is_streamed ? kStreamedBlock : layout.PackedBlock()).columns);
  const auto height = [&] { return RoundUp(CeilDiv(layout.rows, down), kTileRows); };
  const auto width = [&] { return RoundUp(CeilDiv(layout.columns, across), microkernels.panel); };
  // Smaller blocks need more packing, so they are split only until the threads have about equal
  // shares.
  for (Index tasks; (tasks = count * down * across) < 4 * threads && tasks % threads;) {
    ++(height() > width() || width() == microkernels.panel ? down : across);
  }
  const Index block_rows = height(), block_columns = width();
  down = CeilDiv(layout.rows, block_rows), across = CeilDiv(layout.columns, block_columns);

  cpu.ParallelFor(threads, count * down * across, [&](Index task) {
    const Index number = task / across / down;
    const Index row = task / across % down * block_rows, column = task % across * block_columns;
    const Span rows = {row, std::min(block_rows, layout.rows - row)};
    const Index columns = std::min(block_columns, layout.columns - column);
    const Index next_column = (task + threads) % across * block_columns;
    const Index streamed = is_streamed ? columns / microkernels.lanes * microkernels.lanes : 0;
    const Epilogue own = epilogue_of(number);
    for (const Span part : {Span{column, streamed}, Span{column + streamed, columns - streamed}}) {
      if (part.size)
        MultiplyBlock(microkernels, layout, operands(number), own, rows, part, next_column);
    }
  });
}

// The RowReader of a convolution (im2col on the fly). Matrix a has one row for each position of the
// filter, with the pixels that the filter covers there.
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

// One row times a transposed b, as in an output layer that is tied to an embedding table. Packing b
// would take longer than using it once.
void MultiplyRowByRows(const Cpu& cpu, Index columns, Index depth, Index count,
                       const std::function<Operands(Index)>& operands) {
  constexpr Index kColumnsPerTask = 512;
  const Index across = CeilDiv(columns, kColumnsPerTask);
  const int threads = cpu.ThreadsFor((1 + kElementCost) * count * columns * depth);
  cpu.ParallelFor(threads, count * across, [&](Index task) {
    const Operands own = operands(task / across);
    const Index first = task % across * kColumnsPerTask;
    cpu.microkernels.dot_products(own.a, own.b + first * depth,
                                  std::min(kColumnsPerTask, columns - first), depth, own.c + first);
  });
}

RowReader ContiguousRows(Index row_stride) {
  return [row_stride](const float* a, Index row, Span part, float*) {
    return a + row * row_stride + part.first;
  };
}

}  // namespace

void Multiply(const Cpu& cpu, const Gemm& gemm, Index count,
              const std::function<Operands(Index)>& operands) {
  const Index rows = gemm.rows, columns = gemm.columns, depth = gemm.depth;
  if (rows == 1 && depth > 0 && gemm.b_is_transposed && !gemm.epilogue.bias &&
      !gemm.epilogue.range) {
    return MultiplyRowByRows(cpu, columns, depth, count, operands);
  }
  Layout layout = {rows, columns, depth, ContiguousRows(depth), columns, 1, columns};
  if (gemm.a_is_transposed) {
    layout.read_row = [rows](const float* a, Index row, Span part, float* buffer) {
      for (Index k = 0; k < part.size; ++k) buffer[k] = a[(part.first + k) * rows + row];
      return buffer;
    };
  }
  if (gemm.b_is_transposed) layout.b_row_stride = 1, layout.b_column_stride = depth;
  MultiplyAll(cpu, layout, gemm.epilogue, count, operands);
}

void Convolve(const Cpu& cpu, const Convolution& shape, const Operands& operands,
              const Epilogue& epilogue) {
  const Index inputs = shape.image_channels / shape.groups;
  const Index outputs = shape.result_channels / shape.groups;
  Layout layout = {shape.batch * shape.y.results * shape.x.results,
                   outputs,
                   shape.y.filter * shape.x.filter * inputs,
                   ContiguousRows(shape.image_channels),
                   shape.result_channels,
                   1,
                   shape.result_channels};
  // TensorFlow gives zeros for an image that is all padding, even if a weight is not finite.
  if (shape.y.image == 0 || shape.x.image == 0) layout.depth = 0;
  if (!shape.y.IsPointwise() || !shape.x.IsPointwise()) {
    layout.read_row = [&shape](const float* a, Index row, Span part, float* buffer) {
      return ReadPatch(shape, a, row, part, buffer);
    };
  }
  MultiplyAll(cpu, layout, epilogue, shape.groups, [&](Index group) {
    return Operands{operands.a + group * inputs, operands.b + group * outputs,
                    operands.c + group * outputs};
  });
}

void ConvolveDepthwise(const Cpu& cpu, const Convolution& shape, const Operands& operands) {
  const Axis &y = shape.y, &x = shape.x;
  const Index channels = shape.result_channels, lines = shape.batch * y.results;
  if (lines == 0 || channels == 0) return;
  const Index multiplier = channels / shape.image_channels;
  const int threads = cpu.ThreadsFor(4.0 * lines * x.results * channels * y.filter * x.filter);
  const Index share = CeilDiv(lines, threads);
  cpu.ParallelFor(threads, CeilDiv(lines, share), [&](Index task) {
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
      cpu.microkernels.depthwise({channels, x.image, height, x.filter, x.stride, x.padding_before,
                                  x.results, repeated ? repeated.get() : image,
                                  operands.b + skipped * x.filter * channels,
                                  operands.c + line * x.results * channels});
    }
  });
}

}  // namespace resolver_vector
