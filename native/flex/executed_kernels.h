// The kernels that have run. Verification reads them, to be sure that this library did the work.
#pragma once

#include <map>
#include <mutex>
#include <string>

#include "tensorflow/core/framework/kernel_def.pb.h"
#include "tensorflow/core/framework/node_def.pb.h"

namespace resolver_flex {

class ExecutedKernels {
 public:
  static ExecutedKernels& Get() {
    static auto* const instance = new ExecutedKernels;
    return *instance;
  }

  // Called when a node first runs. Equal kernels are kept once, so the list cannot grow forever.
  void Add(const tensorflow::NodeDef& node) {
    std::map<std::string, tensorflow::DataType> types;
    for (const auto& [name, value] : node.attr()) {
      if (value.type()) types[name] = value.type();
    }
    tensorflow::KernelList list;
    tensorflow::KernelDef& kernel = *list.add_kernel();
    kernel.set_op(node.op());
    for (const auto& [name, type] : types) {
      auto& constraint = *kernel.add_constraint();
      constraint.set_name(name);
      constraint.mutable_allowed_values()->mutable_list()->add_type(type);
    }
    const std::string entry = list.SerializeAsString();
    const std::lock_guard<std::mutex> lock(mutex_);
    if (serialized_.find(entry) == std::string::npos) serialized_ += entry;
  }

  // Those since the last call. The constraints of each are the dtypes that it ran with.
  tensorflow::KernelList Take() {
    const std::lock_guard<std::mutex> lock(mutex_);
    tensorflow::KernelList list;
    list.ParseFromString(serialized_);
    serialized_.clear();
    return list;
  }

 private:
  std::mutex mutex_;
  // Serialized messages that are joined read as one.
  std::string serialized_;
};

}  // namespace resolver_flex
