// C entry points to native/vector, for one instruction set.
#include <thread>

#include "gemm.h"
#include "strided_transpose.h"

using namespace resolver_vector;

namespace resolver_vector {
extern const Microkernels RESOLVER_MICROKERNELS;
}

static Cpu With(int threads) {
  return {{threads, [](std::function<void()> work) { std::thread(work).detach(); }},
          RESOLVER_MICROKERNELS};
}

static const ClampRange kRelu6 = {0, 6};

// With a bias, the results are also clamped as by Relu6.
extern "C" void multiply(int threads, const Index* n, const float* a, const float* b, float* c,
                         const float* bias) {
  const Gemm product = {n[1], n[2], n[3], n[4] != 0, n[5] != 0, {bias, bias ? &kRelu6 : nullptr}};
  Multiply(With(threads), product, n[0], [&](Index i) {
    return Operands{a + i * n[1] * n[3], b + i * n[3] * n[2], c + i * n[1] * n[2]};
  });
}

extern "C" void convolve(int threads, const Convolution* shape, const float* a, const float* b,
                         float* c, const float* bias) {
  Convolve(With(threads), *shape, {a, b, c}, {bias, bias ? &kRelu6 : nullptr});
}

extern "C" void depthwise(int threads, const Convolution* shape, const float* a, const float* b,
                          float* c, const float*) {
  ConvolveDepthwise(With(threads), *shape, {a, b, c});
}

// `n` is the rank, the sizes and the order.
extern "C" void transpose(int threads, const Index* n, const float* a, const float*, float* c,
                          const float*) {
  const Index *sizes = n + 1, *order = sizes + n[0];
  const std::vector<int> narrow(order, order + n[0]);
  Transpose(With(threads), TransposedDimensions({sizes, order}, narrow.data()), a, c,
            // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter)
            [](const float& element) -> const float& { return element; });
}

extern "C" void softmax(float* row, int size, int is_log) {
  RESOLVER_MICROKERNELS.softmax(row, size, is_log, row);
}
