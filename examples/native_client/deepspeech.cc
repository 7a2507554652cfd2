#include "deepspeech.h"

#include <cstdio>
#include <limits>
#include <list>
#include <memory>
#include <string>
#include <vector>

#include "tensorflow/core/framework/graph.pb.h"
#include "tensorflow/core/framework/tensor.pb.h"
#include "tensorflow/core/lib/core/errors.h"
#include "tensorflow/core/public/session.h"
#include "tensorflow/core/util/memmapped_file_system.h"

namespace {

using namespace tensorflow;

thread_local std::string last_error;

int Report(const Status& status) {
  if (status.ok()) return 0;
  last_error = status.ToString();
  std::fprintf(stderr, "%s\n", last_error.c_str());
  return 1;
}

class Model {
 public:
  Status Load(const std::string& path) {
    SessionOptions options;
    GraphDef graph;
    if (package_.InitializeFromFile(path).ok()) {
      options.env = &package_;
      // Folding constants would copy the mapped weights to the heap.
      options.config.mutable_graph_options()->mutable_optimizer_options()->set_opt_level(
          OptimizerOptions::L0);
      TF_RETURN_IF_ERROR(ReadBinaryProto(
          &package_, MemmappedFileSystem::kMemmappedPackageDefaultGraphDef, &graph));
    } else {
      TF_RETURN_IF_ERROR(ReadBinaryProto(Env::Default(), path, &graph));
    }
    if (graph.node_size() == 0) return errors::InvalidArgument(path, " holds no graph");
    Session* session = nullptr;
    TF_RETURN_IF_ERROR(NewSession(options, &session));
    session_.reset(session);
    return session_->Create(graph);
  }

  Status Run(const DS_Tensor* inputs, int input_count, DS_Tensor* outputs, int output_count) {
    std::vector<std::pair<std::string, Tensor>> feeds;
    for (const DS_Tensor* input = inputs; input != inputs + input_count; ++input) {
      feeds.emplace_back(input->name, Tensor());
      TF_RETURN_IF_ERROR(Decode(*input, &feeds.back().second));
    }
    std::vector<std::string> fetches, targets;
    for (const DS_Tensor* output = outputs; output != outputs + output_count; ++output) {
      if (IsTarget(*output)) {
        targets.emplace_back(output->name + 1);
      } else {
        fetches.emplace_back(output->name);
      }
    }
    std::vector<Tensor> tensors;
    TF_RETURN_IF_ERROR(session_->Run(feeds, fetches, targets, &tensors));
    results_.clear();
    for (const Tensor& tensor : tensors) {
      while (IsTarget(*outputs)) ++outputs;
      Expose(tensor, outputs++);
    }
    return Status();
  }

 private:
  struct Result {
    TensorProto content;
    std::vector<int64_t> dims;
  };

  static bool IsTarget(const DS_Tensor& output) { return *output.name == '^'; }

  static Status Decode(const DS_Tensor& input, Tensor* tensor) {
    TensorProto proto;
    proto.set_dtype(static_cast<DataType>(input.dtype));
    proto.mutable_tensor_content()->assign(static_cast<const char*>(input.data), input.size);
    for (const int64_t* dim = input.dims; dim != input.dims + input.rank; ++dim) {
      proto.mutable_tensor_shape()->add_dim()->set_size(*dim);
    }
    if (tensor->FromProto(proto)) return Status();
    return errors::InvalidArgument("the data of ", input.name, " does not fit its dtype and dims");
  }

  void Expose(const Tensor& tensor, DS_Tensor* output) {
    results_.emplace_back();
    Result& result = results_.back();
    tensor.AsProtoTensorContent(&result.content);
    for (int axis = 0; axis < tensor.dims(); ++axis) result.dims.push_back(tensor.dim_size(axis));
    output->dtype = tensor.dtype();
    output->rank = tensor.dims();
    output->dims = result.dims.data();
    output->data = result.content.tensor_content().data();
    output->size = result.content.tensor_content().size();
  }

  MemmappedEnv package_{Env::Default()};  // Outlives the session, which reads from it.
  std::unique_ptr<Session> session_;
  std::list<Result> results_;
};

}  // namespace

int DS_CreateModel(const char* path, void** model) {
  std::unique_ptr<Model> created(new Model);
  const int code = Report(created->Load(path));
  *model = code == 0 ? created.release() : nullptr;
  return code;
}

int DS_RunModel(void* model, const DS_Tensor* inputs, int input_count, DS_Tensor* outputs,
                int output_count) {
  return Report(static_cast<Model*>(model)->Run(inputs, input_count, outputs, output_count));
}

void DS_FreeModel(void* model) { delete static_cast<Model*>(model); }

const char* DS_LastError(void) { return last_error.c_str(); }
