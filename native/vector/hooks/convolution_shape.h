// The shape of a convolution, from its tensors and attributes.
#ifndef RESOLVER_VECTOR_HOOKS_CONVOLUTION_SHAPE_H_
#define RESOLVER_VECTOR_HOOKS_CONVOLUTION_SHAPE_H_

#include "device.h"
#include "tensorflow/core/util/padding.h"

namespace resolver_vector {

struct Window {
  int strides[2], dilations[2];
  tensorflow::Padding padding;
  const std::vector<int64_t>& explicit_paddings;
};

inline Convolution ShapeOf(const tensorflow::Tensor& images, const tensorflow::Tensor& filter,
                           const tensorflow::Tensor& results, const Window& window) {
  const auto along = [&](int i) {
    Axis axis = {SizeOf(images, 1 + i), SizeOf(filter, i),   SizeOf(results, 1 + i),
                 window.strides[i],     window.dilations[i], 0};
    if (window.padding == tensorflow::EXPLICIT) {
      axis.padding_before = window.explicit_paddings[2 + 2 * i];
    } else if (window.padding == tensorflow::SAME) {
      const Index reach = (axis.results - 1) * axis.stride + (axis.filter - 1) * axis.dilation + 1;
      axis.padding_before = std::max<Index>(reach - axis.image, 0) / 2;
    }
    return axis;
  };
  return {SizeOf(images, 0), along(0),           along(1),
          SizeOf(images, 3), SizeOf(results, 3), SizeOf(images, 3) / SizeOf(filter, 2)};
}

}  // namespace resolver_vector

#endif  // RESOLVER_VECTOR_HOOKS_CONVOLUTION_SHAPE_H_
