// Consecutive Flex ops, which the interpreter runs as one node. Tensors that stay among them never
// leave TensorFlow's form. Those that leave are written at once, so the interpreter's are never
// stale.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "absl/strings/match.h"
#include "executed_kernels.h"
#include "interpreter_state.h"
#include "kernels.h"
#include "tensorflow/core/framework/shape_inference.h"
#include "tensorflow/core/framework/tensor_shape.pb.h"

namespace resolver_flex {

class Partition {
 public:
  explicit Partition(InterpreterState& state) : state_(state) { state.FillParams(params_); }

  tf::Status Init(TfLiteContext* context, const TfLiteDelegateParams& params) {
    std::map<int, int> slots;  // For the index of each of the interpreter's tensors.
    for (const int index : Items(params.nodes_to_replace)) {
      TfLiteNode* node;
      TfLiteRegistration* registration;
      if (context->GetNodeAndRegistration(context, index, &node, &registration) != kTfLiteOk) {
        return tf::errors::Internal("the interpreter has no node ", index);
      }
      TF_RETURN_IF_ERROR(AddOperation(FlexOpOf(*registration), *node, slots));
    }
    for (const int index : Items(params.output_tensors)) outputs_.push_back({index, slots[index]});
    MarkLastUses();
    params_.output_attr_array = default_attributes_.data();
    return tf::OkStatus();
  }

  // Outputs get fixed shapes where TensorFlow can infer them, because other delegates, such as
  // XNNPACK, refuse a whole subgraph that has one dynamic tensor.
  tf::Status Prepare(TfLiteContext* context) {
    const auto is_dynamic = [&](const Port& port) {
      return context->tensors[port.index].allocation_type == kTfLiteDynamic;
    };
    std::vector<tf::TensorShape> shapes;
    if (!has_opaque_values_ && std::none_of(outputs_.begin(), outputs_.end(), is_dynamic)) {
      shapes = InferOutputShapes(context);
    }
    // The shape of a tensor of strings may change without notice, and is trusted only until it
    // does.
    const bool may_resize = std::none_of(inputs_.begin(), inputs_.end(), is_dynamic);
    for (size_t i = 0; i < outputs_.size(); ++i) {
      TfLiteTensor& tensor = context->tensors[outputs_[i].index];
      if (!shapes.empty() && HasShape(tensor, shapes[i])) continue;
      if (!shapes.empty() && may_resize) {
        TF_RETURN_IF_ERROR(Resize(context, tensor, shapes[i]));
      } else if (!is_dynamic(outputs_[i])) {
        tensor.allocation_type = kTfLiteDynamic;
        tensor.data.raw = nullptr;
      }
    }
    return tf::OkStatus();
  }

  tf::Status Invoke(TfLiteContext* context) {
    tf::Status status = Run(context);
    for (Slot& slot : slots_) {
      if (!slot.constant_data) slot.value = tf::Tensor();
    }
    return status;
  }

 private:
  // Where one tensor is while the partition runs.
  struct Slot {
    tf::DataType dtype;
    tf::Tensor value = {};
    // For a constant of the model, the data that `value` was read from. It stays between runs.
    const void* constant_data = nullptr;
  };
  // A tensor of the interpreter's that the partition reads or writes.
  struct Port {
    int index, slot;
  };
  struct Operation {
    std::unique_ptr<tf::OpKernel> kernel;
    const tf::OpRegistrationData* registration = nullptr;
    std::vector<int> inputs, outputs;
    // For each input, whether nothing reads it afterwards. The kernel may then reuse its memory.
    std::vector<bool> is_last_use;
    bool has_run = false;
  };

  static absl::Span<const int> Items(const TfLiteIntArray* array) {
    return {array->data, static_cast<size_t>(array->size)};
  }

  int AddSlot(tf::DataType dtype) {
    has_opaque_values_ |= IsOpaque(dtype);
    slots_.push_back({dtype});
    return slots_.size() - 1;
  }

