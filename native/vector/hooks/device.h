// Each header of this folder is forced into some of TensorFlow's kernels, ahead of their own code.
// It specializes the template by which they call Eigen, for floats unless it says otherwise. Their
// checks of arguments stay as they are.
#ifndef RESOLVER_VECTOR_HOOKS_DEVICE_H_
#define RESOLVER_VECTOR_HOOKS_DEVICE_H_

#include "../products.h"
#include "tensorflow/core/framework/op_kernel.h"

namespace resolver_vector {

inline Workers WorkersOf(const Eigen::ThreadPoolDevice& device) {
  return {device.numThreads(),
          [&device](std::function<void()> work) { device.getPool()->Schedule(std::move(work)); }};
}

inline Machine MachineOf(const Eigen::ThreadPoolDevice& device) {
  return {WorkersOf(device), BestLoops()};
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
