// Loaded into Python TensorFlow, this registers a CPU device that takes the place of the usual one,
// and that appends a sample of its calls of kernels to the file that the test driver names.
//
// Each record is an 8-byte length and a GraphDef with one node. The node's inputs are tokens: an
// empty one stands for the next tensor of the attribute `_tensors`, and any other names a resource,
// a variant or a reference, which cannot be written down. `_outputs` has the outputs' tokens.
#include <cmath>
#include <cstdio>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "tensorflow/core/common_runtime/threadpool_device.h"
#include "tensorflow/core/framework/attr_value_util.h"
#include "tensorflow/core/framework/device_factory.h"
#include "tensorflow/core/framework/function.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/framework/resource_handle.h"
#include "tensorflow/core/public/session_options.h"

namespace tensorflow {
namespace {

constexpr size_t kMaxInputBytes = 1 << 17;
constexpr size_t kMaxCallsOfOneKind = 40;
constexpr int kMaxStatefulCallsInOneTest = 1500;

struct Recording {
  std::mutex mutex;
  FILE* file = nullptr;
  int stateful_calls = 0;
  // For each op, dtypes and status, the situations that were written.
  std::map<std::string, std::set<uint64_t>> seen;
};

Recording& recording = *new Recording;

void Write(const std::string& record) {
  const uint64_t size = record.size();
  std::fwrite(&size, sizeof size, 1, recording.file);
  std::fwrite(record.data(), 1, size, recording.file);
  std::fflush(recording.file);
}

std::string TokenOf(const Tensor* tensor, DataType dtype) {
  if (IsRefType(dtype)) return absl::StrCat("ref ", reinterpret_cast<uintptr_t>(tensor));
  if (dtype != DT_VARIANT && dtype != DT_RESOURCE) return "";
  if (tensor == nullptr || tensor->NumElements() == 0) return "unknown";
  if (dtype == DT_VARIANT) {
    return absl::StrCat("variant ", reinterpret_cast<uintptr_t>(tensor->data()));
  }
  const ResourceHandle& handle = tensor->flat<ResourceHandle>()(0);
  return absl::StrCat("resource ", handle.container(), "/", handle.name());
}

// A bit for each class of number that a tensor holds, so that edge cases count as new situations.
template <typename T>
uint64_t ClassesOf(const Tensor& tensor) {
  uint64_t classes = 0;
  for (int64_t i = 0; i < tensor.NumElements(); ++i) {
    const auto value = static_cast<double>(tensor.unaligned_flat<T>()(i));
    classes |= 1U << (2 * std::fpclassify(value) + std::signbit(value));
  }
  return classes;
}

uint64_t SituationOf(const Tensor& tensor) {
  const uint64_t shape = Hash64(tensor.shape().DebugString());
  if (tensor.dtype() == DT_STRING) return Hash64Combine(shape, Hash64(tensor.SummarizeValue(4)));
  if (tensor.dtype() == DT_FLOAT) return shape + ClassesOf<float>(tensor);
  if (tensor.dtype() == DT_DOUBLE) return shape + ClassesOf<double>(tensor);
  if (tensor.dtype() == DT_HALF) return shape + ClassesOf<Eigen::half>(tensor);
  if (tensor.dtype() == DT_BFLOAT16) return shape + ClassesOf<bfloat16>(tensor);
  // Short lists of integers are axes, sizes and indices.
  const auto bytes = tensor.tensor_data().substr(0, 32);
  return Hash64Combine(shape, Hash64(bytes.data(), bytes.size()));
}

// Holding the inputs stops the kernel from overwriting them, so they are intact after the call.
class Call {
 public:
  explicit Call(OpKernelContext* context) : context_(context) {
    for (int i = 0; i < context->num_inputs(); ++i) {
      const Tensor* input = context->params()->inputs[i].tensor;
      inputs_.push_back(TokenOf(input, context->op_kernel().input_type(i)));
      if (input == nullptr || (inputs_.back().empty() && !input->IsInitialized())) {
        is_writable_ = false;
      } else if (inputs_.back().empty()) {
        tensors_.push_back(*input);
        bytes_ += input->TotalBytes();
      }
    }
  }

