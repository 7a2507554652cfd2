// Converts tensors of numbers and of strings between the interpreter's form and TensorFlow's.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <limits>

#include "tensorflow/core/framework/tensor.h"
#include "tensorflow/core/platform/errors.h"
#include "tensorflow/lite/core/c/common.h"

namespace resolver_flex {

namespace tf = tensorflow;

// The interpreter's type for a dtype. It stores quantized numbers as plain integers.
inline int LiteType(tf::DataType dtype) {
  constexpr int kBFloat16 = 19;  // Added after the release whose header is compiled here.
  static constexpr struct {
    tf::DataType dtype;
    int type;
  } kTypes[] = {
      {tf::DT_FLOAT, kTfLiteFloat32},       {tf::DT_INT32, kTfLiteInt32},
      {tf::DT_INT64, kTfLiteInt64},         {tf::DT_STRING, kTfLiteString},
      {tf::DT_BOOL, kTfLiteBool},           {tf::DT_VARIANT, kTfLiteVariant},
      {tf::DT_RESOURCE, kTfLiteResource},   {tf::DT_DOUBLE, kTfLiteFloat64},
      {tf::DT_HALF, kTfLiteFloat16},        {tf::DT_BFLOAT16, kBFloat16},
      {tf::DT_COMPLEX64, kTfLiteComplex64}, {tf::DT_COMPLEX128, kTfLiteComplex128},
      {tf::DT_INT8, kTfLiteInt8},           {tf::DT_QINT8, kTfLiteInt8},
      {tf::DT_UINT8, kTfLiteUInt8},         {tf::DT_QUINT8, kTfLiteUInt8},
      {tf::DT_INT16, kTfLiteInt16},         {tf::DT_QINT16, kTfLiteInt16},
      {tf::DT_UINT16, kTfLiteUInt16},       {tf::DT_QUINT16, kTfLiteUInt16},
      {tf::DT_UINT32, kTfLiteUInt32},       {tf::DT_QINT32, kTfLiteInt32},
      {tf::DT_UINT64, kTfLiteUInt64},
  };
  for (const auto& each : kTypes) {
    if (each.dtype == dtype) return each.type;
  }
  return -1;
}

inline tf::Status BadTensor(const TfLiteTensor& tensor, absl::string_view problem) {
  return tf::errors::InvalidArgument("the tensor '", tensor.name ? tensor.name : "", "' ", problem);
}

inline tf::Status ShapeOf(const TfLiteTensor& tensor, tf::TensorShape* shape) {
  if (!tensor.dims) return BadTensor(tensor, "has no shape");
  return tf::TensorShapeUtils::MakeShape(tensor.dims->data, tensor.dims->size, shape);
}

inline bool HasShape(const TfLiteTensor& tensor, const tf::TensorShape& shape) {
  if (!tensor.dims || tensor.dims->size != shape.dims()) return false;
  for (int axis = 0; axis < tensor.dims->size; ++axis) {
    if (tensor.dims->data[axis] != shape.dim_size(axis)) return false;
  }
  return true;
}

// The interpreter releases these arrays with `free`.
inline TfLiteIntArray* NewIntArray(absl::Span<const int> values) {
  void* memory = std::malloc(sizeof(TfLiteIntArray) + values.size() * sizeof(int));
  CHECK(memory);
  auto* array = static_cast<TfLiteIntArray*>(memory);
  array->size = values.size();
  std::copy(values.begin(), values.end(), array->data);
  return array;
}

inline tf::Status Resize(TfLiteContext* context, TfLiteTensor& tensor,
                         const tf::TensorShape& shape) {
  absl::InlinedVector<int, 8> sizes;
  for (const int64_t size : shape.dim_sizes()) {
    if (size > std::numeric_limits<int>::max()) return BadTensor(tensor, "is too large");
    sizes.push_back(size);
  }
  const bool is_resized = context->ResizeTensor(context, &tensor, NewIntArray(sizes)) == kTfLiteOk;
  return is_resized ? tf::OkStatus() : BadTensor(tensor, "cannot be resized");
}

// Allocates the data of a tensor whose size does not follow from its shape. An interpreter may have
// its own allocator, and only ResizeTensor reaches that. So the tensor is briefly a vector of
// bytes.
inline tf::Status AllocateBytes(TfLiteContext* context, TfLiteTensor& tensor, uint64_t bytes) {
  if (tensor.data.raw && tensor.bytes == bytes) return tf::OkStatus();
  if (bytes > std::numeric_limits<int>::max()) return BadTensor(tensor, "is too large");
  const TfLiteType type = std::exchange(tensor.type, kTfLiteUInt8);
  // If the shape does not change, the interpreter does not prepare the later nodes again.
  const int before = tensor.data.raw ? tensor.bytes : bytes, after = bytes;
  TfLiteIntArray* dims = std::exchange(tensor.dims, NewIntArray({before}));
  const TfLiteStatus status = context->ResizeTensor(context, &tensor, NewIntArray({after}));
  std::free(std::exchange(tensor.dims, dims));
  tensor.type = type;
  return status == kTfLiteOk && tensor.data.raw ? tf::OkStatus()
                                                : BadTensor(tensor, "cannot be allocated");
}

// A tensor of strings starts with 32-bit numbers: the count, each string's offset, and the end.
inline tf::Status ReadStrings(const TfLiteTensor& tensor, tf::Tensor& value) {
  const auto number = [&](size_t index) {
    uint32_t result;
    std::memcpy(&result, tensor.data.raw + index * sizeof result, sizeof result);
    return result;
  };
  const uint64_t count = value.NumElements();
  if (tensor.bytes < (count + 2) * sizeof(uint32_t) || number(0) != count) {
    return BadTensor(tensor, "does not have as many strings as its shape says");
  }
  auto* strings = static_cast<tf::tstring*>(value.data());
  for (size_t i = 0; i < count; ++i) {
    const uint32_t start = number(i + 1), end = number(i + 2);
    if (start > end || end > tensor.bytes) return BadTensor(tensor, "has damaged strings");
    strings[i].assign(tensor.data.raw + start, end - start);
  }
  return tf::OkStatus();
}

inline tf::Status WriteStrings(TfLiteContext* context, const tf::Tensor& value,
                               TfLiteTensor& tensor) {
  const absl::Span<const tf::tstring> strings(static_cast<const tf::tstring*>(value.data()),
                                              value.NumElements());
  const uint64_t header = (uint64_t{strings.size()} + 2) * sizeof(uint32_t);
  uint64_t bytes = header;
  for (const tf::tstring& each : strings) bytes += each.size();
  TF_RETURN_IF_ERROR(AllocateBytes(context, tensor, bytes));
  auto* numbers = static_cast<uint32_t*>(tensor.data.data);
  uint32_t offset = header;
  *numbers++ = strings.size();
  for (const tf::tstring& each : strings) {
    *numbers++ = offset;
    std::memcpy(tensor.data.raw + offset, each.data(), each.size());
    offset += each.size();
  }
  *numbers = offset;
  return tf::OkStatus();
}

// Memory of the interpreter's. TensorFlow never reuses a buffer for an output unless it owns it.
class BorrowedBuffer : public tf::TensorBuffer {
 public:
  BorrowedBuffer(void* data, size_t size) : TensorBuffer(data), size_(size) {}
  size_t size() const override { return size_; }
  TensorBuffer* root_buffer() override { return this; }
  void FillAllocationDescription(tf::AllocationDescription*) const override {}
  bool OwnsMemory() const override { return false; }

