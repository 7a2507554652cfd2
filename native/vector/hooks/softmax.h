// Overrides Softmax and LogSoftmax.
#include "device.h"
#include "tensorflow/core/kernels/softmax_op_functor.h"

template <>
struct tensorflow::functor::SoftmaxEigenImpl<Eigen::ThreadPoolDevice, float> {
  using ResolverOverride = void;

  static void Compute(const Eigen::ThreadPoolDevice& device, TTypes<float>::ConstMatrix logits,
                      TTypes<float>::Matrix results, bool is_log) {
    using namespace resolver_vector;
    const Index rows = logits.dimension(0), size = logits.dimension(1);
    const Cpu cpu = CpuOf(device);
    const int threads = cpu.ThreadsFor(2 * kElementCost * logits.size());
    const Index share = (rows + threads - 1) / threads;
    cpu.ParallelFor(threads, threads, [&](Index task) {
      for (Index row = task * share; row < std::min(rows, (task + 1) * share); ++row) {
        cpu.microkernels.softmax(logits.data() + row * size, size, is_log,
                                 results.data() + row * size);
      }
    });
  }
};
