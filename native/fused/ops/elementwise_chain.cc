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

class Chain : public Computation {
 public:
  Status Run(tf::OpKernelContext& context) const override {
    std::vector<RowValue> values(steps.size());
    for (size_t i = 0; i < steps.size(); ++i) {
      if (steps[i].a >= 0) {
        TF_RETURN_IF_ERROR(FindShape(i, values));
        continue;
      }
      const Tensor& input =
          origins[i].input < 0 ? origins[i].constant : context.input(origins[i].input);
      const auto sizes = input.shape().dim_sizes();
      values[i] = {{sizes.begin(), sizes.end()}, FloatsOf(input)};
    }
    const std::vector<Index> sizes = values.back().shape;
    tf::TensorShape shape;
    for (const Index size : sizes) TF_RETURN_IF_ERROR(shape.AddDimWithStatus(size));
    std::vector<int> reusable;
    for (int i = 0; i < context.num_inputs(); ++i) {
      if (!context.input_is_ref(i) && context.input(i).shape() == shape) reusable.push_back(i);
    }
    Tensor* result = nullptr;
    TF_RETURN_IF_ERROR(context.forward_input_or_allocate_output(reusable, 0, shape, &result));
    if (result->NumElements() == 0) return {};
    for (RowValue& value : values) {
      value.shape.insert(value.shape.begin(),
                         std::max<size_t>(sizes.size(), 1) - value.shape.size(), 1);
    }
    RunSteps(PoolOf(context), steps, values, FloatsOf(*result));
    return {};
  }

  std::vector<Step> steps;
  std::vector<Origin> origins;

 private:
  Status FindShape(size_t number, std::vector<RowValue>& values) const {
    const std::vector<Index>&a = values[steps[number].a].shape, &b = values[steps[number].b].shape;
    const auto error = [&](const char* what) {
      return ShapeError(what, tf::TensorShape(std::vector<int64_t>(a.begin(), a.end())),
                        tf::TensorShape(std::vector<int64_t>(b.begin(), b.end())));
    };
    std::vector<Index>& shape = values[number].shape = a.size() < b.size() ? b : a;
    if (!steps[number].operation) {
      const int64_t axis = origins[number].axis;
      if (a.empty() || (axis != -1 && axis + 1 != Index(a.size()))) {
        return error("The input of a mean does not have its declared rank");
      }
      shape.back() = 1;
      return {};
    }
    if (origins[number].is_bias_add && (a.size() < 2 || b.size() != 1 || a.back() != b.back())) {
      return error("Must provide as many biases as the last dimension of the input tensor");
    }
    for (size_t back = 1; back <= std::min(a.size(), b.size()); ++back) {
      const Index one = a[a.size() - back], other = b[b.size() - back];
      if (one != other && one != 1 && other != 1) return error("Incompatible shapes");
      shape[shape.size() - back] = one == 1 ? other : one;
    }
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