  tf::Status AddOperation(const char* op, const TfLiteNode& node, std::map<int, int>& slots) {
    Operation& operation = operations_.emplace_back();
    TF_RETURN_IF_ERROR(CreateKernel(state_.device(), op, node, operation.kernel));
    TF_RETURN_IF_ERROR(tf::OpRegistry::Global()->LookUp(op, &operation.registration));
    const tf::OpKernel& kernel = *operation.kernel;
    for (int i = 0; i < kernel.num_inputs(); ++i) {
      const int index = node.inputs->data[i];
      if (!slots.count(index)) {
        slots[index] = AddSlot(kernel.input_type(i));
        inputs_.push_back({index, slots[index]});
      }
      if (index < 0 || slots_[slots[index]].dtype != kernel.input_type(i)) {
        return tf::errors::InvalidArgument("Flex", op, " lacks an input of the right type");
      }
      operation.inputs.push_back(slots[index]);
    }
    for (int i = 0; i < kernel.num_outputs(); ++i) {
      operation.outputs.push_back(slots[node.outputs->data[i]] = AddSlot(kernel.output_type(i)));
    }
    default_attributes_.resize(std::max(default_attributes_.size(), operation.outputs.size()));
    may_keep_inputs_ |= has_opaque_values_ || operation.registration->op_def.is_stateful();
    writes_to_inputs_ |= absl::StartsWith(op, "Inplace");
    return tf::OkStatus();
  }

  void MarkLastUses() {
    std::vector<bool> is_read_later(slots_.size());
    for (const Port& port : outputs_) is_read_later[port.slot] = true;
    for (auto operation = operations_.rbegin(); operation != operations_.rend(); ++operation) {
      operation->is_last_use.resize(operation->inputs.size());
      for (size_t i = operation->inputs.size(); i-- > 0;) {
        operation->is_last_use[i] = !is_read_later[operation->inputs[i]];
        is_read_later[operation->inputs[i]] = true;
      }
    }
  }

  // Empty unless the shapes of all outputs are known. An error is left for the kernel to report.
  std::vector<tf::TensorShape> InferOutputShapes(TfLiteContext* context) {
    std::vector<tf::PartialTensorShape> shapes(slots_.size());
    for (const Port& port : inputs_) {
      const TfLiteTensor& tensor = context->tensors[port.index];
      tf::TensorShape shape;
      if (!ShapeOf(tensor, &shape).ok()) return {};
      if (tensor.allocation_type == kTfLiteMmapRo && !Read(context, port).ok()) return {};
      shapes[port.slot] = shape;
    }
    for (const Operation& operation : operations_) {
      std::vector<tf::PartialTensorShape> input_shapes;
      std::vector<const tf::Tensor*> constants;
      for (const int slot : operation.inputs) {
        input_shapes.push_back(shapes[slot]);
        constants.push_back(slots_[slot].constant_data ? &slots_[slot].value : nullptr);
      }
      tf::shape_inference::InferenceContext inference(TF_GRAPH_DEF_VERSION, operation.kernel->def(),
                                                      operation.registration->op_def, input_shapes,
                                                      constants, {}, {});
      const auto& function = operation.registration->shape_inference_fn;
      if (!function || !inference.construction_status().ok() || !inference.Run(function).ok()) {
        return {};
      }
      for (int i = 0; i < inference.num_outputs(); ++i) {
        tf::TensorShapeProto shape;
        inference.ShapeHandleToProto(inference.output(i), &shape);
        tf::PartialTensorShape& inferred = shapes[operation.outputs[i]];
        if (!tf::PartialTensorShape::BuildPartialTensorShape(shape, &inferred).ok()) return {};
      }
    }
    std::vector<tf::TensorShape> known(outputs_.size());
    for (size_t i = 0; i < outputs_.size(); ++i) {
      if (!shapes[outputs_[i].slot].AsTensorShape(&known[i])) return {};
    }
    return known;
  }

