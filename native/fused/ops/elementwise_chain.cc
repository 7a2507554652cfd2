// A node with the hint "elementwise", and the nodes before it that have the hint "absorbed".
#include <algorithm>
#include <map>

#include "fused/loops/row_program.h"
#include "fusion.h"

namespace resolver_fused {
namespace {

constexpr size_t kMostMembers = 128;
constexpr std::pair<const char*, Operation> kOperations[] = {
    {"Add", Operation::kAdd},
    {"AddV2", Operation::kAdd},
    {"BiasAdd", Operation::kAdd},
    {"Sub", Operation::kSub},
    {"Mul", Operation::kMul},
    {"RealDiv", Operation::kRealDiv},
    {"SquaredDifference", Operation::kSquaredDifference},
    {"Maximum", Operation::kMaximum},
    {"Minimum", Operation::kMinimum},
    {"Square", Operation::kSquare},
    {"Neg", Operation::kNeg},
    {"Relu", Operation::kRelu},
    {"Relu6", Operation::kRelu6},
    {"Elu", Operation::kElu},
    {"Sigmoid", Operation::kSigmoid},
    {"Tanh", Operation::kTanh},
    {"Erf", Operation::kErf},
    {"Rsqrt", Operation::kRsqrt},
};

// What the ops need to know of a value, besides its step.
struct Origin {
  // An input is either this constant, or the node's input at this position.
  Tensor constant = {};
  int input = -1;
  bool is_bias_add = false;
  // Of a mean.
  int64_t axis = 0;
};

// The shapes of a chain's values. They share one array, since a small chain would spend more time
// on allocating than on computing. Each is padded with leading ones to the largest rank.
class Shapes {
 public:
  Shapes(Index count, Index padded_rank)
      : padded_rank_(padded_rank), ranks_(count), sizes_(count * padded_rank, 1) {}

  Index& rank(Index value) { return ranks_[value]; }
  Index* padded(Index value) { return &sizes_[value * padded_rank_]; }
  // The last axis is number 1.
  Index& SizeFromEnd(Index value, Index axis) { return padded(value)[padded_rank_ - axis]; }

  Status ToTensorShape(Index value, tf::TensorShape& shape) {
    for (Index axis = rank(value); axis > 0; --axis) {
      TF_RETURN_IF_ERROR(shape.AddDimWithStatus(SizeFromEnd(value, axis)));
    }
    return {};
  }

  Status Error(const char* what, const Step& step) {
    tf::TensorShape a, b;
    TF_RETURN_IF_ERROR(ToTensorShape(step.a, a));
    TF_RETURN_IF_ERROR(ToTensorShape(step.b, b));
    return ShapeError(what, a, b);
  }

 private:
  const Index padded_rank_;
  std::vector<Index> ranks_, sizes_;
};

class Chain : public Computation {
 public:
  Status Run(tf::OpKernelContext& context) const override {
    const auto input_of = [&](const Origin& origin) -> const Tensor& {
      return origin.input < 0 ? origin.constant : context.input(origin.input);
    };
    int rank = 1;
    for (const Origin& origin : origins) rank = std::max(rank, input_of(origin).dims());
    Shapes shapes(steps.size(), rank);
    std::vector<RowValue> values(steps.size());
    for (size_t i = 0; i < steps.size(); ++i) {
      values[i].shape = shapes.padded(i);
      if (steps[i].a >= 0) {
        TF_RETURN_IF_ERROR(FindShape(i, shapes));
        continue;
      }
      const Tensor& input = input_of(origins[i]);
      const auto sizes = input.shape().dim_sizes();
      std::copy_backward(sizes.begin(), sizes.end(), shapes.padded(i) + rank);
      shapes.rank(i) = sizes.size();
      values[i].data = FloatsOf(input);
    }
    tf::TensorShape shape;
    TF_RETURN_IF_ERROR(shapes.ToTensorShape(steps.size() - 1, shape));
    std::vector<int> reusable;
    for (int i = 0; i < context.num_inputs(); ++i) {
      if (!context.input_is_ref(i) && context.input(i).shape() == shape) reusable.push_back(i);
    }
    Tensor* result = nullptr;
    TF_RETURN_IF_ERROR(context.forward_input_or_allocate_output(reusable, 0, shape, &result));
    if (result->NumElements() > 0)
      RunSteps(PoolOf(context), steps, values, rank, FloatsOf(*result));
    return {};
  }

  std::vector<Step> steps;
  std::vector<Origin> origins;

