// Makes TensorFlow's kernel for a Flex operator.
#pragma once

#include <memory>
#include <string>

#include "tensors.h"
#include "tensorflow/core/framework/device.h"
#include "tensorflow/core/framework/node_def_util.h"
#include "tensorflow/core/framework/node_properties.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/public/version.h"

namespace resolver_flex {

// The TensorFlow op of a Flex operator. Null for any other operator.
inline const char* FlexOpOf(const TfLiteRegistration& registration) {
  constexpr int kCustom = 32;
  const char* name = registration.builtin_code == kCustom ? registration.custom_name : nullptr;
  return name && std::strncmp(name, "Flex", 4) == 0 ? name + 4 : nullptr;
}

// A Flex operator's options are a FlexBuffers vector of two strings: the op, and the NodeDef.
inline bool ParseNodeDef(absl::string_view options, tf::NodeDef& node) {
  bool is_intact = true;
  const auto number = [&](uint64_t position, uint64_t size) {
    uint64_t value = 0;
    is_intact &=
        size <= sizeof value && position <= options.size() && size <= options.size() - position;
    if (is_intact) std::memcpy(&value, options.data() + position, size);
    return value;
  };
  // The low bits of a type's byte give the width of the value's own numbers.
  const auto width_at = [&](uint64_t position) { return uint64_t{1} << (number(position, 1) & 3); };
  const uint64_t end = options.size(), root_width = number(end - 1, 1);
  const uint64_t root = end - 2 - root_width, vector = root - number(root, root_width);
  const uint64_t width = width_at(end - 2), count = number(vector - width, width);
  const uint64_t start = vector + width - number(vector + width, width);
  const uint64_t size_width = width_at(vector + count * width + 1);
  const uint64_t size = number(start - size_width, size_width);
  return is_intact && count >= 2 && size <= end - start &&
         node.ParseFromArray(options.data() + start, size);
}

inline tf::Status CheckSupported(const tf::OpDef& op) {
  for (const auto& attr : op.attr()) {
    if (attr.type() == "func" || attr.type() == "list(func)") {
      return tf::errors::Unimplemented(
          op.name(), " calls a subgraph, which the interpreter's C interface does not allow");
    }
  }
  for (const auto* arguments : {&op.input_arg(), &op.output_arg()}) {
    for (const auto& argument : *arguments) {
      if (argument.is_ref()) {
        return tf::errors::Unimplemented(op.name(), " needs references, which TFLite lacks");
      }
    }
  }
  return tf::OkStatus();
}

// NOT_FOUND means that this library was built without the op, or without its dtypes.
inline tf::Status CreateKernel(tf::Device& device, const char* op, const TfLiteNode& lite_node,
                               std::unique_ptr<tf::OpKernel>& kernel) {
  tf::NodeDef node;
  const auto* options = static_cast<const char*>(lite_node.custom_initial_data);
  if (!options || !ParseNodeDef({options, size_t(lite_node.custom_initial_data_size)}, node)) {
    return tf::errors::InvalidArgument("the options of the operator Flex", op, " are damaged");
  }
  // The official delegate also names each node after its op. Some resources are shared by name.
  node.set_name(op);
  node.set_op(op);
  node.clear_device();
  node.clear_input();
  for (int i = 0; i < lite_node.inputs->size; ++i) node.add_input("input");
  const tf::OpDef* definition;
  TF_RETURN_IF_ERROR(tf::OpRegistry::Global()->LookUpOpDef(op, &definition));
  TF_RETURN_IF_ERROR(CheckSupported(*definition));
  tf::AddDefaultsToNodeDef(*definition, &node);
  std::shared_ptr<const tf::NodeProperties> properties;
  TF_RETURN_IF_ERROR(tf::NodeProperties::CreateFromNodeDef(std::move(node),
                                                           tf::OpRegistry::Global(), &properties));
  tf::OpKernel* created = nullptr;
  TF_RETURN_IF_ERROR(tf::CreateOpKernel(tf::DEVICE_CPU, &device, device.GetAllocator({}), nullptr,
                                        device.resource_manager(), properties, TF_GRAPH_DEF_VERSION,
                                        &created));
  kernel.reset(created);
  if (kernel->num_inputs() != lite_node.inputs->size ||
      kernel->num_outputs() != lite_node.outputs->size) {
    return tf::errors::InvalidArgument("the operator Flex", op, " has the wrong number of tensors");
  }
  return tf::OkStatus();
}

}  // namespace resolver_flex
