// Depthwise convolutions by XNNPACK's kernels, which read each tap through a table of pointers.
#include <algorithm>
#include <cstdint>
#include <vector>

#include "windows.h"

#define XNNPACK(name) xnn_f32_dwconv_minmax_ukernel_##name

namespace resolver_vector {
namespace {

// `offset` is added to each pointer of `taps` but `zeros`. It and the strides are in bytes.
using DepthwiseFunction = void(size_t channels, size_t pixels, const float** taps,
                               const float* weights, float* results, intptr_t taps_stride,
                               size_t results_gap, size_t offset, const float* zeros,
                               const ClampRange* range);

// For each `width` channels, the weights have a row of biases and a row for each tap.
struct DepthwiseKernel {
  Index taps, width;
  DepthwiseFunction* function;
};

constexpr Index kFewTaps = 9, kManyTaps = 25;

}  // namespace

#if defined(__x86_64__)
extern "C" DepthwiseFunction XNNPACK(9p16c__avx512f), XNNPACK(25p16c__avx512f),
    XNNPACK(9p16c__fma3), XNNPACK(25p8c__fma3);
#else
#if defined(__aarch64__)
#define NEON(size) XNNPACK(size##__neonfma)
#else
#define NEON(size) XNNPACK(size##__neon)
#endif
extern "C" DepthwiseFunction NEON(9p8c), NEON(25p8c);
#endif

namespace {

// The kernels for SSE are not used, because they turn NaN into a number.
DepthwiseKernel KernelFor(Index taps) {
  const bool has_few = taps <= kFewTaps;
#if defined(__x86_64__)
  const Index lanes = BestMicrokernels().lanes;
  if (lanes == 4) return {kFewTaps, lanes, nullptr};
  if (has_few) return {kFewTaps, 16, lanes == 16 ? XNNPACK(9p16c__avx512f) : XNNPACK(9p16c__fma3)};
  return {kManyTaps, lanes, lanes == 16 ? XNNPACK(25p16c__avx512f) : XNNPACK(25p8c__fma3)};
#else
  return {has_few ? kFewTaps : kManyTaps, 8, has_few ? NEON(9p8c) : NEON(25p8c)};
#endif
}

Index PackedSize(Index taps, Index channels) {
  const DepthwiseKernel kernel = KernelFor(taps);
  return (1 + kernel.taps) * RoundUp(channels, kernel.width);
}

}  // namespace

// With a partial vector of channels, the kernels for ARM would read past the end of the image.
bool DepthwiseFilter::IsSupported(Index taps, Index channels) {
  return taps <= kManyTaps && channels % 4 == 0 && KernelFor(taps).function;
}

DepthwiseFilter::DepthwiseFilter(const float* filter, const float* biases, Index taps,
                                 Index channels)
    : memory_(new float[kFloatsPerCacheLine + PackedSize(taps, channels)]()), zeros_(channels) {
  const DepthwiseKernel kernel = KernelFor(taps);
  for (Index first = 0; first < channels; first += kernel.width) {
    float* const to = AtCacheLine(memory_.get()) + first * (1 + kernel.taps);
    const Index count = std::min(kernel.width, channels - first);
    if (biases) std::copy_n(biases + first, count, to);
    for (Index tap = 0; tap < taps; ++tap) {
      std::copy_n(filter + tap * channels + first, count, to + (1 + tap) * kernel.width);
    }
  }
}

void DepthwiseFilter::Convolve(const ThreadPool& pool, const Convolution& shape,
                               const float* images, ClampRange range, float* results) const {
  const Axis &y = shape.y, &x = shape.x;
  const Index channels = shape.image_channels, taps = y.filter * x.filter;
  const Index lines = shape.batch * y.results, line_size = x.image * channels;
  const DepthwiseKernel kernel = KernelFor(taps);
  const float *const weights = AtCacheLine(memory_.get()), *const zeros = zeros_.data();
  const int threads = pool.ThreadsFor(4.0 * lines * x.results * channels * taps);
  // Each part makes its own table, so it gets several lines.
  const Index parts = threads * std::clamp<Index>(lines / (8 * threads), 1, kTasksPerThread);
  pool.ParallelFor(threads, parts, [&](Index part) {
    std::vector<const float*> table(x.results * kernel.taps, zeros);
    // A line whose filter lies inside the image reuses the table of the last such line.
    Index table_top = -1;
    for (Index line = lines * part / parts; line < lines * (part + 1) / parts; ++line) {
      const Index top = line % y.results * y.stride - y.padding_before;
      const Index first = line / y.results * y.image + top;
      const bool is_inside = top >= 0 && top + y.filter <= y.image;
      if (!is_inside || table_top < 0) {
        for (Index column = 0; column < x.results; ++column) {
          const float** pointer = &table[column * kernel.taps];
          const Index left = column * x.stride - x.padding_before;
          for (Index i = 0; i < y.filter; ++i) {
            for (Index j = left; j < left + x.filter; ++j) {
              const bool is_pixel = 0 <= top + i && top + i < y.image && 0 <= j && j < x.image;
              *pointer++ = is_pixel ? images + (first + i) * line_size + j * channels : zeros;
            }
          }
        }
        table_top = is_inside ? first : -1;
      }
      const Index offset = is_inside ? (first - table_top) * line_size * sizeof(float) : 0;
      kernel.function(channels, x.results, table.data(), weights,
                      results + line * x.results * channels, kernel.taps * sizeof(float*), 0,
                      offset, zeros, &range);
    }
  });
}

}  // namespace resolver_vector
