// A Flex delegate: it runs the TensorFlow ops of a TFLite model.
//
// It uses only the interpreter's C interface, and calls none of its functions by name. So it works
// whichever compiler and C++ library the interpreter was built with.
#include "delegate.h"

#include <string>
#include <vector>

#include "compatibility.h"
#include "executed_kernels.h"
#include "interpreter_state.h"
#include "partition.h"

namespace resolver_flex {
namespace {

TfLiteStatus Report(TfLiteContext* context, const tf::Status& status) {
  if (status.ok()) return kTfLiteOk;
  // Interpreters cut long messages short, and the advice must not be what is lost.
  const std::string message(status.message().substr(0, 640));
  const char* advice =
      tf::errors::IsNotFound(status)
          ? "\nThis Flex delegate has only the ops and types of the models that it was built for. "
            "To add this model, build it again for all of them: "
            "resolver build MODEL... --as flex --out DIR"
          : "";
  context->ReportError(context, "Flex delegate: %s%s\n", message.c_str(), advice);
  return kTfLiteError;
}

TfLiteRegistration PartitionRegistration() {
  TfLiteRegistration registration = {};
  // Tools that show or profile a graph know the official delegate's nodes by this name.
  registration.custom_name = "TfLiteFlexDelegate";
  registration.version = 1;
  registration.init = [](TfLiteContext* context, const char* params, size_t) -> void* {
    InterpreterState& state = *InterpreterState::Of(context);
    auto* partition = new Partition(state);
    state.node_error.Update(
        partition->Init(context, *reinterpret_cast<const TfLiteDelegateParams*>(params)));
    return partition;
  };
  registration.free = [](TfLiteContext*, void* data) { delete static_cast<Partition*>(data); };
  registration.prepare = [](TfLiteContext* context, TfLiteNode* node) {
    return Report(context, static_cast<Partition*>(node->user_data)->Prepare(context));
  };
  registration.invoke = [](TfLiteContext* context, TfLiteNode* node) {
    return Report(context, static_cast<Partition*>(node->user_data)->Invoke(context));
  };
  return registration;
}

// Called for each subgraph. All kernels are made now, so a missing one is found before any run.
TfLiteStatus TakeFlexNodes(TfLiteContext* context, TfLiteDelegate* delegate) {
  if (!IsCompatible(*context)) {
    return Report(context, tf::errors::Unimplemented(
                               "this interpreter's C structures are not those of TFLite 2.14. Use "
                               "that release of tflite-runtime or TensorFlow, or LiteRT."));
  }
  TfLiteIntArray* plan;
  TF_LITE_ENSURE_STATUS(context->GetExecutionPlan(context, &plan));
  std::vector<int> flex_nodes;
  for (int i = 0; i < plan->size; ++i) {
    TfLiteNode* node;
    TfLiteRegistration* registration;
    TF_LITE_ENSURE_STATUS(
        context->GetNodeAndRegistration(context, plan->data[i], &node, &registration));
    if (FlexOpOf(*registration)) flex_nodes.push_back(plan->data[i]);
  }
  // Even a subgraph with no Flex op may pass a tensor list on.
  InterpreterState* state = InterpreterState::Attach(context, delegate);
  if (flex_nodes.empty()) return kTfLiteOk;
  if (!state) {
    return Report(context, tf::errors::FailedPrecondition(
                               "another library uses the interpreter's kTfLiteGemmLowpContext"));
  }
  TfLiteIntArray* nodes = NewIntArray(flex_nodes);
  const TfLiteStatus replaced = ReplaceNodes(context, PartitionRegistration(), nodes, delegate);
  std::free(nodes);
  TF_LITE_ENSURE_STATUS(Report(context, std::exchange(state->node_error, tf::OkStatus())));
  return replaced;
}

const char* Serialized(const google::protobuf::MessageLite& message, size_t* size) {
  static std::string& bytes = *new std::string;
  bytes = message.SerializeAsString();
  *size = bytes.size();
  return bytes.data();
}

}  // namespace

TfLiteDelegate* Delegate() {
  static Padded<TfLiteDelegate> delegate = [] {
    Padded<TfLiteDelegate> made = {};
    made.known.flags = kTfLiteDelegateFlagsAllowDynamicTensors;
    made.known.Prepare = TakeFlexNodes;
    made.known.FreeBufferHandle = [](TfLiteContext* context, TfLiteDelegate*,
                                     TfLiteBufferHandle* handle) {
      *handle = kTfLiteNullBufferHandle;
      InterpreterState::Detach(context);
    };
    return made;
  }();
  return &delegate.known;
}

}  // namespace resolver_flex

// The interface of external delegates, which Python's `load_delegate` calls. Python passes the
// count as an int, and so leaves its upper half undefined.
RESOLVER_EXPORT TfLiteDelegate* tflite_plugin_create_delegate(const char* const*,
                                                              const char* const*, int option_count,
                                                              void (*report_error)(const char*)) {
  if (option_count == 0) return resolver_flex::Delegate();
  if (report_error) report_error("The Flex delegate takes no options.");
  return nullptr;
}

RESOLVER_EXPORT void tflite_plugin_destroy_delegate(TfLiteDelegate*) {}

// The rest is for resolver. Each answer is valid until the next is asked for.
RESOLVER_EXPORT const char* ResolverFlexVersion() { return TF_VERSION_STRING; }

RESOLVER_EXPORT const char* ResolverFlexOps(size_t* size) {
  tensorflow::OpList ops;
  tensorflow::OpRegistry::Global()->Export(/*include_internal=*/true, &ops);
  return resolver_flex::Serialized(ops, size);
}

RESOLVER_EXPORT const char* ResolverFlexKernels(size_t* size) {
  return resolver_flex::Serialized(tensorflow::GetAllRegisteredKernels(), size);
}

RESOLVER_EXPORT const char* ResolverFlexTakeExecuted(size_t* size) {
  return resolver_flex::Serialized(resolver_flex::ExecutedKernels::Get().Take(), size);
}
