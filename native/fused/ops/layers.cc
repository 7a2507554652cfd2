#include "layers.h"

#include "fused/loops/array_loops.h"
#include "fused/loops/packed_product.h"
#include "window.h"

// Packed weights are read in order, and gain little from huge pages. In a virtual machine, those
// can double the time to load a model. This overrides static/huge_pages.cc.
extern "C" {
bool resolver_wants_huge_pages = false;
}

namespace resolver_fused {
namespace {

class Layer : public Computation {
 public:
  Status Run(tf::OpKernelContext& context) const override {
    const Tensor& input = context.input(0);
    Convolution shape;
    Tensor* results = nullptr;
    if (window) {
      TF_RETURN_IF_ERROR(
          window->Prepare(context, packing.shape, packing.columns(), shape, results));
    } else if (input.dims() == 2 && input.dim_size(1) == packing.depth()) {
      TF_RETURN_IF_ERROR(
          context.allocate_output(0, {input.dim_size(0), packing.columns()}, &results));
    } else {
      return ShapeError("Matrix size-incompatible", input.shape(), packing.shape);
    }
    const ThreadPool pool = PoolOf(context);
    Weights::Matrices matrices;
    TF_RETURN_IF_ERROR(weights->Get(pool, matrices));
    float* const first = FloatsOf(*results);
    if (window) {
      ConvolvePacked(pool, shape, FloatsOf(input), matrices->front(), range, first);
    } else {
      MultiplyPacked(pool, FloatsOf(input), SizeOf(input, 0), matrices->front(), range, first);
    }
    if (activation) {
      BestArrayLoops().apply(*activation, {first}, {&slope, true}, {Index(results->NumElements())},
                             first);
    }
    return {};
  }

  // Reads the bias and the activation of a _FusedMatMul or a _FusedConv2D.
  bool AbsorbFusedOps(Fusion& fusion) {
    std::vector<std::string> ops;
    tf::TryGetNodeAttr(fusion.root->attrs(), "fused_ops", &ops);
    if (ops.empty() || ops.size() > 2 || ops[0] != "BiasAdd" || fusion.root->num_inputs() != 3) {
      return false;
    }
    const std::optional<Tensor> biases = fusion.AbsorbConstant(fusion.root, 2);
    if (!biases || biases->dtype() != tf::DT_FLOAT || biases->NumElements() == 0) return false;
    packing.biases = *biases;
    tf::TryGetNodeAttr(fusion.root->attrs(), "leakyrelu_alpha", &slope);
    if (ops.back() == "Relu" || ops.back() == "Relu6") range.lowest = 0;
    if (ops.back() == "Relu6") range.highest = 6;
    if (ops.back() == "Elu") activation = Operation::kElu;
    if (ops.back() == "LeakyRelu") activation = Operation::kLeakyRelu;
    return ops.size() == 1 || range.lowest == 0 || activation;
  }

  Packing packing;
  tf::core::RefCountPtr<Weights> weights;
  // A dense layer has none.
  std::optional<Window> window;
  ClampRange range;
  // One that is no clamp.
  std::optional<Operation> activation;
  float slope = 0;
};

}  // namespace

Computation* FuseLayer(Fusion& fusion, PackedMatrix::KernelChoice kernel) {
  const Node* const root = fusion.root;
  const std::string& op = root->type_string();
  if (op == "BlockLSTM" || op == "BlockLSTMV2") return FuseLstm(fusion, kernel);
  const bool is_dense = op == "MatMul" || op == "_FusedMatMul";
  if (!is_dense && op != "Conv2D" && op != "_FusedConv2D") return nullptr;

  tf::core::RefCountPtr<Layer> layer(new Layer);
  Packing& packing = layer->packing;
  packing.kernel = kernel, packing.is_transposed = FlagOf(root, "transpose_b");
  if (!is_dense) layer->window = Window::Of(root);
  if (is_dense ? FlagOf(root, "transpose_a") : !layer->window) return nullptr;
  if (op[0] == '_' && !layer->AbsorbFusedOps(fusion)) return nullptr;
  const Node* const source = Weights::AbsorbSource(fusion, 1, packing);
  if (!source || packing.shape.dims() != (is_dense ? 2 : 4)) return nullptr;
  layer->weights = Weights::Claim(*fusion.resources, source, packing);
  fusion.AddInput(root, 0);
  return layer->weights ? layer.release() : nullptr;
}

}  // namespace resolver_fused
