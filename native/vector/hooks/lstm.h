// Overrides BlockLSTM. TensorFlow's kernel reads all the weights in every time step, which
// dominates its time for a small batch. This one multiplies the inputs of all steps in one GEMM, so
// it reads the input weights once.
#include "device.h"
#include "tensorflow/core/kernels/rnn/lstm_ops.h"

namespace tensorflow {

template <typename Device, typename T, bool UsesCuBlas, GateLayout Layout>
class BlockLSTMOp;

// Reuses TensorFlow's argument checks. No CPU kernel uses cuBLAS, so that instantiation is free:
// its cell is specialized below to do nothing, and what remains checks the arguments and allocates
// the outputs.
template <GateLayout Layout>
using BlockLSTMChecks = BlockLSTMOp<Eigen::ThreadPoolDevice, float, true, Layout>;

template <GateLayout Layout>
struct functor::LSTMBlockCellFprop<Eigen::ThreadPoolDevice, float, true, Layout> : LSTMBlockCell {
  using LSTMBlockCell::LSTMBlockCell;
  template <typename... Arguments>
  void operator()(const Arguments&...) {}
};

template <GateLayout Layout>
class BlockLSTMOp<Eigen::ThreadPoolDevice, float, false, Layout> : public BlockLSTMChecks<Layout> {
 public:
  using ResolverOverride = void;

  explicit BlockLSTMOp(OpKernelConstruction* context) : BlockLSTMChecks<Layout>(context) {
    // BlockLSTMV2 has no such attribute.
    TryGetNodeAttr(context->def(), "forget_bias", &forget_bias_);
    OP_REQUIRES_OK(context, context->GetAttr("cell_clip", &cell_clip_));
    OP_REQUIRES_OK(context, context->GetAttr("use_peephole", &has_peepholes_));
  }

  void Compute(OpKernelContext* context) override {
    using namespace resolver_vector;
    BlockLSTMChecks<Layout>::Compute(context);
    if (!context->status().ok()) return;
    const Tensor &length = context->input(kSteps), &x = context->input(kX);
    const Index steps = length.scalar<int64_t>()(), batch = SizeOf(x, 1), features = SizeOf(x, 2);
    const Index cells = SizeOf(context->input(kFirstCs), 1), width = 4 * cells;
    if (steps <= 0 || batch == 0 || cells == 0) return;
    const Cpu cpu = CpuOf(context->eigen_cpu_device());
    const auto multiply = [&](const Operands& operands, Index rows, Index depth) {
      Multiply(cpu, {rows, width, depth}, 1, [&](Index) { return operands; });
    };

    std::vector<float> from_x(steps * batch * width), gates(batch * width);
    const float* weights = Input(context, kWeights);
    multiply({Input(context, kX), weights, from_x.data()}, steps * batch, features);
    const float *cs = Input(context, kFirstCs), *h = Input(context, kFirstH);
    const int threads = cpu.ThreadsFor(4 * kElementCost * batch * width);
    for (Index first = 0; first < steps * batch; first += batch) {
      multiply({h, weights + features * width, gates.data()}, batch, cells);
      cpu.ParallelFor(threads, batch, [&](Index row) {
        Row sums(&gates[row * width], width);
        sums += ConstRow(&from_x[(first + row) * width], width) +
                ConstRow(Input(context, kBias), width);
        Activate(context, sums, ConstRow(cs + row * cells, cells), (first + row) * cells);
      });
      cs = Output(context, kCs) + first * cells, h = Output(context, kH) + first * cells;
    }
  }

 private:
  using Row = Eigen::Map<Eigen::ArrayXf>;
  using ConstRow = Eigen::Map<const Eigen::ArrayXf>;
  // In the order of the op's definition, whose documentation has the formulas.
  enum Inputs { kSteps, kX, kFirstCs, kFirstH, kWeights, kPeepI, kPeepF, kPeepO, kBias };
  enum Outputs { kI, kCs, kF, kO, kCi, kCo, kH };

  static const float* Input(OpKernelContext* context, Inputs number) {
    return static_cast<const float*>(context->input(number).data());
  }

  static float* Output(OpKernelContext* context, Outputs number) {
    return static_cast<float*>(context->mutable_output(number)->data());
  }

  // Applies the gates for one time step of one sequence, and writes each output from index `place`
  // on.
  void Activate(OpKernelContext* context, Row sums, ConstRow last_cs, Eigen::Index place) const {
    const Eigen::Index cells = last_cs.size();
    const auto output = [&](Outputs number) { return Row(Output(context, number) + place, cells); };
    const auto open = [&](Row gate, Eigen::Index offset, Inputs peephole, const float* state) {
      gate = sums.segment(offset, cells);
      if (has_peepholes_)
        gate += ConstRow(state, cells) * ConstRow(Input(context, peephole), cells);
      gate = gate.logistic();
    };
    Row cs = output(kCs);
    sums.segment(gate_f_offset(Layout, cells), cells) += forget_bias_;
    open(output(kI), 0, kPeepI, last_cs.data());
    open(output(kF), gate_f_offset(Layout, cells), kPeepF, last_cs.data());
    output(kCi) = ConstRow(&sums[gate_c_offset(Layout, cells)], cells).tanh();
    cs = output(kI) * output(kCi) + output(kF) * last_cs;
    if (cell_clip_ > 0) cs = cs.max(-cell_clip_).min(cell_clip_);
    output(kCo) = ConstRow(cs.data(), cells).tanh();
    open(output(kO), 3 * cells, kPeepO, cs.data());
    output(kH) = output(kO) * output(kCo);
  }

  float forget_bias_ = 0, cell_clip_;
  bool has_peepholes_;
};

}  // namespace tensorflow
