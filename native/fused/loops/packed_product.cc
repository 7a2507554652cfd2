#include "packed_product.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "quantizing.h"

namespace resolver_vector {
namespace {

// A block of a stays in the L2 cache, beside the panels that it is multiplied by.
constexpr Index kBlockBytes = 256 << 10, kMostBlockRows = 504, kDepthBlockBytes = 1536;
// Short panels are taken several at a time, as many as fit the L1 cache.
constexpr Index kPanelsBytes = 24 << 10;
constexpr Index kCacheLine = 64;

// The left operand, as floats or as bytes.
struct Rows {
  const char* data;
  Index count, stride;
  // If it is set, `data` has images, and each row is the pixels under one place of the filter.
  const Convolution* patches;
  // One for each `quantized_together` rows.
  const Quantization* quantizations = nullptr;
  Index quantized_together = 1;
};

// A first layer's lines have only a few colours' bytes, for which calling memcpy takes too long.
void CopyLine(const char* from, Index size, char* to) {
  constexpr Index kChunk = 32;
  if (size < kChunk || size > 3 * kChunk) {
    std::memcpy(to, from, size);
    return;
  }
  for (const Index start : {Index{0}, (size - kChunk) / 2, size - kChunk}) {
    std::memcpy(to + start, from + start, kChunk);
  }
}

// Copies the bytes from `first` to `end` of some patches into rows (im2col).
void GatherPatches(const Rows& rows, Index element_size, Span part, Index first, Index end,
                   char* to, Index to_stride) {
  const Axis &y = rows.patches->y, &x = rows.patches->x;
  const Index pixel = rows.patches->image_channels * element_size, line = x.filter * pixel;
  const Index first_line = first / line, end_line = CeilDiv(end, line);
  const bool is_whole = first == 0 && end == y.filter * line;
  Index column = part.first % x.results, row = part.first / x.results % y.results;
  Index image = part.first / x.results / y.results;
  for (Index i = 0; i < part.size; ++i, to += to_stride) {
    const int padding = rows.quantizations ? rows.quantizations[image].zero_point : 0;
    // Fills the patch's bytes from `start` on, as far as they are wanted.
    const auto put = [&](Index start, Index size, const char* from) {
      const Index low = std::max(start, first), high = std::min(start + size, end);
      if (low >= high) return;
      from ? std::memcpy(to + low - first, from + low - start, high - low)
           : std::memset(to + low - first, padding, high - low);
    };
    const Index left = column * x.stride - x.padding_before;
    const bool is_contiguous = x.dilation == 1 && left >= 0 && left + x.filter <= x.image;
    for (Index tap_y = first_line; tap_y < end_line; ++tap_y) {
      const Index from_y = row * y.stride - y.padding_before + tap_y * y.dilation;
      const bool is_inside = 0 <= from_y && from_y < y.image;
      const Index pixels = (image * y.image + from_y) * x.image;
      if (is_inside && is_contiguous && is_whole) {
        CopyLine(rows.data + (pixels + left) * pixel, line, to + tap_y * line);
        continue;
      }
      if (!is_inside || is_contiguous) {
        put(tap_y * line, line, is_inside ? rows.data + (pixels + left) * pixel : nullptr);
        continue;
      }
      for (Index tap_x = 0; tap_x < x.filter; ++tap_x) {
        const Index from_x = left + tap_x * x.dilation;
        put(tap_y * line + tap_x * pixel, pixel,
            0 <= from_x && from_x < x.image ? rows.data + (pixels + from_x) * pixel : nullptr);
      }
    }
    if (++column < x.results) continue;
    column = 0;
    if (++row == y.results) row = 0, ++image;
  }
}

// Reverses the order of the tasks within each thread's part of them.
Index Mirrored(Index task, Index count, Index threads) {
  const Index share = count / threads;
  return count % threads ? task : task / share * share + share - 1 - task % share;
}

class Product {
 public:
  Product(const Rows& rows, const PackedMatrix& weights, ClampRange range, float* c)
      : rows_(rows), weights_(weights), range_(range), c_(c) {
    const GemmKernel& kernel = weights.kernel();
    const bool has_one_tile = rows.count <= kernel.rows;
    depth_ = weights.depth * kernel.element_size();
    const Index steps = kernel.is_ours && kernel.operand == Operand::kFloat && !has_one_tile
                            ? CeilDiv(depth_, kDepthBlockBytes)
                            : 1;
    step_ = steps == 1 ? depth_ : RoundUp(CeilDiv(depth_, steps), kCacheLine);
    // With few rows, reading the weights takes all the time. Every other product starts with those
    // that the last one ended on, which are still in the cache.
    is_backwards_ = has_one_tile && weights.uses++ % 2;
  }

