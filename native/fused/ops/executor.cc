// Runs the nodes of a fused graph one after the other, on one thread.
//
// TensorFlow's executor wakes another thread whenever two costly nodes are ready. Fused nodes share
// their work among all the cores already, so that thread only takes a core from them.
#include "tensorflow/core/common_runtime/executor.h"

#include "fusion.h"
#include "tensorflow/core/common_runtime/executor_factory.h"
#include "tensorflow/core/framework/device.h"

// Sessions use this executor unless their client names one. See kernels/new_session.cc.
extern "C" {
const char* resolver_executor_type = "RESOLVER_FUSED";
}

namespace resolver_fused {
namespace {

class SequentialExecutor : public tf::Executor {
 public:
  explicit SequentialExecutor(std::unique_ptr<tf::Executor> usual) : usual_(std::move(usual)) {}

  void RunAsync(const Args& given, DoneCallback done) override {
    Args args = given;
    args.run_all_kernels_inline = true;
    usual_->RunAsync(args, std::move(done));
  }

 private:
  const std::unique_ptr<tf::Executor> usual_;
};

bool IsFused(const Node* node) { return node->type_string() == kFusedOp; }

// Loops and functions gain from running side by side, and a node with state may wait for another.
bool NeedsOtherThreads(const Node* node) {
  if (node->IsControlFlow() || node->IsWhileNode() || node->IsFunctionCall()) return true;
  const std::string& op = node->type_string();
  const bool never_waits = IsFused(node) || node->IsArg() || node->IsRetval() ||
                           op == "VarHandleOp" || op == "ReadVariableOp" || op == "ResourceGather";
  return node->op_def().is_stateful() && !never_waits;
}

class Factory : public tf::ExecutorFactory {
 public:
  Status NewExecutor(const tf::LocalExecutorParams& params, const tf::Graph& graph,
                     std::unique_ptr<tf::Executor>* executor) override {
    TF_RETURN_IF_ERROR(tf::NewExecutor("", params, graph, executor));
    bool has_fused_node = false;
    for (const Node* node : graph.op_nodes()) {
      if (NeedsOtherThreads(node)) return {};
      has_fused_node |= IsFused(node);
    }
    // With one thread for each node, a client relies on several nodes running at once.
    if (has_fused_node && params.device->tensorflow_cpu_worker_threads()->num_threads > 1) {
      *executor = std::make_unique<SequentialExecutor>(std::move(*executor));
    }
    return {};
  }
};

const bool is_registered =
    (tf::ExecutorFactory::Register(resolver_executor_type, new Factory), true);

}  // namespace
}  // namespace resolver_fused
