#include <algorithm>

#include "fused/loops/lstm.h"
#include "layers.h"

namespace resolver_fused {
namespace {

// The positions in the definition of BlockLSTM.
enum Input { kSteps, kX, kFirstCs, kFirstH, kWeights, kPeepI, kPeepF, kPeepO, kBias };
enum Output { kCs = 1, kH = 6 };

class Lstm : public Computation {
 public:
  Status Run(tf::OpKernelContext& context) const override {
    const Tensor &length = context.input(kSteps), &x = context.input(kX);
    const Index cells = packing.split_rows;
    if (x.dims() != 3 || x.dim_size(2) + cells != packing.depth()) {
      return ShapeError("x must be 3D, and fit the weights", x.shape(), packing.shape);
    }
    const Index batch = SizeOf(x, 1);
    for (const Input state : {kFirstCs, kFirstH}) {
      const Tensor& given = context.input(state);
      if (given.dims() != 2 || given.dim_size(0) != batch || given.dim_size(1) != cells) {
        return ShapeError("A state must be [batch_size, cell_size]", given.shape(), {batch, cells});
      }
    }
    const int64_t steps = length.dims() == 0 ? *static_cast<const int64_t*>(length.data()) : -1;
    if (steps < 0 || steps > x.dim_size(0)) {
      return ShapeError("seq_len_max must be a scalar, up to the length of x", length.shape(),
                        x.shape());
    }
    float* outputs[2];
    for (const int port : {0, 1}) {
      Tensor* output = nullptr;
      TF_RETURN_IF_ERROR(context.allocate_output(port, {x.dim_size(0), batch, cells}, &output));
      outputs[port] = FloatsOf(*output);
      std::fill(outputs[port] + steps * batch * cells, outputs[port] + output->NumElements(), 0.0f);
    }
    if (steps == 0 || batch == 0) return {};
    const ThreadPool pool = PoolOf(context);
    Weights::Matrices matrices;
    TF_RETURN_IF_ERROR(weights->Get(pool, matrices));
    RunLstm(pool, cell, matrices->front(), matrices->back(),
            {Index(steps), batch, FloatsOf(x), FloatsOf(context.input(kFirstCs)),
             FloatsOf(context.input(kFirstH)), outputs[0], outputs[1]});
    return {};
  }

  LstmCell cell = {};
  Packing packing;
  tf::core::RefCountPtr<Weights> weights;
};

}  // namespace

Computation* FuseLstm(Fusion& fusion, PackedMatrix::KernelChoice kernel) {
  const Node* const root = fusion.root;
  const std::optional<Tensor> biases = fusion.AbsorbConstant(root, kBias);
  if (FlagOf(root, "use_peephole") || !biases || biases->NumElements() == 0) return nullptr;
  tf::core::RefCountPtr<Lstm> lstm(new Lstm);
  lstm->cell.is_icfo = root->type_string() == "BlockLSTM";
  tf::TryGetNodeAttr(root->attrs(), "forget_bias", &lstm->cell.forget_bias);
  tf::TryGetNodeAttr(root->attrs(), "cell_clip", &lstm->cell.cell_clip);
  Packing& packing = lstm->packing;
  packing.kernel = kernel, packing.biases = *biases;
  const Node* const source = Weights::AbsorbSource(fusion, kWeights, packing);
  if (!source || packing.shape.dims() != 2 || packing.columns() % 4) return nullptr;
  packing.split_rows = packing.columns() / 4;
  if (packing.split_rows >= packing.depth()) return nullptr;
  lstm->weights = Weights::Claim(*fusion.resources, source, packing);
  for (const Input input : {kSteps, kX, kFirstCs, kFirstH}) fusion.AddInput(root, input);
  // The unused peepholes still wait for whatever computes them, unless they are constants.
  for (const Input input : {kPeepI, kPeepF, kPeepO}) {
    if (!fusion.Absorb(root, input, "Const")) fusion.AddInput(root, input);
  }
  fusion.ports = {kCs, kH};
  return lstm->weights ? lstm.release() : nullptr;
}

}  // namespace resolver_fused
