// C entry points to templates/vector, for one instruction set.
#include <thread>

#include "products.h"

using namespace resolver_vector;

namespace resolver_vector {
extern const Loops RESOLVER_LOOPS;
}

static Machine With(int threads) {
  return {RESOLVER_LOOPS, threads, [](std::function<void()> work) { std::thread(work).detach(); }};
}

static const Range kRelu6 = {0, 6};

// With a bias, the results are also clamped as by Relu6.
extern "C" void multiply(int threads, const Index* n, const float* a, const float* b, float* c,
                         const float* bias) {
  const Product product = {n[1], n[2], n[3], n[4] != 0, n[5] != 0, {bias, bias ? &kRelu6 : nullptr}};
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