  tf::Status Run(TfLiteContext* context) {
    for (const Port& port : inputs_) TF_RETURN_IF_ERROR(Read(context, port));
    for (Operation& operation : operations_) {
      const tf::Status status = Compute(operation);
      if (!status.ok()) {
        return tf::errors::Unknown(operation.kernel->type_string(), ": ", status.message());
      }
    }
    for (const Port& port : outputs_) TF_RETURN_IF_ERROR(Write(context, port));
    return tf::OkStatus();
  }

  static tf::Status CheckType(const TfLiteTensor& tensor, tf::DataType dtype) {
    if (tensor.type == LiteType(dtype)) return tf::OkStatus();
    return BadTensor(tensor, "does not have the type of its Flex op, " + tf::DataTypeString(dtype));
  }

  tf::Status Read(const TfLiteContext* context, const Port& port) {
    const TfLiteTensor& tensor = context->tensors[port.index];
    Slot& slot = slots_[port.slot];
    if (slot.constant_data && slot.constant_data == tensor.data.raw) return tf::OkStatus();
    slot.constant_data = nullptr;
    TF_RETURN_IF_ERROR(CheckType(tensor, slot.dtype));
    if (IsOpaque(slot.dtype)) return state_.opaque_values.Read(tensor, slot.dtype, slot.value);
    const bool may_borrow = !may_keep_inputs_ && !writes_to_inputs_;
    TF_RETURN_IF_ERROR(ReadTensor(tensor, slot.dtype, may_borrow, slot.value));
    if (tensor.allocation_type == kTfLiteMmapRo && !writes_to_inputs_) {
      slot.constant_data = tensor.data.raw;
    }
    return tf::OkStatus();
  }

  tf::Status Write(TfLiteContext* context, const Port& port) {
    TfLiteTensor& tensor = context->tensors[port.index];
    const tf::Tensor& value = slots_[port.slot].value;
    TF_RETURN_IF_ERROR(CheckType(tensor, value.dtype()));
    return IsOpaque(value.dtype()) ? state_.opaque_values.Write(context, value, tensor)
                                   : WriteTensor(context, value, tensor);
  }

  tf::Status Compute(Operation& operation) {
    // Each use has its own reference, or a kernel could overwrite a tensor that is needed again.
    absl::InlinedVector<tf::Tensor, 6> inputs(operation.inputs.size());
    absl::InlinedVector<tf::TensorValue, 6> pointers(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      Slot& slot = slots_[operation.inputs[i]];
      if (operation.is_last_use[i] && !slot.constant_data) {
        inputs[i] = std::move(slot.value);
      } else {
        inputs[i] = slot.value;
      }
      pointers[i].tensor = &inputs[i];
    }
    params_.inputs = pointers;
    params_.op_kernel = operation.kernel.get();
    tf::OpKernelContext kernel_context(&params_, operation.outputs.size());
    operation.kernel->Compute(&kernel_context);
    TF_RETURN_IF_ERROR(kernel_context.status());
    for (size_t i = 0; i < operation.outputs.size(); ++i) {
      tf::Tensor* output = kernel_context.mutable_output(i);
      Slot& slot = slots_[operation.outputs[i]];
      if (!output || !output->IsInitialized() || output->dtype() != slot.dtype) {
        return tf::errors::Internal("it gave no value of the right type for output ", i);
      }
      slot.value = std::move(*output);
    }
    if (!std::exchange(operation.has_run, true))
      ExecutedKernels::Get().Add(operation.kernel->def());
    return tf::OkStatus();
  }

  InterpreterState& state_;
  std::vector<Operation> operations_;
  std::vector<Slot> slots_;
  std::vector<Port> inputs_, outputs_;
  tf::OpKernelContext::Params params_;
  std::vector<tf::AllocatorAttributes> default_attributes_;
  bool has_opaque_values_ = false;
  // In either case, the kernels get copies of the interpreter's tensors, not its own memory.
  bool may_keep_inputs_ = false, writes_to_inputs_ = false;
};

}  // namespace resolver_flex
