// Without soft placement, TensorFlow rejects a graph if any node requests a device that does not
// exist. A session with place_pruned_graph only checks the nodes that run. This wrapper checks all
// nodes first, and forwards everything else to the real session.
#ifndef RESOLVER_PLACEMENT_CHECKING_SESSION_H_
#define RESOLVER_PLACEMENT_CHECKING_SESSION_H_

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tensorflow/core/framework/node_def_util.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/public/session.h"
#include "tensorflow/core/util/device_name_utils.h"

namespace resolver_sessions {

namespace tf = tensorflow;

class PlacementCheckingSession : public tf::Session {
  using Names = std::vector<std::string>;
  using Feeds = std::vector<std::pair<std::string, tf::Tensor>>;
  using Tensors = std::vector<tf::Tensor>;
  using Pools = tf::thread::ThreadPoolOptions;

 public:
  explicit PlacementCheckingSession(tf::Session* real) : real_(real) {}

  tf::Status Create(const tf::GraphDef& graph) override { return Create(tf::GraphDef(graph)); }
  tf::Status Create(tf::GraphDef&& graph) override {
    TF_RETURN_IF_ERROR(CheckPlacement(graph));
    return real_->Create(std::move(graph));
  }
  tf::Status Extend(const tf::GraphDef& graph) override { return Extend(tf::GraphDef(graph)); }
  tf::Status Extend(tf::GraphDef&& graph) override {
    TF_RETURN_IF_ERROR(CheckPlacement(graph));
    return real_->Extend(std::move(graph));
  }

  tf::Status Run(const Feeds& feeds, const Names& fetches, const Names& targets,
                 Tensors* results) override {
    return real_->Run(feeds, fetches, targets, results);
  }
  tf::Status Run(const tf::RunOptions& options, const Feeds& feeds, const Names& fetches,
                 const Names& targets, Tensors* results, tf::RunMetadata* metadata) override {
    return real_->Run(options, feeds, fetches, targets, results, metadata);
  }
  tf::Status Run(const tf::RunOptions& options, const Feeds& feeds, const Names& fetches,
                 const Names& targets, Tensors* results, tf::RunMetadata* metadata,
                 const Pools& pools) override {
    return real_->Run(options, feeds, fetches, targets, results, metadata, pools);
  }
  tf::Status PRunSetup(const Names& feeds, const Names& fetches, const Names& targets,
                       std::string* handle) override {
    return real_->PRunSetup(feeds, fetches, targets, handle);
  }
  tf::Status PRun(const std::string& handle, const Feeds& feeds, const Names& fetches,
                  Tensors* results) override {
    return real_->PRun(handle, feeds, fetches, results);
  }
  tf::Status MakeCallable(const tf::CallableOptions& options, CallableHandle* handle) override {
    return real_->MakeCallable(options, handle);
  }
  tf::Status RunCallable(CallableHandle handle, const Tensors& feeds, Tensors* results,
                         tf::RunMetadata* metadata) override {
    return real_->RunCallable(handle, feeds, results, metadata);
  }
  tf::Status RunCallable(CallableHandle handle, const Tensors& feeds, Tensors* results,
                         tf::RunMetadata* metadata, const Pools& pools) override {
    return real_->RunCallable(handle, feeds, results, metadata, pools);
  }
  tf::Status ReleaseCallable(CallableHandle handle) override {
    return real_->ReleaseCallable(handle);
  }
  tf::Status ListDevices(std::vector<tf::DeviceAttributes>* devices) override {
    return real_->ListDevices(devices);
  }
  tf::Status LocalDeviceManager(const tf::DeviceMgr** manager) override {
    return real_->LocalDeviceManager(manager);
  }
  tf::Status Finalize() override { return real_->Finalize(); }
  tf::Status Close() override { return real_->Close(); }

 private:
  // The placer colocates a node with the variable that it uses, whatever device the node requests.
  static bool MayUseVariable(const tf::NodeDef& node) {
    const tf::OpDef* op = nullptr;
    tf::DataTypeVector types;
    return !tf::OpRegistry::Global()->LookUpOpDef(node.op(), &op).ok() ||
           !tf::InputTypesForNode(node, *op, &types).ok() ||
           std::any_of(types.begin(), types.end(), [](tf::DataType type) {
             return type == tf::DT_RESOURCE || tf::IsRefType(type);
           });
  }

  tf::Status CheckPlacement(const tf::GraphDef& graph) {
    using Utils = tf::DeviceNameUtils;
    std::vector<tf::DeviceAttributes> devices;
    TF_RETURN_IF_ERROR(ListDevices(&devices));
    for (const tf::NodeDef& node : graph.node()) {
      Utils::ParsedName requested;
      if (node.device().empty() || !Utils::ParseFullName(node.device(), &requested)) continue;
      const auto fits = [&requested](const tf::DeviceAttributes& device) {
        Utils::ParsedName name;
        return Utils::ParseFullName(device.name(), &name) &&
               Utils::IsSpecification(requested, name);
      };
      if (std::none_of(devices.begin(), devices.end(), fits) && !MayUseVariable(node)) {
        return tf::errors::InvalidArgument(
            "Cannot assign a device for operation ", node.name(), ": it is pinned to ",
            node.device(), ", which this session does not have. Set allow_soft_placement in the ",
            "session's ConfigProto, or clear the pin.");
      }
    }
    return tf::OkStatus();
  }

  const std::unique_ptr<tf::Session> real_;
};

}  // namespace resolver_sessions

#endif  // RESOLVER_PLACEMENT_CHECKING_SESSION_H_
