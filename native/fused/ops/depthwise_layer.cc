// A depthwise convolution, and the BiasAdd and the Relu or Relu6 that may follow it.
#include "fused/loops/windows.h"
#include "window.h"

namespace resolver_fused {
namespace {

class Depthwise : public Computation {
 public:
  Depthwise(Window window, const Tensor& filter, const float* biases, ClampRange range)
      : window_(std::move(window)),
        filter_shape_(filter.shape()),
        filter_(FloatsOf(filter), biases, SizeOf(filter, 0) * SizeOf(filter, 1), SizeOf(filter, 2)),
        range_(range) {}

  Status Run(tf::OpKernelContext& context) const override {
    Convolution shape;
    Tensor* results = nullptr;
    TF_RETURN_IF_ERROR(
        window_.Prepare(context, filter_shape_, filter_shape_.dim_size(2), shape, results));
    if (results->NumElements() == 0) return {};
    filter_.Convolve(PoolOf(context), shape, FloatsOf(context.input(0)), range_,
                     FloatsOf(*results));
    return {};
  }

 private:
  const Window window_;
  const tf::TensorShape filter_shape_;
  const DepthwiseFilter filter_;
  const ClampRange range_;
};

Computation* FuseDepthwise(Fusion& fusion) {
  constexpr char kConvolution[] = "DepthwiseConv2dNative";
  ClampRange range;
  std::optional<Tensor> biases;
  const Node* node = fusion.root;
  if (node->type_string() == "Relu" || node->type_string() == "Relu6") {
    range.lowest = 0;
    if (node->type_string() == "Relu6") range.highest = 6;
    const Node* const addition = fusion.Absorb(node, 0, "BiasAdd");
    node = addition ? addition : fusion.Absorb(node, 0, kConvolution);
  }
  if (node && node->type_string() == "BiasAdd") {
    biases = fusion.AbsorbConstant(node, 1);
    if (!biases || TextOf(node, "data_format") != "NHWC") return nullptr;
    node = fusion.Absorb(node, 0, kConvolution);
  }
  if (!node || node->type_string() != kConvolution) return nullptr;
  const std::optional<Window> window = Window::Of(node);
  const std::optional<Tensor> filter = fusion.AbsorbConstant(node, 1);
  const bool is_supported =
      window && filter && filter->dims() == 4 && filter->NumElements() > 0 &&
      SizeOf(*filter, 3) == 1 && window->strides[1] == window->strides[2] &&
      window->dilations == std::vector<int64_t>(4, 1) &&
      (!biases || biases->shape() == tf::TensorShape({filter->dim_size(2)})) &&
      DepthwiseFilter::IsSupported(SizeOf(*filter, 0) * SizeOf(*filter, 1), SizeOf(*filter, 2));
  if (!is_supported) return nullptr;
  fusion.AddInput(node, 0);
  return new Depthwise(*window, *filter, biases ? FloatsOf(*biases) : nullptr, range);
}

const Registration depthwise_layers("depthwise", FuseDepthwise);

}  // namespace
}  // namespace resolver_fused
