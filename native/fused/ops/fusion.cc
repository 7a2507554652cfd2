#include "fusion.h"

namespace resolver_fused {

void Fusion::AddInput(const Node* node, int input) {
  TF_CHECK_OK(node->input_edge(input, &inputs.emplace_back()));
}

Node* Fusion::Absorb(const Node* node, int input, const char* op) {
  Node* const producer = ProducerOf(node, input);
  const bool is_near = producer->assigned_device_name() == root->assigned_device_name();
  return producer->type_string() == op && is_near ? members.emplace_back(producer) : nullptr;
}

std::optional<Tensor> Fusion::AbsorbConstant(const Node* node, int input) {
  const Node* const constant = Absorb(node, input, "Const");
  return constant ? ValueOf(constant) : std::nullopt;
}

Node* ProducerOf(const Node* node, int input) {
  Node* producer = nullptr;
  TF_CHECK_OK(node->input_node(input, &producer));
  return producer;
}

std::optional<Tensor> ValueOf(const Node* constant) {
  const tf::AttrValue* const attribute = constant->attrs().Find("value");
  Tensor value;
  const bool is_valid = attribute && value.FromProto(attribute->tensor());
  if (is_valid && value.dtype() == constant->output_type(0)) return value;
  return std::nullopt;
}

const std::string& TextOf(const Node* node, const char* attribute) {
  return tf::GetNodeAttrString(node->attrs(), attribute);
}

std::vector<int64_t> NumbersOf(const Node* node, const char* attribute) {
  const tf::AttrValue* const value = node->attrs().Find(attribute);
  if (!value) return {};
  return {value->list().i().begin(), value->list().i().end()};
}

bool FlagOf(const Node* node, const char* attribute) {
  const tf::AttrValue* const value = node->attrs().Find(attribute);
  return value && value->b();
}

bool IsFloat(const Node* node) {
  return node->num_outputs() > 0 && node->output_type(0) == tf::DT_FLOAT;
}

Status ShapeError(const char* what, const tf::TensorShape& one, const tf::TensorShape& other) {
  return tf::errors::InvalidArgument(what, ": ", one.DebugString(), " vs. ", other.DebugString());
}

}  // namespace resolver_fused