  void Run(const ThreadPool& pool) const {
    const GemmKernel& kernel = weights_.kernel();
    const Index rows = rows_.count, panels = CeilDiv(weights_.columns, kernel.panel);
    const int threads = pool.ThreadsFor((rows + kElementCost) * weights_.columns * weights_.depth);
    // Each thread reads the whole of one operand, so that is best the smaller one.
    const bool can_split_panels = panels % threads == 0 || panels >= 4 * threads;
    const bool splits_panels =
        rows < 2 * threads * kernel.rows || (can_split_panels && rows < weights_.columns);
    // With several tasks for each thread, one that is held up can be helped. But each task gathers
    // its own patches, and needs enough rows to make up for reading the weights.
    const Index tasks = threads == 1 ? 1 : kTasksPerThread * threads;
    const Index across =
        splits_panels ? std::min<Index>(rows_.patches || step_ < depth_ ? threads : tasks, panels)
                      : 1;
    const Index tiles = CeilDiv(rows, kernel.rows), least_rows = 8 * kernel.rows;
    const Index most_rows = std::clamp(kBlockBytes / step_, least_rows, kMostBlockRows);
    const Index least_down = splits_panels ? 1 : std::min(tasks, rows / (2 * least_rows));
    const Index down = std::min(
        tiles, RoundUp(std::max(CeilDiv(rows, most_rows), least_down), CeilDiv(threads, across)));
    pool.ParallelFor(threads, across * down, [&](Index task) {
      const Index i = task % down,
                  j = is_backwards_ ? Mirrored(task / down, across, threads) : task / down;
      const Index first = tiles * i / down * kernel.rows, first_panel = panels * j / across;
      const Index end = std::min(rows, tiles * (i + 1) / down * kernel.rows);
      MultiplyBlock({first, end - first}, {first_panel, panels * (j + 1) / across - first_panel});
    });
  }

 private:
  void MultiplyBlock(Span rows, Span panels) const {
    const GemmKernel& kernel = weights_.kernel();
    // The int8 kernels read whole groups, and a little beyond the last row.
    const Index stride = rows_.patches ? RoundUp(step_, 16) : rows_.stride;
    const std::unique_ptr<char[]> patches(rows_.patches ? new char[rows.size * stride + 16]
                                                        : nullptr);
    std::vector<Quantization> quantizations(rows_.quantizations ? rows.size : 0);
    for (Index i = 0; rows_.quantizations && i < rows.size;) {
      const Index number = (rows.first + i) / rows_.quantized_together;
      const Index end = std::min(rows.size, (number + 1) * rows_.quantized_together - rows.first);
      while (i < end) quantizations[i++] = rows_.quantizations[number];
    }
    // XNNPACK's kernels fill a tile by repeating its last row, which then needs the same numbers.
    if (rows_.quantizations) quantizations.resize(rows.size + kernel.rows, quantizations.back());
    const Index together =
        step_ < depth_ ? 1 : std::max<Index>(1, kPanelsBytes / weights_.panel_size);
    // The panels of each call of the kernel.
    std::vector<Span> calls;
    for (Index first = panels.first, end = first + panels.size; first < end;) {
      calls.push_back({first, weights_.EndOfRun(first, std::min(first + together, end)) - first});
      first += calls.back().size;
    }
    if (is_backwards_) std::reverse(calls.begin(), calls.end());
    const Index tiles = CeilDiv(rows.size, kernel.rows);
    const Index c_stride = weights_.columns, panel_row = kernel.panel * sizeof(float);

    for (Index k = 0; k < depth_; k += step_) {
      const Index depth = std::min(step_, depth_ - k);
      if (patches)
        GatherPatches(rows_, kernel.element_size(), rows, k, k + depth, patches.get(), stride);
      const char* const a = patches ? patches.get() : rows_.data + rows.first * stride + k;
      GemmSettings settings = {k + depth == depth_ ? range_ : ClampRange(), k > 0, nullptr,
                               std::min(kCacheLine, CeilDiv(panel_row, tiles))};
      for (size_t call = 0; call < calls.size(); ++call) {
        const Index first = calls[call].first, end = first + calls[call].size;
        const Index column = first * kernel.panel;
        const Index columns = std::min(end * kernel.panel, weights_.columns) - column;
        const char* const b = weights_.panel(first) + k * kernel.panel;
        // The tiles share the prefetching of the weights that the next call reads.
        if (call + 1 < calls.size()) {
          settings.prefetch = weights_.panel(calls[call + 1].first) + k * kernel.panel;
        } else if (k + step_ < depth_) {
          settings.prefetch = weights_.panel(panels.first) + (k + step_) * kernel.panel;
        } else {
          // The thread's next task probably goes on from here.
          settings.prefetch = weights_.panel(end * kernel.panel < weights_.columns ? end : 0);
        }
        const Index most = kernel.is_ours ? rows.size : kernel.rows;
        for (Index i = 0; i < rows.size; i += most) {
          const Index height = std::min(most, rows.size - i);
          (height == 1 ? kernel.one_row : kernel.many_rows)(
              height, columns, depth, a + i * stride, stride, b,
              c_ + (rows.first + i) * c_stride + column, c_stride * sizeof(float), panel_row,
              &settings, rows_.quantizations ? &quantizations[i] : nullptr);
        }
      }
    }
  }

