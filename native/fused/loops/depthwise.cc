// Depthwise convolutions by XNNPACK's kernels, which read each tap through a table of pointers.
#include <algorithm>
#include <cstdint>
#include <cstring>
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

// Filters are small, so they are packed for each call.
const float* Pack(const DepthwiseKernel& kernel, const float* filter, const float* biases,
                  Index taps, Index channels, std::vector<float>& memory) {
  memory.resize(kFloatsPerCacheLine + (1 + kernel.taps) * RoundUp(channels, kernel.width));
  float* const packed = AtCacheLine(memory.data());
  for (Index first = 0; first < channels; first += kernel.width) {
    float* const to = packed + first * (1 + kernel.taps);
    const Index size = std::min(kernel.width, channels - first) * sizeof(float);
    if (biases) std::memcpy(to, biases + first, size);
    for (Index tap = 0; tap < taps; ++tap) {
      std::memcpy(to + (1 + tap) * kernel.width, filter + tap * channels + first, size);
    }
  }
  return packed;
}

}  // namespace

// With a partial vector of channels, the kernels for ARM would read past the end of the image.
bool CanConvolveChannels(Index taps, Index channels) {
  return taps <= kManyTaps && channels % 4 == 0 && KernelFor(taps).function;
}

void ConvolveChannels(const ThreadPool& pool, const Convolution& shape, const Operands& operands,
                      const float* biases, ClampRange range) {
  const Axis &y = shape.y, &x = shape.x;
  const Index channels = shape.image_channels, taps = y.filter * x.filter;
  const Index lines = shape.batch * y.results, line_size = x.image * channels;
  const DepthwiseKernel kernel = KernelFor(taps);
  std::vector<float> memory;
  const float* const weights = Pack(kernel, operands.b, biases, taps, channels, memory);
  const std::vector<float> zeros(RoundUp(channels, kernel.width));
  const int threads = pool.ThreadsFor(4.0 * lines * x.results * channels * taps);
  pool.ParallelFor(threads, threads, [&](Index part) {
    std::vector<const float*> table(x.results * kernel.taps, zeros.data());
    // A line whose filter lies inside the image reuses the table of the last such line.
    Index table_top = -1;
    for (Index line = lines * part / threads; line < lines * (part + 1) / threads; ++line) {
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
              *pointer++ =
                  is_pixel ? operands.a + (first + i) * line_size + j * channels : zeros.data();
            }
          }
        }
        table_top = is_inside ? first : -1;
      }
      const Index offset = is_inside ? (first - table_top) * line_size * sizeof(float) : 0;
      kernel.function(channels, x.results, table.data(), weights,
                      operands.c + line * x.results * channels, kernel.taps * sizeof(float*), 0,
                      offset, zeros.data(), &range);
    }
  });
}

}  // namespace resolver_vector
