#include "window.h"

#include <algorithm>

#include "tensorflow/core/framework/kernel_shape_util.h"

namespace resolver_fused {

std::optional<Window> Window::Of(const Node* node) {
  Window window = {NumbersOf(node, "strides"), NumbersOf(node, "dilations"),
                   NumbersOf(node, "explicit_paddings"), tf::VALID};
  if (window.dilations.empty()) window.dilations.assign(4, 1);
  const auto is_spatial = [](const std::vector<int64_t>& steps) {
    return steps.size() == 4 && steps[0] == 1 && steps[1] > 0 && steps[2] > 0 && steps[3] == 1;
  };
  const bool is_valid =
      TextOf(node, "data_format") == "NHWC" && is_spatial(window.strides) &&
      is_spatial(window.dilations) &&
      tf::GetPaddingFromString(TextOf(node, "padding"), &window.padding).ok() &&
      tf::CheckValidPadding(window.padding, window.paddings, 4, tf::FORMAT_NHWC).ok();
  window.paddings.resize(8);
  if (is_valid) return window;
  return std::nullopt;
}

Status Window::Prepare(tf::OpKernelContext& context, const tf::TensorShape& filter,
                       Index result_channels, Convolution& shape, Tensor*& results) const {
  const Tensor& images = context.input(0);
  if (images.dims() != 4 || images.dim_size(3) != filter.dim_size(2)) {
    return ShapeError("The input must be 4-dimensional, with the depth of the filter",
                      images.shape(), filter);
  }
  shape = {SizeOf(images, 0), {}, {}, SizeOf(images, 3), result_channels, 1};
  for (const int axis : {1, 2}) {
    int64_t size = 0, before = paddings[2 * axis], after = paddings[2 * axis + 1];
    TF_RETURN_IF_ERROR(tf::GetWindowedOutputSizeVerbose(
        images.dim_size(axis), filter.dim_size(axis - 1), dilations[axis], strides[axis], padding,
        &size, &before, &after));
    (axis == 1 ? shape.y : shape.x) = {
        SizeOf(images, axis), Index(filter.dim_size(axis - 1)), Index(size),
        Index(strides[axis]), Index(dilations[axis]),           Index(before)};
  }
  tf::TensorShape sizes;
  TF_RETURN_IF_ERROR(tf::TensorShape::BuildTensorShape(
      {shape.batch, shape.y.results, shape.x.results, result_channels}, &sizes));
  return context.allocate_output(0, sizes, &results);
}

}  // namespace resolver_fused
