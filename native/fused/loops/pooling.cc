// XNNPACK's kernels for max pooling are not used: a NaN makes them lose other values of its window.
#include <algorithm>
#include <vector>

#include "array_loops.h"
#include "windows.h"

namespace resolver_vector {

void MaxPool(const ThreadPool& pool, const Convolution& shape, const float* images,
             bool pads_with_zeros, float* results) {
  const Axis &y = shape.y, &x = shape.x;
  const Index channels = shape.image_channels, lines = shape.batch * y.results;
  const ArrayLoops& loops = BestArrayLoops();
  const std::vector<float> zeros(channels);
  const int threads = pool.ThreadsFor(4.0 * lines * x.results * channels * y.filter * x.filter);
  pool.ParallelFor(threads, threads, [&](Index part) {
    std::vector<const float*> pixels;
    for (Index line = lines * part / threads; line < lines * (part + 1) / threads; ++line) {
      const float* const image = images + line / y.results * y.image * x.image * channels;
      const Index top = line % y.results * y.stride - y.padding_before;
      for (Index column = 0; column < x.results; ++column) {
        const Index left = column * x.stride - x.padding_before;
        pixels.clear();
        for (Index i = std::max<Index>(top, 0); i < std::min(top + y.filter, y.image); ++i) {
          for (Index j = std::max<Index>(left, 0); j < std::min(left + x.filter, x.image); ++j) {
            pixels.push_back(image + (i * x.image + j) * channels);
          }
        }
        if (pads_with_zeros && Index(pixels.size()) < y.filter * x.filter) {
          pixels.push_back(zeros.data());
        }
        loops.maximum(pixels.data(), pixels.size(), channels,
                      results + (line * x.results + column) * channels);
      }
    }
  });
}

}  // namespace resolver_vector
