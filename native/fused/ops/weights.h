// The packed form of one constant or variable. A session has one for each, whatever it runs.
//
// A variable's tensor is taken from it when it is packed, so the model is in memory once. The
// variable is then empty until something assigns it again, which the next run sees. Before any
// other node can read it, it gets its tensor back for good.
#ifndef RESOLVER_FUSED_OPS_WEIGHTS_H_
#define RESOLVER_FUSED_OPS_WEIGHTS_H_

#include <deque>
#include <memory>
#include <mutex>

#include "fused/loops/packed_matrix.h"
#include "fusion.h"

namespace tensorflow {
class Var;
}

namespace resolver_fused {

// All that decides what the packed form holds, besides the weights.
struct Packing {
  PackedMatrix::KernelChoice kernel = nullptr;
  tf::TensorShape shape;
  // Whether the first axis has the output channels. Otherwise the last one has.
  bool is_transposed = false;
  // If it is not 0, the last so many rows are a second matrix, which has no biases.
  Index split_rows = 0;
  // Whether the first matrix `refines`.
  bool has_raw_input = false;
  // Each is empty, or has a float for each output channel.
  Tensor biases, scales;

  Index columns() const { return shape.dim_size(is_transposed ? 0 : shape.dims() - 1); }
  Index depth() const { return shape.num_elements() / columns(); }
};

class Weights : public tf::ResourceBase {
 public:
  struct Parts : std::deque<PackedMatrix> {
    // The tensor whose memory they have taken, if any.
    Tensor memory;
  };
  using Matrices = std::shared_ptr<const Parts>;

  // Finds the Const or the VarHandleOp behind an input of the fusion's root, and fills in the shape
  // and the scales. For an int8 kernel, the input must be Mul(Cast(bytes), scales).
  static const Node* AbsorbSource(Fusion& fusion, int input, Packing& packing);

  // Null if the source is packed in another way, or read by other nodes.
  static tf::core::RefCountPtr<Weights> Claim(tf::ResourceMgr& resources, const Node* source,
                                              const Packing& packing);

  // For each VarHandleOp that is left in a graph which is about to run.
  static void KeepReadable(tf::ResourceMgr& resources, const Node* handle);

  Status Get(const ThreadPool& pool, Matrices& matrices);

  std::string DebugString() const override { return "Packed weights"; }

 private:
  Weights(tf::ResourceMgr& resources, const Node* source);
  static tf::core::RefCountPtr<Weights> Of(tf::ResourceMgr& resources, const Node* source);

  tf::DataType type() const;
  std::vector<PlainMatrix> PartsOf(const Tensor& tensor) const;
  // If nothing else refers to the tensor, it is overwritten.
  Matrices Pack(const ThreadPool& pool, Tensor tensor) const;
  Status FindVariable(tf::core::RefCountPtr<tf::Var>& variable) const;

  tf::ResourceMgr& resources_;
  // Empty for a constant.
  std::string container_, variable_;
  std::mutex mutex_;
  Packing packing_;
  bool has_other_readers_ = false;
  // A constant's value, until it is packed.
  Tensor constant_;
  Matrices matrices_;
};

}  // namespace resolver_fused

#endif  // RESOLVER_FUSED_OPS_WEIGHTS_H_
