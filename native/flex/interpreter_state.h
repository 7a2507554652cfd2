// What the Flex ops of one interpreter share, whichever subgraph they are in.
//
// It is one of the interpreter's "external contexts", and lives as long as the interpreter. It
// cannot belong to the delegate's nodes: resizing an input may destroy those and make them again.
#pragma once

#include <memory>

#include "opaque_values.h"
#include "tensorflow/core/framework/cancellation.h"
#include "tensorflow/core/framework/device.h"
#include "tensorflow/core/framework/device_factory.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/framework/resource_mgr.h"
#include "tensorflow/core/public/session_options.h"

namespace resolver_flex {

class InterpreterState : private TfLiteExternalContext {
 public:
  // Null if the interpreter has none, or if another library has taken the slot.
  static InterpreterState* Of(TfLiteContext* context) {
    TfLiteExternalContext* found = context->GetExternalContext(context, kSlot);
    return found && found->Refresh == IgnoreRefresh ? static_cast<InterpreterState*>(found)
                                                    : nullptr;
  }

  // Makes the subgraph known to its interpreter's state, which the first subgraph creates.
  static InterpreterState* Attach(TfLiteContext* context, TfLiteDelegate* delegate) {
    if (!context->GetExternalContext(context, kSlot)) {
      context->SetExternalContext(context, kSlot, new InterpreterState(context));
    }
    InterpreterState* state = Of(context);
    if (!state || !state->opaque_values.AddSubgraph(context)) return state;
    // A subgraph that is destroyed calls FreeBufferHandle for each tensor that has a handle. That
    // is the only notice of its end, so it gets one such tensor, which nothing else uses.
    int index;
    if (context->AddTensors(context, 1, &index) != kTfLiteOk) {
      Detach(context);
      return nullptr;
    }
    context->tensors[index].delegate = delegate;
    context->tensors[index].buffer_handle = 0;
    return state;
  }

  static void Detach(TfLiteContext* context) {
    InterpreterState* state = Of(context);
    if (!state) return;
    state->opaque_values.RemoveSubgraph(context);
    if (state->opaque_values.HasSubgraphs()) return;
    context->SetExternalContext(context, kSlot, nullptr);
    delete state;
  }

  tf::Device& device() { return *device_; }

  void FillParams(tf::OpKernelContext::Params& params) {
    params.device = device_.get();
    params.resource_manager = device_->resource_manager();
    params.step_container = &step_container_;
    params.cancellation_manager = &cancellation_;
    params.runner = &run_inline_;
  }

 private:
  // No interpreter since TensorFlow 2.0 uses this slot.
  static constexpr TfLiteExternalContextType kSlot = kTfLiteGemmLowpContext;

  explicit InterpreterState(const TfLiteContext* context)
      : TfLiteExternalContext{kSlot, IgnoreRefresh} {
    tf::SessionOptions options;
    options.config.set_intra_op_parallelism_threads(std::max(context->recommended_num_threads, 0));
    device_ = tf::DeviceFactory::NewDevice("CPU", options, "/job:localhost/replica:0/task:0");
  }

  // Its address marks the context as this library's.
  static TfLiteStatus IgnoreRefresh(TfLiteContext*) { return kTfLiteOk; }

  std::unique_ptr<tf::Device> device_;
  // A delegate is not told where an invocation ends, so all of them are one step.
  tf::ScopedStepContainer step_container_{0, [](const std::string&) {}};
  tf::CancellationManager cancellation_;
  std::function<void(std::function<void()>)> run_inline_ = [](const auto& task) { task(); };

 public:
  // These may refer to the device's resources, and so are destroyed first.
  OpaqueValues opaque_values;
  // Why a node could not be made. The function that makes nodes has no way to fail.
  tf::Status node_error;
};

}  // namespace resolver_flex
