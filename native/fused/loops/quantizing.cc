#include "quantizing.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "array_loops.h"

namespace resolver_vector {
namespace {

constexpr Index kSpareBytes = 32;

// For bytes from 0 to 255. Zero is always exact, since convolutions pad with it.
Quantization QuantizationFor(ClampRange range) {
  const float scale = range.highest / 255 - range.lowest / 255;
  if (!std::isfinite(scale)) return {0, NAN};
  if (scale < FLT_MIN) return {0, 1};
  return {static_cast<int32_t>(0.5f - range.lowest / scale), scale};
}

}  // namespace

QuantizedArrays::QuantizedArrays(const ThreadPool& pool, const float* values, Index count,
                                 Index size, Operand operand)
    : bytes_(new char[count * size + kSpareBytes]), quantizations_(count) {
  const ArrayLoops& loops = BestArrayLoops();
  const int lowest = operand == Operand::kSignedByte ? -128 : 0;
  const auto write = [&](Quantization quantization, Index first, Index end) {
    loops.quantize(values + first, end - first, 1 / quantization.scale, quantization.zero_point,
                   lowest, bytes_.get() + first);
  };
  const int threads = pool.ThreadsFor(kElementCost * count * size);
  if (count >= threads) {
    pool.ParallelFor(threads, threads, [&](Index part) {
      for (Index i = count * part / threads; i < count * (part + 1) / threads; ++i) {
        quantizations_[i] = QuantizationFor(loops.range(values + i * size, size));
        write(quantizations_[i], i * size, (i + 1) * size);
      }
    });
  }
  // With fewer arrays than threads, the threads share each one.
  for (Index i = 0; count < threads && i < count; ++i) {
    const auto start = [&](Index part) {
      return i * size + size / threads * part + (part == threads ? size % threads : 0);
    };
    std::vector<ClampRange> ranges(threads);
    pool.ParallelFor(threads, threads, [&](Index part) {
      ranges[part] = loops.range(values + start(part), start(part + 1) - start(part));
    });
    std::vector<float> ends;
    for (const ClampRange range : ranges) ends.insert(ends.end(), {range.lowest, range.highest});
    quantizations_[i] = QuantizationFor(loops.range(ends.data(), ends.size()));
    pool.ParallelFor(threads, threads,
                     [&](Index part) { write(quantizations_[i], start(part), start(part + 1)); });
  }
  for (Quantization& quantization : quantizations_) quantization.zero_point += lowest;
}

std::vector<float> QuantizedArrays::Errors(const float* values, Index size, Operand operand) const {
  std::vector<float> errors(values, values + quantizations_.size() * size);
  Index place = 0;
  for (const Quantization quantization : quantizations_) {
    for (const Index end = place + size; place < end; ++place) {
      const uint8_t byte = bytes_[place];
      const int level = operand == Operand::kSignedByte && byte > 127 ? byte - 256 : byte;
      errors[place] -= (level - quantization.zero_point) * quantization.scale;
    }
  }
  return errors;
}

}  // namespace resolver_vector