 private:
  const size_t size_;
};

// With `may_borrow`, `value` may point into the interpreter's memory.
inline tf::Status ReadTensor(const TfLiteTensor& tensor, tf::DataType dtype, bool may_borrow,
                             tf::Tensor& value) {
  tf::TensorShape shape;
  TF_RETURN_IF_ERROR(ShapeOf(tensor, &shape));
  const uint64_t count = shape.num_elements();
  if (count == 0) {
    value = tf::Tensor(dtype, shape);
    return tf::OkStatus();
  }
  if (!tensor.data.raw) return BadTensor(tensor, "has not been given a value");
  const size_t element_size = dtype == tf::DT_STRING ? sizeof(uint32_t) : tf::DataTypeSize(dtype);
  if (tensor.sparsity || count > tensor.bytes / element_size) {
    return BadTensor(tensor, "has less data than its shape says");
  }
  const bool is_aligned = reinterpret_cast<uintptr_t>(tensor.data.raw) % EIGEN_MAX_ALIGN_BYTES == 0;
  if (may_borrow && is_aligned && dtype != tf::DT_STRING) {
    tf::core::RefCountPtr<tf::TensorBuffer> buffer(
        new BorrowedBuffer(tensor.data.raw, count * element_size));
    value = tf::Tensor(dtype, std::move(shape), std::move(buffer));
    return tf::OkStatus();
  }
  value = tf::Tensor(dtype, shape);
  if (!value.IsInitialized()) return BadTensor(tensor, "cannot be copied: out of memory");
  if (dtype == tf::DT_STRING) return ReadStrings(tensor, value);
  std::memcpy(value.data(), tensor.data.raw, count * element_size);
  return tf::OkStatus();
}

// Gives an output the shape of its value, if the interpreter allows that while it runs.
inline tf::Status FitShape(TfLiteContext* context, const tf::Tensor& value, TfLiteTensor& tensor) {
  const bool is_dynamic = tensor.allocation_type == kTfLiteDynamic;
  if (HasShape(tensor, value.shape()) && (tensor.data.raw || !is_dynamic)) return tf::OkStatus();
  if (is_dynamic) return Resize(context, tensor, value.shape());
  // WHILE lets a scalar and a vector of one element stand for each other.
  if (value.NumElements() == 1 && tensor.bytes == value.TotalBytes()) return tf::OkStatus();
  return BadTensor(tensor, absl::StrCat("was allocated for another shape than the one computed, ",
                                        value.shape().DebugString()));
}

inline tf::Status WriteTensor(TfLiteContext* context, const tf::Tensor& value,
                              TfLiteTensor& tensor) {
  TF_RETURN_IF_ERROR(FitShape(context, value, tensor));
  if (value.dtype() == tf::DT_STRING) return WriteStrings(context, value, tensor);
  const absl::string_view data = value.tensor_data();
  if (data.empty()) return tf::OkStatus();
  if (!tensor.data.raw || tensor.bytes < data.size()) return BadTensor(tensor, "is not allocated");
  std::memmove(tensor.data.raw, data.data(), data.size());
  return tf::OkStatus();
}

}  // namespace resolver_flex
