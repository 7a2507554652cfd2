// A depthwise convolution, and the BiasAdd and the Relu or Relu6 that may follow it.
#include "fused/loops/windows.h"
#include "window.h"

namespace resolver_fused {
namespace {

class Depthwise : public Computation {
 public:
  Status Run(tf::OpKernelContext& context) const override {
    const Tensor& filter = context.input(1);
    if (filter.shape() != filter_shape) {
      return ShapeError("The filter does not have its declared shape", filter.shape(),
                        filter_shape);
    }
    Convolution shape;
    Tensor* results = nullptr;
    TF_RETURN_IF_ERROR(window.Prepare(context, filter_shape, SizeOf(filter, 2), shape, results));
    if (results->NumElements() == 0) return {};
    ConvolveChannels(PoolOf(context), shape, OperandsOf(context.input(0), filter, results),
                     biases ? FloatsOf(*biases) : nullptr, range);
    return {};
  }

  Window window;
  tf::TensorShape filter_shape;
  std::optional<Tensor> biases;
  ClampRange range;
};

// The shape of a constant, or the one that a variable is declared with.
const tf::TensorShapeProto* DeclaredShape(const Node* node) {
  if (node->type_string() == "ReadVariableOp") node = ProducerOf(node, 0);
  if (!node->IsConstant() && node->type_string() != "VarHandleOp") return nullptr;
  const tf::AttrValue* const value = node->attrs().Find(node->IsConstant() ? "value" : "shape");
  if (!value) return nullptr;
  return node->IsConstant() ? &value->tensor().tensor_shape() : &value->shape();
}

Computation* FuseDepthwise(Fusion& fusion) {
  constexpr char kConvolution[] = "DepthwiseConv2dNative";
  tf::core::RefCountPtr<Depthwise> layer(new Depthwise);
  const Node* node = fusion.root;
  if (node->type_string() == "Relu" || node->type_string() == "Relu6") {
    layer->range.lowest = 0;
    if (node->type_string() == "Relu6") layer->range.highest = 6;
    const Node* const addition = fusion.Absorb(node, 0, "BiasAdd");
    node = addition ? addition : fusion.Absorb(node, 0, kConvolution);
  }
  if (node && node->type_string() == "BiasAdd") {
    layer->biases = fusion.AbsorbConstant(node, 1);
    if (!layer->biases || TextOf(node, "data_format") != "NHWC") return nullptr;
    node = fusion.Absorb(node, 0, kConvolution);
  }
  if (!node || node->type_string() != kConvolution) return nullptr;
  const std::optional<Window> window = Window::Of(node);
  const tf::TensorShapeProto* const declared = DeclaredShape(ProducerOf(node, 1));
  if (!window || !declared || !tf::TensorShape::IsValid(*declared)) return nullptr;
  const tf::TensorShape filter(*declared);
  const bool is_supported =
      filter.dims() == 4 && filter.num_elements() > 0 && filter.dim_size(3) == 1 &&
      window->strides[1] == window->strides[2] && window->dilations == std::vector<int64_t>(4, 1) &&
      (!layer->biases || layer->biases->shape() == tf::TensorShape({filter.dim_size(2)})) &&
      CanConvolveChannels(filter.dim_size(0) * filter.dim_size(1), filter.dim_size(2));
  if (!is_supported) return nullptr;
  layer->window = *window, layer->filter_shape = filter;
  fusion.AddInput(node, 0);
  fusion.AddInput(node, 1);
  return layer.release();
}

const Registration depthwise_layers("depthwise", FuseDepthwise);

}  // namespace
}  // namespace resolver_fused