  const Rows& rows_;
  const PackedMatrix& weights_;
  const ClampRange range_;
  float* const c_;
  // In bytes of a row: the whole depth, and the part that one call of the kernel sums.
  Index depth_, step_;
  bool is_backwards_;
};

void MultiplyBytes(const ThreadPool& pool, Rows rows, const QuantizedArrays& bytes,
                   const PackedMatrix& weights, ClampRange range, float* c) {
  const Index count = bytes.quantizations().size();
  rows.data = bytes.data(), rows.stride = weights.depth;
  rows.quantizations = bytes.quantizations().data(), rows.quantized_together = rows.count / count;
  Product(rows, weights, range, c).Run(pool);
  // The kernels' clamping would turn NaN into a number.
  const Index results = rows.quantized_together * weights.columns;
  for (Index i = 0; i < count; ++i) {
    if (!std::isfinite(rows.quantizations[i].scale)) std::fill_n(c + i * results, results, NAN);
  }
}

// Both products hold the biases, so they are taken from one.
void AddCorrections(const float* corrections, Index rows, const PackedMatrix& weights,
                    ClampRange range, float* c) {
  const Index panel = weights.kernel().panel;
  for (Index first = 0; first < weights.columns; first += panel) {
    const float* const biases = weights.biases(first / panel);
    for (Index start = first; start < rows * weights.columns; start += weights.columns) {
      for (Index i = 0; i < std::min(panel, weights.columns - first); ++i) {
        const float sum = c[start + i] + (corrections[start + i] - biases[i]);
        c[start + i] = std::clamp(sum, range.lowest, range.highest);
      }
    }
  }
}

// `rows` has floats. They come in `count` arrays of `size`, each of which gives an equal share of
// the rows.
void Multiply(const ThreadPool& pool, const Rows& rows, Index count, Index size,
              const PackedMatrix& weights, ClampRange range, float* c) {
  if (rows.count == 0) return;
  const Operand operand = weights.kernel().operand;
  if (operand == Operand::kFloat) return Product(rows, weights, range, c).Run(pool);

  const float* const values = reinterpret_cast<const float*>(rows.data);
  const QuantizedArrays bytes(pool, values, count, size, operand);
  MultiplyBytes(pool, rows, bytes, weights, weights.refines ? ClampRange() : range, c);
  if (!weights.refines) return;
  const QuantizedArrays errors(pool, bytes.Errors(values, size, operand).data(), count, size,
                               operand);
  const std::unique_ptr<float[]> corrections(new float[rows.count * weights.columns]);
  MultiplyBytes(pool, rows, errors, weights, {}, corrections.get());
  AddCorrections(corrections.get(), rows.count, weights, range, c);
}

}  // namespace

void MultiplyPacked(const ThreadPool& pool, const float* a, Index rows, const PackedMatrix& weights,
                    ClampRange range, float* c) {
  const Rows left = {reinterpret_cast<const char*>(a), rows, weights.depth * Index{sizeof(float)},
                     nullptr};
  Multiply(pool, left, rows, weights.depth, weights, range, c);
}

void ConvolvePacked(const ThreadPool& pool, const Convolution& shape, const float* images,
                    const PackedMatrix& weights, ClampRange range, float* results) {
  const Rows left = {reinterpret_cast<const char*>(images),
                     shape.batch * shape.y.results * shape.x.results,
                     weights.depth * Index{sizeof(float)},
                     shape.y.IsPointwise() && shape.x.IsPointwise() ? nullptr : &shape};
  const Index image_size = shape.y.image * shape.x.image * shape.image_channels;
  Multiply(pool, left, shape.batch, image_size, weights, range, results);
}

}  // namespace resolver_vector
