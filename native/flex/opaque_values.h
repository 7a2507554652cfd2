// The variants and resources, such as tensor lists and tables, that one interpreter holds.
//
// The interpreter has no form for them. Its WHILE and IF copy a tensor's bytes from subgraph to
// subgraph, and tell nobody. So such a tensor holds a token, a number that is never used twice, and
// the values stay here. A value is dropped once no tensor of any subgraph holds its token.
#pragma once

#include <algorithm>
#include <map>
#include <vector>

#include "tensors.h"

namespace resolver_flex {

inline bool IsOpaque(tf::DataType dtype) {
  return dtype == tf::DT_VARIANT || dtype == tf::DT_RESOURCE;
}

class OpaqueValues {
 public:
  // Returns false if the subgraph was known.
  bool AddSubgraph(const TfLiteContext* context) {
    const auto [entry, is_new] = holders_.try_emplace(context);
    for (size_t index = 0; is_new && index < context->tensors_size; ++index) {
      const TfLiteType type = context->tensors[index].type;
      if (type == kTfLiteVariant || type == kTfLiteResource) entry->second.push_back(index);
    }
    return is_new;
  }
  void RemoveSubgraph(const TfLiteContext* context) { holders_.erase(context); }
  bool HasSubgraphs() const { return !holders_.empty(); }

  tf::Status Read(const TfLiteTensor& tensor, tf::DataType dtype, tf::Tensor& value) const {
    const auto found = values_.find(TokenOf(tensor));
    if (found == values_.end() || found->second.dtype() != dtype) {
      return BadTensor(tensor, "holds no variant or resource that a Flex op has made");
    }
    value = found->second;
    return tf::OkStatus();
  }

  tf::Status Write(TfLiteContext* context, const tf::Tensor& value, TfLiteTensor& tensor) {
    TF_RETURN_IF_ERROR(FitShape(context, value, tensor));
    TF_RETURN_IF_ERROR(AllocateBytes(context, tensor, sizeof(Token)));
    std::memcpy(tensor.data.raw, &++last_token_, sizeof(Token));
    values_.emplace_hint(values_.end(), last_token_, value);
    if (values_.size() > size_limit_) DropUnheld();
    return tf::OkStatus();
  }

 private:
  using Token = uint64_t;

  // The interpreter's own resources have 4 bytes, and its own variants another allocation type.
  static Token TokenOf(const TfLiteTensor& tensor) {
    Token token = 0;
    if (tensor.allocation_type == kTfLiteDynamic && tensor.bytes == sizeof token &&
        tensor.data.raw) {
      std::memcpy(&token, tensor.data.raw, sizeof token);
    }
    return token;
  }

  void DropUnheld() {
    std::map<Token, tf::Tensor> held;
    for (const auto& [context, indices] : holders_) {
      for (const int index : indices)
        held.insert(values_.extract(TokenOf(context->tensors[index])));
    }
    values_.swap(held);
    // Waiting for some growth keeps the cost of each write constant, however large the model is.
    size_limit_ = values_.size() + values_.size() / 2;
  }

  // For each subgraph, the indices of the tensors that can hold a token.
  std::map<const TfLiteContext*, std::vector<int>> holders_;
  std::map<Token, tf::Tensor> values_;
  // An op of the interpreter's own that is given a token finds no resource with so high a number.
  Token last_token_ = Token{1} << 30;
  size_t size_limit_ = 0;
};

}  // namespace resolver_flex
