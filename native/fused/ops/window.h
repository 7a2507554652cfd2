// The strides and the padding of a convolution or a pooling, from the attributes of its node.
#ifndef RESOLVER_FUSED_OPS_WINDOW_H_
#define RESOLVER_FUSED_OPS_WINDOW_H_

#include "fusion.h"
#include "tensorflow/core/util/padding.h"

namespace resolver_fused {

struct Window {
  // Empty if the node is not NHWC, or its own kernel would refuse the attributes.
  static std::optional<Window> Of(const Node* node);

  // Checks the images in input 0, and allocates output 0. `filter` is HWIO, and the images must
  // have its input channels.
  Status Prepare(tf::OpKernelContext& context, const tf::TensorShape& filter, Index result_channels,
                 Convolution& shape, Tensor*& results) const;

  // In the order of the axes. The paddings come before and after each.
  std::vector<int64_t> strides, dilations, paddings;
  tf::Padding padding;
};

}  // namespace resolver_fused

#endif  // RESOLVER_FUSED_OPS_WINDOW_H_