 private:
  Status FindShape(size_t number, Shapes& shapes) const {
    const Step& step = steps[number];
    const Index a_rank = shapes.rank(step.a), b_rank = shapes.rank(step.b);
    if (origins[number].is_bias_add &&
        (a_rank < 2 || b_rank != 1 ||
         shapes.SizeFromEnd(step.a, 1) != shapes.SizeFromEnd(step.b, 1))) {
      return shapes.Error("Must provide as many biases as the last dimension of the input tensor",
                          step);
    }
    shapes.rank(number) = std::max(a_rank, b_rank);
    for (Index axis = 1; axis <= shapes.rank(number); ++axis) {
      const Index a = shapes.SizeFromEnd(step.a, axis), b = shapes.SizeFromEnd(step.b, axis);
      if (a != b && a != 1 && b != 1) return shapes.Error("Incompatible shapes", step);
      shapes.SizeFromEnd(number, axis) = a == 1 ? b : a;
    }
    if (step.operation) return {};
    const int64_t axis = origins[number].axis;
    if (a_rank == 0 || (axis != -1 && axis + 1 != a_rank)) {
      return shapes.Error("The input of a mean does not have its declared rank", step);
    }
    shapes.SizeFromEnd(number, 1) = 1;
    return {};
  }
};

class ChainBuilder {
 public:
  ChainBuilder(Fusion& fusion, Chain& chain) : fusion_(fusion), chain_(chain) {}

  // Adds the steps that compute a member. Returns the number of its value, or -1 if it cannot.
  int AddMember(const Node* node) {
    if (fusion_.members.size() > kMostMembers) return -1;
    Step step;
    Origin origin;
    origin.is_bias_add = node->type_string() == "BiasAdd";
    for (const auto& [op, operation] : kOperations) {
      if (node->type_string() == op) step.operation = operation;
    }
    if (origin.is_bias_add && TextOf(node, "data_format") != "NHWC") return -1;
    if (!step.operation && !AbsorbAxis(node, origin)) return -1;
    step.a = step.b = AddOperand(node, 0);
    if (step.operation && node->num_inputs() > 1) step.b = AddOperand(node, 1);
    return step.a < 0 || step.b < 0 ? -1 : Add(step, origin);
  }

 private:
  int Add(const Step& step, const Origin& origin) {
    chain_.steps.push_back(step);
    chain_.origins.push_back(origin);
    return chain_.steps.size() - 1;
  }

  bool AbsorbAxis(const Node* mean, Origin& origin) {
    if (mean->type_string() != "Mean" || !FlagOf(mean, "keep_dims")) return false;
    const std::optional<Tensor> axis = fusion_.AbsorbConstant(mean, 1);
    if (!axis || axis->dims() > 1 || axis->NumElements() != 1) return false;
    origin.axis = axis->dtype() == tf::DT_INT32 ? *static_cast<const int32_t*>(axis->data())
                                                : *static_cast<const int64_t*>(axis->data());
    return true;
  }

  int AddOperand(const Node* node, int input) {
    const tf::Edge* edge = nullptr;
    TF_CHECK_OK(node->input_edge(input, &edge));
    const Node* const producer = edge->src();
    const std::pair<int, int> tensor = {producer->id(), edge->src_output()};
    if (const auto known = numbers_.find(tensor); known != numbers_.end()) return known->second;
    if (TextOf(producer, kHint) == "absorbed" &&
        fusion_.Absorb(node, input, producer->type_string().c_str())) {
      const int number = AddMember(producer);
      return numbers_[tensor] = number;
    }
    Origin origin;
    if (const std::optional<Tensor> constant =
            IsSmall(producer) ? fusion_.AbsorbConstant(node, input) : std::nullopt) {
      origin.constant = *constant;
    } else {
      origin.input = fusion_.inputs.size();
      fusion_.AddInput(node, input);
    }
    return numbers_[tensor] = Add({}, origin);
  }

  // Each chain has its own copy of the constants that it absorbs.
  static bool IsSmall(const Node* node) {
    constexpr size_t kLargestBytes = 1 << 16;
    return node->IsConstant() && node->def().ByteSizeLong() <= kLargestBytes;
  }

  Fusion& fusion_;
  Chain& chain_;
  std::map<std::pair<int, int>, int> numbers_;
};

Computation* FuseChain(Fusion& fusion) {
  tf::core::RefCountPtr<Chain> chain(new Chain);
  return ChainBuilder(fusion, *chain).AddMember(fusion.root) < 0 ? nullptr : chain.release();
}

const Registration chains("elementwise", FuseChain);

}  // namespace
}  // namespace resolver_fused
