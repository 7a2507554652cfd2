// The probe: a small C interface through which verification lists kernels and runs models, whatever
// the library under test exports. It is either loaded after that library and shares its registries,
// or linked from the same objects. Old releases of TensorFlow compile it as C++11.
#include <cstdint>
#include <limits>
#include <sstream>

#include "tensorflow/core/framework/graph.pb.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/framework/tensor.pb.h"
#include "tensorflow/core/public/session.h"
#include "tensorflow/core/util/memmapped_file_system.h"

#define EXPORT extern "C" __attribute__((visibility("default")))

namespace tf = tensorflow;

namespace {

struct Value {
  const char* name;
  int32_t dtype, rank;
  const int64_t* dims;
  const char* data;
  size_t size;
};

// One process verifies one model, and ends without freeing it.
tf::Session* session;
auto* results = new std::vector<std::pair<std::vector<int64_t>, tf::TensorProto>>;
auto* text = new std::string;

bool Failed(const tf::Status& status) {
  *text = status.ToString();
  return !status.ok();
}

}  // namespace

EXPORT const char* ResolverLastError() { return text->c_str(); }

// One line for each kernel: op, device, label, then `attribute dtype dtype...` for each constraint.
EXPORT const char* ResolverListKernels() {
  std::ostringstream lines;
  const tf::KernelList kernels = tf::GetAllRegisteredKernels();
  for (const auto& kernel : kernels.kernel()) {
    const tf::OpDef* definition;
    if (!tf::OpRegistry::Global()->LookUpOpDef(kernel.op(), &definition).ok()) continue;
    lines << kernel.op() << '\t' << kernel.device_type() << '\t' << kernel.label();
    for (const auto& constraint : kernel.constraint()) {
      lines << '\t' << constraint.name();
      for (int dtype : constraint.allowed_values().list().type()) lines << ' ' << dtype;
    }
    lines << '\n';
  }
  return text->assign(lines.str()).c_str();
}

EXPORT int ResolverCreateModel(const char* path, void**) {
  tf::SessionOptions options;
  auto* package = new tf::MemmappedEnv(options.env);
  if (package->InitializeFromFile(path).ok()) {
    path = tf::MemmappedFileSystem::kMemmappedPackageDefaultGraphDef;
    options.env = package;
    auto* optimizer = options.config.mutable_graph_options()->mutable_optimizer_options();
    optimizer->set_opt_level(tf::OptimizerOptions::L0);
  }
  tf::GraphDef graph;
  return Failed(tf::ReadBinaryProto(options.env, path, &graph)) ||
         Failed(tf::NewSession(options, &session)) || Failed(session->Create(graph));
}

EXPORT int ResolverRunModel(void*, const Value* in, int in_count, Value* out, int out_count) {
  std::vector<std::pair<std::string, tf::Tensor>> feeds(in_count);
  for (int i = 0; i < in_count; ++i) {
    tf::TensorProto message;
    message.set_dtype(tf::DataType(in[i].dtype));
    message.set_tensor_content(std::string(in[i].data, in[i].size));
    for (int axis = 0; axis < in[i].rank; ++axis) {
      message.mutable_tensor_shape()->add_dim()->set_size(in[i].dims[axis]);
    }
    feeds[i].first = in[i].name;
    if (!feeds[i].second.FromProto(message)) {
      return Failed(tf::errors::InvalidArgument("cannot decode the input ", in[i].name));
    }
  }
  std::vector<std::string> names[2];
  std::vector<Value*> wanted;
  for (int i = 0; i < out_count; ++i) {
    const bool is_target = out[i].name[0] == '^';
    names[is_target].push_back(out[i].name + is_target);
    if (!is_target) wanted.push_back(&out[i]);
  }
  std::vector<tf::Tensor> fetched;
  if (Failed(session->Run(feeds, names[false], names[true], &fetched))) return 1;
  results->assign(fetched.size(), {});
  for (size_t i = 0; i < fetched.size(); ++i) {
    auto& result = results->at(i);
    fetched[i].AsProtoTensorContent(&result.second);
    for (const auto& dim : fetched[i].shape()) result.first.push_back(dim.size);
    const std::string& bytes = result.second.tensor_content();
    *wanted[i] = {wanted[i]->name,     fetched[i].dtype(), fetched[i].dims(),
                  result.first.data(), bytes.data(),       bytes.size()};
  }
  return 0;
}
