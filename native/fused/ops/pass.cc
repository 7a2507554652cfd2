// The graph pass that applies fusions, and the op of the nodes that it makes. It runs each time
// that a session prepares for new feeds and fetches, when these are already part of the graph.
#include <algorithm>
#include <map>

#include "fusion.h"
#include "tensorflow/core/common_runtime/device_set.h"
#include "tensorflow/core/common_runtime/optimization_registry.h"
#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/graph/algorithm.h"
#include "tensorflow/core/platform/hash.h"
#include "weights.h"

namespace resolver_fused {
namespace {

std::map<std::string, Fuser>& Fusers() {
  static auto* const fusers = new std::map<std::string, Fuser>;
  return *fusers;
}

// It is stateful, so that no constant is ever computed from weights that can change.
REGISTER_OP("_ResolverFused")
    .Input("inputs: types")
    .Output("outputs: count * float")
    .Attr("types: list(type)")
    .Attr("count: int")
    .SetIsStateful()
    .SetShapeFn(tf::shape_inference::UnknownShape);

class FusedOp : public tf::OpKernel {
 public:
  explicit FusedOp(tf::OpKernelConstruction* context) : OpKernel(context) {
    Computation* found = nullptr;
    OP_REQUIRES_OK(context, context->resource_manager()->Lookup(kContainer, name(), &found));
    computation_.reset(found);
  }

  void Compute(tf::OpKernelContext* context) override {
    OP_REQUIRES_OK(context, computation_->Run(*context));
  }

 private:
  tf::core::RefCountPtr<Computation> computation_;
};

REGISTER_KERNEL_BUILDER(Name("_ResolverFused").Device(tf::DEVICE_CPU), FusedOp);

int PortOf(const Fusion& fusion, const tf::Edge* edge) {
  if (edge->IsControlEdge()) return tf::Graph::kControlSlot;
  const auto& ports = fusion.ports;
  return std::find(ports.begin(), ports.end(), edge->src_output()) - ports.begin();
}

// A session reuses the kernel of a stateful node that it has seen by name. Other feeds may give a
// root other members, so the name stands for all of them.
std::string NameFor(const Fusion& fusion) {
  std::string members;
  for (const Node* member : fusion.members) members += member->name() + " ";
  return fusion.root->name() + "/fused_" + std::to_string(tf::Hash64(members));
}

Status AddFusedNode(tf::Graph& graph, const Fusion& fusion, const std::string& name) {
  tf::NodeDef definition;
  definition.set_name(name);
  definition.set_op(kFusedOp);
  auto& attributes = *definition.mutable_attr();
  attributes["count"].set_i(fusion.ports.size());
  for (const tf::Edge* input : fusion.inputs) {
    attributes["types"].mutable_list()->add_type(input->dst()->input_type(input->dst_input()));
  }
  Status status;
  Node* const fused = graph.AddNode(std::move(definition), &status);
  TF_RETURN_IF_ERROR(status);
  fused->set_assigned_device_name_index(fusion.root->assigned_device_name_index());
  int position = 0;
  for (const tf::Edge* input : fusion.inputs) {
    graph.AddEdge(input->src(), input->src_output(), fused, position++);
  }
  const auto& members = fusion.members;
  for (const Node* member : members) {
    for (const tf::Edge* edge : member->in_edges()) {
      if (edge->IsControlEdge() && !edge->src()->IsSource())
        graph.AddControlEdge(edge->src(), fused);
    }
  }
  for (const tf::Edge* edge : fusion.root->out_edges()) {
    graph.AddEdge(fused, PortOf(fusion, edge), edge->dst(), edge->dst_input());
  }
  return {};
}

// Removes the root, and then each member that is left without readers.
void RemoveMembers(tf::Graph& graph, std::vector<Node*> members) {
  const auto is_unread = [](const Node* node) {
    const tf::EdgeSet& edges = node->out_edges();
    return std::all_of(edges.begin(), edges.end(),
                       [](auto* edge) { return edge->dst()->IsSink(); });
  };
  for (auto next = members.begin(); next != members.end();
       next = std::find_if(members.begin(), members.end(), is_unread)) {
    Node* const node = *next;
    members.erase(std::remove(members.begin(), members.end(), node), members.end());
    graph.RemoveNode(node);
  }
}

Status Fuse(tf::Graph& graph, Fusion fusion, Fuser fuser) {
  tf::core::RefCountPtr<Computation> computation(fuser(fusion));
  if (!computation || fusion.inputs.empty()) return {};
  for (const tf::Edge* edge : fusion.root->out_edges()) {
    if (PortOf(fusion, edge) == static_cast<int>(fusion.ports.size())) return {};
  }
  const std::string name = NameFor(fusion);
  // It exists already if an earlier run had the same nodes.
  fusion.resources->Create(kContainer, name, computation.release()).IgnoreError();
  TF_RETURN_IF_ERROR(AddFusedNode(graph, fusion, name));
  RemoveMembers(graph, fusion.members);
  return {};
}

class FusingPass : public tf::GraphOptimizationPass {
 public:
  Status Run(const tf::GraphOptimizationPassOptions& options) override {
    if (!options.graph || !options.device_set) return {};
    tf::Graph& graph = **options.graph;
    const auto resources_of = [&](const Node* node) {
      tf::Device* const device = options.device_set->FindDeviceByName(node->assigned_device_name());
      return device ? device->resource_manager() : nullptr;
    };
    // Names, by which computations and weights are found, are unique only outside functions.
    const int end = options.is_function_graph ? 0 : graph.num_node_ids();
    for (int id = 0; id < end; ++id) {
      Node* const root = graph.FindNodeId(id);
      const auto fuser = root ? Fusers().find(TextOf(root, kHint)) : Fusers().end();
      if (fuser != Fusers().end() && IsFloat(root) && resources_of(root)) {
        TF_RETURN_IF_ERROR(Fuse(graph, {root, resources_of(root)}, fuser->second));
      }
    }
    tf::FixupSourceAndSinkEdges(&graph);
    for (const Node* node : graph.op_nodes()) {
      if (node->type_string() == "VarHandleOp" && resources_of(node)) {
        Weights::KeepReadable(*resources_of(node), node);
      }
    }
    return {};
  }
};

}  // namespace

Registration::Registration(const char* hint, Fuser fuser) { Fusers()[hint] = fuser; }

}  // namespace resolver_fused

namespace tensorflow {

using resolver_fused::FusingPass;
REGISTER_OPTIMIZATION(OptimizationPassRegistry::POST_REWRITE_FOR_EXEC, 100, FusingPass);

}  // namespace tensorflow
