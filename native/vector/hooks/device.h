// Helpers for the hooks in this folder. A hook is a header that is included ahead of one of
// TensorFlow's kernels. It specializes the template through which that kernel calls Eigen, for
// float unless it says otherwise. The kernel's own argument checks still run.
//
// Each specialization has the member type `ResolverOverride`, by which static/check_overrides.h
// confirms that the compiler chose it.
#ifndef RESOLVER_VECTOR_HOOKS_DEVICE_H_
#define RESOLVER_VECTOR_HOOKS_DEVICE_H_

#include "../gemm.h"
#include "tensorflow/core/framework/op_kernel.h"

namespace resolver_vector {

inline ThreadPool ThreadPoolOf(const Eigen::ThreadPoolDevice& device) {
  return {device.numThreads(),
          [&device](std::function<void()> work) { device.getPool()->Schedule(std::move(work)); },
          device.getPool()};
}

inline Cpu CpuOf(const Eigen::ThreadPoolDevice& device) {
  return {ThreadPoolOf(device), BestMicrokernels()};
}

inline Operands OperandsOf(const tensorflow::Tensor& a, const tensorflow::Tensor& b,
                           tensorflow::Tensor* c) {
  return {static_cast<const float*>(a.data()), static_cast<const float*>(b.data()),
          static_cast<float*>(c->data())};
}

inline Index SizeOf(const tensorflow::Tensor& tensor, int dimension) {
  return tensor.dim_size(dimension);
}

}  // namespace resolver_vector

#endif  // RESOLVER_VECTOR_HOOKS_DEVICE_H_
