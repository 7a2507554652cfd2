// Grappler inlines functions and gives their nodes soft placement, whatever the session's options
// say. So a tf.function that requests a GPU runs on a machine without one. This library has no
// Grappler, so this pass gets the same result by clearing device requests that cannot be met.
#include <vector>

#include "tensorflow/core/common_runtime/device_set.h"
#include "tensorflow/core/common_runtime/optimization_registry.h"
#include "tensorflow/core/util/device_name_utils.h"

namespace tensorflow {
namespace {

class SoftFunctionPlacement : public GraphOptimizationPass {
 public:
  Status Run(const GraphOptimizationPassOptions& options) override {
    if (!options.is_function_graph) return OkStatus();
    for (Node* node : (*options.graph)->op_nodes()) {
      DeviceNameUtils::ParsedName requested;
      if (!DeviceNameUtils::ParseFullName(node->requested_device(), &requested)) continue;
      std::vector<Device*> matching;
      options.device_set->FindMatchingDevices(requested, &matching);
      if (!matching.empty()) continue;
      // Soft placement stays within the job and the task.
      requested.has_type = requested.has_id = false;
      node->set_requested_device(DeviceNameUtils::ParsedNameToString(requested));
    }
    return OkStatus();
  }
};

// This is after phase 10, which brings the branches of If and the bodies of While into the graph.
REGISTER_OPTIMIZATION(OptimizationPassRegistry::PRE_PLACEMENT, 20, SoftFunctionPlacement);

}  // namespace
}  // namespace tensorflow
