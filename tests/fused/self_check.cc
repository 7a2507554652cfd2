// Compares the products, convolutions and chains of native/fused/loops with plain loops, on
// seeded shapes. Each input ends where an unreadable page starts. On x86-64, the argument is how
// many of kFeatures the processor is said to have.
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

#include "fused/loops/packed_product.h"
#include "fused/loops/row_program.h"
#include "fused/loops/windows.h"
#include "tensorflow/tsl/platform/cpu_info.h"

using namespace resolver_vector;

namespace {

using namespace tsl::port;
constexpr CPUFeature kFeatures[] = {FMA, AVX2, AVX512F, AVX512BW, AVX512DQ, AVX512VL, AVX512_VNNI};
int feature_count = 0;
// NOLINTNEXTLINE(bugprone-random-generator-seed): the shapes must be the same in each run.
std::minstd_rand random_numbers(1);

Index Between(Index low, Index high) { return low + random_numbers() % (high - low + 1); }

// It is never freed.
float* BeforeGuard(Index count) {
  constexpr Index kPage = 1 << 16;
  const Index size = RoundUp(count * sizeof(float), kPage);
  char* const first = static_cast<char*>(
      mmap(nullptr, size + kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(first + size, kPage, PROT_NONE);
  float* const floats = reinterpret_cast<float*>(first + size) - count;
  std::generate_n(floats, count, [] { return Between(-80, 120) / 100.0f; });
  return floats;
}

Axis RandomAxis(Index largest_filter, Index stride, Index largest_dilation) {
  Axis axis = {Between(1, 9), Between(1, largest_filter),   0,
               stride,        Between(1, largest_dilation), 0};
  axis.padding_before = Between(0, axis.filter - 1);
  axis.results = CeilDiv(axis.image, stride);
  return axis;
}

// The error as a share of the results. A depthwise filter has no axis for the input channels.
double Error(const Convolution& shape, const float* images, const std::vector<float>& filter,
             const float* biases, ClampRange range, const float* results) {
  const Axis &y = shape.y, &x = shape.x;
  const Index outputs = shape.result_channels, inputs = shape.image_channels / shape.groups;
  double errors = 0, squares = 1;
  for (Index i = 0; i < shape.batch * y.results * x.results * outputs; ++i) {
    const Index pixel = i / outputs, output = i % outputs, line = pixel / x.results;
    double sum = biases[output];
    for (Index k = 0; k < y.filter * x.filter * inputs; ++k) {
      const Index row =
          line % y.results * y.stride - y.padding_before + k / inputs / x.filter * y.dilation;
      const Index column =
          pixel % x.results * x.stride - x.padding_before + k / inputs % x.filter * x.dilation;
      if (row < 0 || row >= y.image || column < 0 || column >= x.image) continue;
      const Index place = (line / y.results * y.image + row) * x.image + column;
      const Index channel = shape.groups > 1 ? output : k % inputs;
      sum += images[place * shape.image_channels + channel] * filter[k * outputs + output];
    }
    errors += std::pow(std::clamp<double>(sum, range.lowest, range.highest) - results[i], 2);
    squares += sum * sum;
  }
  return std::sqrt(errors / squares);
}

enum Kind { kFloats, kBytes, kRefinedBytes, kDepthwise };

bool IsRight(Kind kind, bool is_pointwise) {
  const Index stride = is_pointwise ? 1 : Between(1, 2), largest = is_pointwise ? 1 : 5;
  const Index dilation = kind == kDepthwise ? 1 : 2;
  const Index inputs =
      kind == kDepthwise ? 4 * Between(1, 11) : Between(1, is_pointwise ? 500 : 20);
  const Index outputs = kind == kDepthwise ? inputs : Between(1, 140),
              groups = kind == kDepthwise ? inputs : 1;
  const Convolution shape = {Between(1, 2),
                             RandomAxis(largest, stride, dilation),
                             RandomAxis(largest, stride, dilation),
                             inputs,
                             outputs,
                             groups};
  const Index taps = shape.y.filter * shape.x.filter, depth = taps * inputs / groups;
  const float* const images = BeforeGuard(shape.batch * shape.y.image * shape.x.image * inputs);
  const float* const biases = BeforeGuard(outputs);
  float* const results = BeforeGuard(shape.batch * shape.y.results * shape.x.results * outputs);
  const std::vector<float> scales(outputs, 1 / 64.0f);
  std::vector<int8_t> bytes(depth * outputs);
  std::generate(bytes.begin(), bytes.end(), [] { return Between(-127, 127); });
  std::vector<float> filter(bytes.begin(), bytes.end());
  for (float& weight : filter) weight *= scales[0];
  const ClampRange range = {-3, 2};
  const ThreadPool pool = {1, nullptr};

  if (kind == kDepthwise) {
    if (!DepthwiseFilter::IsSupported(taps, inputs)) return true;
    DepthwiseFilter(filter.data(), biases, taps, inputs)
        .Convolve(pool, shape, images, range, results);
    return Error(shape, images, filter, biases, range, results) < 1e-5;
  }
  std::vector<float> floats = filter, unpacked(filter.size());
  void* const plain = kind == kFloats ? static_cast<void*>(floats.data()) : bytes.data();
  PackedMatrix packed(pool, kind == kFloats ? BestFloatGemm : BestInt8Gemm,
                      {plain, depth, outputs, outputs, 1}, biases, scales.data(), true);
  packed.refines = kind == kRefinedBytes;
  ConvolvePacked(pool, shape, images, packed, range, results);
  if (kind == kFloats) packed.Unpack({unpacked.data(), depth, outputs, outputs, 1});
  const double error = Error(shape, images, filter, biases, range, results);
  return kind == kFloats ? error < 1e-5 && unpacked == filter
                         : error < (kind == kBytes ? 0.01 : 1e-4);
}

constexpr Index kRank = 4;
using Shape = std::array<Index, kRank>;

Index SizeOf(const Shape& shape) { return shape[0] * shape[1] * shape[2] * shape[3]; }

// The element of an input that is broadcast to this place of the result.
float Broadcast(const RowValue& input, const Shape& result, Index place) {
  Index offset = 0, stride = 1;
  for (Index axis = kRank; axis--;) {
    offset += place % result[axis] % input.shape[axis] * stride;
    stride *= input.shape[axis], place /= result[axis];
  }
  return input.data[offset];
}

// Computes (a - mean(a)) * b + c, or (a - a * a) * b + c, with inputs that each lack some axes.
bool IsChainRight(bool has_mean, int threads) {
  constexpr Index kWidths[] = {1, 16, 37, 300, 1024, 2500};
  const Shape full = {Between(1, 3), Between(1, 3), Between(1, 40), kWidths[Between(0, 5)]};
  Shape shapes[7];
  const std::vector<Step> steps = {
      {},
      {},
      {},
      {has_mean ? std::nullopt : std::optional(Operation::kSquare), 0, 0},
      {Operation::kSub, 0, 3},
      {Operation::kMul, 4, 1},
      {Operation::kAdd, 5, 2}};
  std::vector<RowValue> values;
  for (const Step& step : steps) {
    Shape& shape = shapes[values.size()];
    for (Index axis = 0; axis < kRank; ++axis) {
      shape[axis] = step.a >= 0     ? std::max(shapes[step.a][axis], shapes[step.b][axis])
                    : Between(0, 2) ? full[axis]
                                    : 1;
    }
    if (step.a >= 0 && !step.operation) shape.back() = 1;
    values.push_back({shape.data(), step.a < 0 ? BeforeGuard(SizeOf(shape)) : nullptr});
  }
  const Shape& shape = shapes[6];
  float* const results = BeforeGuard(SizeOf(shape));
  // No helper ever comes, so this thread computes the share of each.
  RunSteps({threads, [](const auto&) {}}, steps, values, kRank, results);
  const Index width = shape.back();
  for (Index first = 0; first < SizeOf(shape); first += width) {
    double sum = 0;
    for (Index i = first; i < first + width; ++i) sum += Broadcast(values[0], shape, i);
    for (Index i = first; i < first + width; ++i) {
      const double a = Broadcast(values[0], shape, i), b = Broadcast(values[1], shape, i);
      const double expected =
          (a - (has_mean ? sum / width : a * a)) * b + Broadcast(values[2], shape, i);
      if (!(std::abs(results[i] - expected) < 1e-5)) return false;
    }
  }
  return true;
}

}  // namespace

bool tsl::port::TestCPUFeature(CPUFeature feature) {
  return std::count(kFeatures, kFeatures + feature_count, feature);
}

int main(int count, char** arguments) {
  feature_count = count > 1 ? std::strtol(arguments[1], nullptr, 10) : 0;
  int wrong = 0;
  for (int number = 0; number < 160; ++number) {
    if (IsRight(Kind(number % 4), number / 4 % 2)) continue;
    std::printf("Case %d is wrong.\n", number);
    ++wrong;
  }
  for (int number = 0; number < 200; ++number) {
    if (IsChainRight(number % 2, 1 + number % 3)) continue;
    std::printf("Chain %d is wrong.\n", number);
    ++wrong;
  }
  return wrong > 0;
}
