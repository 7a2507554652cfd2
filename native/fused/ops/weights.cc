#include "weights.h"

#include <algorithm>

#include "tensorflow/core/framework/resource_var.h"

namespace resolver_fused {
namespace {

// With more, a sum of products of bytes could overflow 32 bits.
constexpr Index kMostInt8Depth = 1 << 16;

bool AreEqual(const Packing& one, const Packing& other) {
  return one.kernel == other.kernel && one.shape == other.shape &&
         one.is_transposed == other.is_transposed && one.split_rows == other.split_rows &&
         one.has_raw_input == other.has_raw_input &&
         one.biases.tensor_data() == other.biases.tensor_data() &&
         one.scales.tensor_data() == other.scales.tensor_data();
}

// Whether all the nodes that depend on this one are `op`s that take it as data.
bool IsOnlyUsedBy(const Node* node, const char* op) {
  return std::all_of(node->out_edges().begin(), node->out_edges().end(),
                     [op](const tf::Edge* edge) {
                       return edge->dst()->IsSink() ||
                              (!edge->IsControlEdge() && (!op || edge->dst()->type_string() == op));
                     });
}

bool HasScalePerColumn(const Packing& packing) {
  const tf::TensorShape columns({packing.columns()}), rows({packing.columns(), 1});
  return packing.scales.shape() == (packing.is_transposed ? rows : columns);
}

}  // namespace

const Node* Weights::AbsorbSource(Fusion& fusion, int input, Packing& packing) {
  const bool is_int8 = packing.kernel().operand != Operand::kFloat;
  const Node* reader = fusion.root;
  if (is_int8) {
    const Node* const product = fusion.Absorb(reader, input, "Mul");
    const std::optional<Tensor> scales = product ? fusion.AbsorbConstant(product, 1) : std::nullopt;
    if (!scales) return nullptr;
    reader = fusion.Absorb(product, 0, "Cast");
    if (!reader || tf::BaseType(reader->input_type(0)) != tf::DT_INT8) return nullptr;
    packing.scales = *scales, input = 0;
    packing.has_raw_input = FlagOf(fusion.root, "_resolver_raw_input");
  }
  const Node* source = fusion.Absorb(reader, input, "Const");
  if (const Node* const read = fusion.Absorb(reader, input, "ReadVariableOp")) {
    source = fusion.Absorb(read, 0, "VarHandleOp");
    // The fused node reads later than this one would, so nothing may be ordered after the read.
    if (!source || !IsOnlyUsedBy(source, "ReadVariableOp") || !IsOnlyUsedBy(read, nullptr)) {
      return nullptr;
    }
  }
  if (!source) return nullptr;
  const tf::AttrValue* const declared =
      source->attrs().Find(source->IsConstant() ? "value" : "shape");
  if (!declared) return nullptr;
  const auto& shape = source->IsConstant() ? declared->tensor().tensor_shape() : declared->shape();
  if (!tf::TensorShape::IsValid(shape) || shape.dim_size() < 2) return nullptr;
  packing.shape = tf::TensorShape(shape);
  if (packing.shape.num_elements() == 0) return nullptr;
  return !is_int8 || (HasScalePerColumn(packing) && packing.depth() <= kMostInt8Depth) ? source
                                                                                       : nullptr;
}

Weights::Weights(tf::ResourceMgr& resources, const Node* source) : resources_(resources) {
  if (source->IsConstant()) return;
  container_ = TextOf(source, "container"), variable_ = TextOf(source, "shared_name");
  if (container_.empty()) container_ = resources.default_container();
}

tf::core::RefCountPtr<Weights> Weights::Of(tf::ResourceMgr& resources, const Node* source) {
  tf::core::RefCountPtr<Weights> made(new Weights(resources, source));
  // A container's name has no space, so these keys cannot be those of constants.
  const std::string key =
      source->IsConstant() ? source->name() : made->container_ + " " + made->variable_;
  resources.Create(kContainer, key, made.release()).IgnoreError();
  Weights* found = nullptr;
  resources.Lookup(kContainer, key, &found).IgnoreError();
  return tf::core::RefCountPtr<Weights>(found);
}

tf::core::RefCountPtr<Weights> Weights::Claim(tf::ResourceMgr& resources, const Node* source,
                                              const Packing& packing) {
  const Tensor& biases = packing.biases;
  if (biases.NumElements() && biases.shape() != tf::TensorShape({packing.columns()}))
    return nullptr;
  const std::string& name = source->IsConstant() ? source->name() : TextOf(source, "shared_name");
  if (name.empty() || name == tf::ResourceHandle::ANONYMOUS_NAME) return nullptr;
  tf::core::RefCountPtr<Weights> weights = Of(resources, source);
  if (!weights) return nullptr;
  const std::lock_guard<std::mutex> lock(weights->mutex_);
  if (weights->has_other_readers_) return nullptr;
  if (weights->packing_.kernel) {
    return AreEqual(weights->packing_, packing) ? std::move(weights) : nullptr;
  }
  if (source->IsConstant()) {
    const std::optional<Tensor> value = ValueOf(source);
    if (!value) return nullptr;
    weights->constant_ = *value;
  }
  weights->packing_ = packing;
  return weights;
}

void Weights::KeepReadable(tf::ResourceMgr& resources, const Node* handle) {
  if (IsOnlyUsedBy(handle, "AssignVariableOp")) return;
  const tf::core::RefCountPtr<Weights> weights = Of(resources, handle);
  if (!weights) return;
  const std::lock_guard<std::mutex> lock(weights->mutex_);
  weights->has_other_readers_ = true;
  const Matrices matrices = std::move(weights->matrices_);
  tf::core::RefCountPtr<tf::Var> variable;
  if (!matrices || !weights->FindVariable(variable).ok()) return;
  const tf::mutex_lock variable_lock(*variable->mu());
  if (variable->is_initialized) return;
  const Tensor tensor(weights->type(), weights->packing_.shape);
  auto matrix = matrices->begin();
  for (const PlainMatrix& part : weights->PartsOf(tensor)) matrix++->Unpack(part);
  *variable->tensor() = tensor;
  variable->is_initialized = true;
}

Status Weights::Get(const ThreadPool& pool, Matrices& matrices) {
  const std::lock_guard<std::mutex> lock(mutex_);
  if (variable_.empty()) {
    if (!matrices_) matrices_ = Pack(pool, std::exchange(constant_, Tensor()));
    matrices = matrices_;
    return {};
  }
  tf::core::RefCountPtr<tf::Var> variable;
  TF_RETURN_IF_ERROR(FindVariable(variable));
  const tf::mutex_lock variable_lock(*variable->mu());
  if (!variable->is_initialized && matrices_) {
    matrices = matrices_;
    return {};
  }
  const Tensor& tensor = *variable->tensor();
  if (!variable->is_initialized || tensor.dtype() != type() || tensor.shape() != packing_.shape) {
    return ShapeError("The weights do not have their declared type and shape", tensor.shape(),
                      packing_.shape);
  }
  // Other nodes may change the tensor in place, so then nothing that is made from it is kept.
  if (has_other_readers_) {
    matrices = Pack(pool, tensor);
    return {};
  }
  matrices_ = nullptr;
  // A read that somehow came past KeepReadable would fail on this type.
  matrices = matrices_ = Pack(pool, std::exchange(*variable->tensor(), Tensor(tf::DT_INVALID)));
  variable->is_initialized = false;
  return {};
}

tf::DataType Weights::type() const {
  return packing_.kernel().operand == Operand::kFloat ? tf::DT_FLOAT : tf::DT_INT8;
}

std::vector<PlainMatrix> Weights::PartsOf(const Tensor& tensor) const {
  const Index columns = packing_.columns(), depth = packing_.depth(), split = packing_.split_rows;
  if (packing_.is_transposed) return {{tensor.data(), depth, columns, 1, depth}};
  std::vector<PlainMatrix> parts = {{tensor.data(), depth - split, columns, columns, 1}};
  const Index offset = (depth - split) * columns * tf::DataTypeSize(type());
  if (split)
    parts.push_back({static_cast<char*>(tensor.data()) + offset, split, columns, columns, 1});
  return parts;
}

Weights::Matrices Weights::Pack(const ThreadPool& pool, Tensor tensor) const {
  const auto matrices = std::make_shared<Parts>();
  const float* biases = packing_.biases.NumElements() ? FloatsOf(packing_.biases) : nullptr;
  for (const PlainMatrix& part : PartsOf(tensor)) {
    matrices->emplace_back(pool, packing_.kernel, part, std::exchange(biases, nullptr),
                           FloatsOf(packing_.scales), tensor.RefCountIsOne());
  }
  matrices->front().refines = packing_.has_raw_input;
  const auto has_taken = [](const PackedMatrix& matrix) { return matrix.has_taken_memory(); };
  if (std::any_of(matrices->begin(), matrices->end(), has_taken))
    matrices->memory = std::move(tensor);
  return matrices;
}

Status Weights::FindVariable(tf::core::RefCountPtr<tf::Var>& variable) const {
  tf::Var* found = nullptr;
  const Status status = resources_.Lookup(container_, variable_, &found);
  variable.reset(found);
  if (status.ok()) return {};
  return tf::errors::FailedPrecondition("Could not find variable ", variable_, ". ",
                                        status.message());
}

}  // namespace resolver_fused
