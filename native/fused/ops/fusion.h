// A fusion replaces some nodes of a graph by one, whose kernel runs a `Computation`.
//
// The optimizer marks the nodes where that pays, with the attribute `kHint`. A hint says nothing of
// what the nodes compute. Each fuser reads that from the graph that is about to run, and leaves the
// nodes alone if it does not understand them, as when a client feeds one.
#ifndef RESOLVER_FUSED_OPS_FUSION_H_
#define RESOLVER_FUSED_OPS_FUSION_H_

#include <optional>
#include <string>
#include <vector>

#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/framework/resource_mgr.h"
#include "tensorflow/core/graph/graph.h"
#include "vector/hooks/device.h"

namespace resolver_fused {

namespace tf = tensorflow;
using namespace resolver_vector;
using tf::Node;
using tf::Status;
using tf::Tensor;

constexpr char kHint[] = "_resolver_kernel";
constexpr char kFusedOp[] = "_ResolverFused";
// Where computations and packed weights are kept, among the resources of a session's device.
constexpr char kContainer[] = "resolver_fused";

class Computation : public tf::ResourceBase {
 public:
  virtual Status Run(tf::OpKernelContext& context) const = 0;
  std::string DebugString() const override { return "Fused nodes"; }
};

struct Fusion {
  // The node whose outputs the new one gives.
  Node* root;
  tf::ResourceMgr* resources;
  // The nodes whose work the new one does. Those that nothing else needs are removed.
  std::vector<Node*> members = {root};
  std::vector<const tf::Edge*> inputs = {};
  // Which of the root's outputs are computed.
  std::vector<int> ports = {0};

  // Each of these three takes one input of a member.
  void AddInput(const Node* node, int input);
  // Returns the producer, which becomes a member, if its op is `op`. Otherwise null.
  Node* Absorb(const Node* node, int input, const char* op);
  std::optional<Tensor> AbsorbConstant(const Node* node, int input);
};

// Returns a new computation, or null if the nodes are to stay.
using Fuser = Computation* (*)(Fusion&);

// A static object of this type makes a fuser known, for the roots that have this hint.
struct Registration {
  Registration(const char* hint, Fuser fuser);
};

Node* ProducerOf(const Node* node, int input);
std::optional<Tensor> ValueOf(const Node* constant);

// Each is empty, or false, if the node has no such attribute.
const std::string& TextOf(const Node* node, const char* attribute);
std::vector<int64_t> NumbersOf(const Node* node, const char* attribute);
bool FlagOf(const Node* node, const char* attribute);
bool IsFloat(const Node* node);

inline ThreadPool PoolOf(tf::OpKernelContext& context) {
  return ThreadPoolOf(context.eigen_cpu_device());
}

inline float* FloatsOf(const Tensor& tensor) { return static_cast<float*>(tensor.data()); }

// An InvalidArgument, such as "<what>: [2,3] and [4]".
Status ShapeError(const char* what, const tf::TensorShape& one, const tf::TensorShape& other);

}  // namespace resolver_fused

#endif  // RESOLVER_FUSED_OPS_FUSION_H_