  void Record() {
    if (!is_writable_ || bytes_ > kMaxInputBytes || recording.file == nullptr) return;
    const OpKernel& kernel = context_->op_kernel();
    bool is_stateful = tensors_.size() != inputs_.size();
    std::vector<std::string> outputs;
    for (int i = 0; i < kernel.num_outputs(); ++i) {
      outputs.push_back(TokenOf(context_->mutable_output(i), kernel.output_type(i)));
      is_stateful |= !outputs.back().empty();
    }
    const std::lock_guard<std::mutex> lock(recording.mutex);
    const bool is_new = IsNew(kernel);
    if (is_stateful ? ++recording.stateful_calls > kMaxStatefulCallsInOneTest : !is_new) return;

    GraphDef graph;
    NodeDef& node = *graph.add_node() = kernel.def();
    node.mutable_input()->Assign(inputs_.begin(), inputs_.end());
    auto& attrs = *node.mutable_attr();
    SetAttrValue(tensors_, &attrs["_tensors"]);
    SetAttrValue(outputs, &attrs["_outputs"]);
    SetAttrValue(context_->status().ok(), &attrs["_succeeded"]);
    if (const FunctionLibraryRuntime* functions = context_->function_library()) {
      FunctionDef caller;
      *caller.add_node_def() = kernel.def();
      *graph.mutable_library() =
          functions->GetFunctionLibraryDefinition()->ReachableDefinitions(caller).ToProto();
    }
    Write(graph.SerializeAsString());
  }

 private:
  bool IsNew(const OpKernel& kernel) const {
    auto& seen = recording.seen[absl::StrCat(
        kernel.type_string(), DataTypeSliceString(kernel.input_types()),
        DataTypeSliceString(kernel.output_types()), context_->status().raw_code())];
    if (seen.size() >= kMaxCallsOfOneKind) return false;
    uint64_t situation = 0;
    for (const auto& attr : kernel.def().attr()) {
      if (attr.first[0] != '_') situation += Hash64(attr.first) * FastAttrValueHash(attr.second);
    }
    for (const Tensor& tensor : tensors_) situation = Hash64Combine(situation, SituationOf(tensor));
    return seen.insert(situation).second;
  }

  OpKernelContext* context_;
  std::vector<std::string> inputs_;
  std::vector<Tensor> tensors_;
  size_t bytes_ = 0;
  bool is_writable_ = true;
};

class RecordingDevice : public ThreadPoolDevice {
 public:
  using ThreadPoolDevice::ThreadPoolDevice;

  void Compute(OpKernel* kernel, OpKernelContext* context) override {
    Call call(context);
    kernel->Compute(context);
    call.Record();
  }

  void ComputeAsync(AsyncOpKernel* kernel, OpKernelContext* context,
                    AsyncOpKernel::DoneCallback done) override {
    kernel->ComputeAsync(context, [call = Call(context), done = std::move(done)]() mutable {
      call.Record();
      done();
    });
  }
};

class RecordingDeviceFactory : public DeviceFactory {
 public:
  Status ListPhysicalDevices(std::vector<std::string>* devices) override {
    devices->emplace_back("/physical_device:CPU:0");
    return OkStatus();
  }

  Status CreateDevices(const SessionOptions& options, const std::string& prefix,
                       std::vector<std::unique_ptr<Device>>* devices) override {
    const auto& counts = options.config.device_count();
    for (int i = 0; i < (counts.count("CPU") ? counts.at("CPU") : 1); ++i) {
      devices->push_back(
          std::make_unique<RecordingDevice>(options, absl::StrCat(prefix, "/device:CPU:", i),
                                            Bytes(256 << 20), DeviceLocality(), cpu_allocator()));
    }
    return OkStatus();
  }
};

// Of the factories for one type of device, that with the highest priority is used.
REGISTER_LOCAL_DEVICE_FACTORY("CPU", RecordingDeviceFactory, 1000);

}  // namespace

extern "C" void OpenRecording(const char* path) { recording.file = std::fopen(path, "wb"); }

// An empty record separates two tests.
extern "C" void BeginTest() {
  const std::lock_guard<std::mutex> lock(recording.mutex);
  recording.stateful_calls = 0;
  Write("");
}

extern "C" int CountKinds() {
  const std::lock_guard<std::mutex> lock(recording.mutex);
  return static_cast<int>(recording.seen.size());
}

}  // namespace tensorflow
