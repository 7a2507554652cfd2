// TF_LoadSessionFromSavedModel. It makes the checks of TensorFlow's own
// loader, in the same order and with the same status codes. That loader is not linked, because it
// needs the classes of a dozen more messages, and TensorFlow's metrics and fingerprints.
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "meta_graph.h"
#include "tensorflow/c/c_api.h"
#include "tensorflow/c/c_api_internal.h"
#include "tensorflow/core/framework/graph_debug_info.pb.h"
#include "tensorflow/core/platform/env.h"
#include "tensorflow/core/platform/path.h"

namespace resolver_saved_model {
namespace {

using tf::io::JoinPath;

bool Exists(const std::string& path) { return tf::Env::Default()->FileExists(path).ok(); }

Status ReadModel(const std::string& folder, std::string* content) {
  const std::string path = JoinPath(folder, "saved_model.pb");
  if (tf::Env::Default()->IsDirectory(path).ok()) {
    return Error(Code::kNotFound, {path, " is a folder, and must be a file."});
  }
  if (Exists(path)) return tf::ReadFileToString(tf::Env::Default(), path, content);
  if (Exists(path + "txt")) {
    return Error(Code::kUnimplemented,
                 {"This reduced build of TensorFlow reads no text format. Save the model in ",
                  folder, " as saved_model.pb."});
  }
  return Error(Code::kNotFound,
               {"Could not find SavedModel .pb at supplied export directory path: ", folder});
}

// Nothing uses this file, but TensorFlow refuses a model in which it is damaged.
Status CheckDebugInfo(const std::string& folder) {
  const std::string path = JoinPath(folder, "debug", "saved_model_debug_info.pb");
  tf::GraphDebugInfo unused;
  return Exists(path) ? tf::ReadBinaryProto(tf::Env::Default(), path, &unused) : Status();
}

Status CheckConstant(const tf::NodeDef& node) {
  const auto value = node.attr().find("value");
  if (value == node.attr().end()) {
    return node.op() == "Const" ? Malformed({"the constant ", node.name(), " has no value"})
                                : Status();
  }
  const tf::TensorShapeProto& shape = value->second.tensor().tensor_shape();
  if (shape.unknown_rank() || !tf::TensorShape::IsValid(shape)) {
    return Malformed({"the value of ", node.name(), " has no valid shape"});
  }
  return {};
}

// A session would crash on these faults.
Status CheckGraph(const tf::GraphDef& graph) {
  for (const tf::NodeDef& node : graph.node()) TF_RETURN_IF_ERROR(CheckConstant(node));
  for (const tf::FunctionDef& function : graph.library().function()) {
    for (const tf::NodeDef& node : function.node_def()) {
      TF_RETURN_IF_ERROR(CheckConstant(node));
      if (node.op() == function.signature().name()) {
        return Malformed({"the function ", node.op(), " is self recursive"});
      }
    }
  }
  return {};
}

// Runs `target` once, feeding each file's path to its tensor. It uses a callable because that can
// be released with all its constants, whereas Session::Run caches its executors for the life of the
// session.
Status RunOnce(tf::Session& session, const tf::RunOptions& options, Bytes target,
               const std::vector<FedFile>& paths) {
  tf::CallableOptions callable;
  *callable.mutable_run_options() = options;
  callable.add_target(std::string(target));
  std::vector<tf::Tensor> feeds;
  for (const FedFile& file : paths) {
    callable.add_feed(std::string(file.tensor));
    // The tensor must own its string, because a variable may keep it.
    feeds.emplace_back(tf::tstring(file.path));
  }
  tf::Session::CallableHandle handle = 0;
  TF_RETURN_IF_ERROR(session.MakeCallable(callable, &handle));
  tf::RunMetadata metadata;
  Status status = session.RunCallable(handle, feeds, nullptr, &metadata);
  session.ReleaseCallable(handle).IgnoreError();
  return status;
}

// Restores the variables, and fills the tables.
Status Initialize(tf::Session& session, const tf::RunOptions& options, const MetaGraph& meta_graph,
                  const std::string& folder) {
  std::vector<FedFile> assets;
  TF_RETURN_IF_ERROR(meta_graph.Assets(&assets));
  for (FedFile& asset : assets) asset.path = JoinPath(folder, "assets", asset.path);
  const std::string variables = JoinPath(folder, "variables", "variables");
  if (meta_graph.HasSaver() && Exists(variables + ".index")) {
    std::vector<FedFile> files = assets;
    files.push_back({meta_graph.CheckpointTensor(), variables});
    TF_RETURN_IF_ERROR(RunOnce(session, options, meta_graph.RestoreOp(), files));
  }
  Bytes init_op;
  TF_RETURN_IF_ERROR(meta_graph.InitOp(&init_op));
  return init_op.empty() ? Status() : RunOnce(session, options, init_op, assets);
}

// The client's graph is filled last, so that it stays empty after a failure and can be used again.
Status Load(const TF_SessionOptions* options, const TF_Buffer* run_options,
            const std::string& folder, const std::set<Bytes>& tags, TF_Graph* graph,
            TF_Buffer* meta_graph_def, TF_Session** session) {
  constexpr auto kInvalid = Code::kInvalidArgument;
  size_t position = 0;
  if (TF_GraphNextOperation(graph, &position)) return Error(kInvalid, {"Graph is non-empty."});
  tf::RunOptions parsed_options;
  if (run_options &&
      !parsed_options.ParseFromArray(run_options->data, static_cast<int>(run_options->length))) {
    return Error(kInvalid, {"Unparseable RunOptions proto"});
  }
  if (meta_graph_def && meta_graph_def->data) {
    return Error(kInvalid, {"Passing non-empty TF_Buffer is invalid."});
  }

  std::string model;
  MetaGraph meta_graph;
  tf::GraphDef graph_def;
  TF_RETURN_IF_ERROR(ReadModel(folder, &model));
  TF_RETURN_IF_ERROR(meta_graph.Find(model, tags));
  TF_RETURN_IF_ERROR(meta_graph.Parse(&graph_def));
  TF_RETURN_IF_ERROR(CheckDebugInfo(folder));
  TF_Status status;
  *session = TF_NewSession(graph, options, &status);
  TF_RETURN_IF_ERROR(status.status);
  TF_RETURN_IF_ERROR(CheckGraph(graph_def));
  TF_RETURN_IF_ERROR((*session)->session->Create(std::move(graph_def)));
  TF_RETURN_IF_ERROR(Initialize(*(*session)->session, parsed_options, meta_graph, folder));

  const Bytes graph_bytes = meta_graph.Graph();
  const TF_Buffer buffer = {graph_bytes.data(), graph_bytes.size(), nullptr};
  const TF_ImportGraphDefOptions import_options;
  TF_GraphImportGraphDef(graph, &buffer, &import_options, &status);
  TF_RETURN_IF_ERROR(status.status);
  // The session already has these nodes, and must be extended only by later ones.
  (*session)->last_num_graph_nodes = graph->graph.num_node_ids();
  if (meta_graph_def) {
    TF_Buffer* copy = TF_NewBufferFromString(meta_graph.bytes().data(), meta_graph.bytes().size());
    std::swap(*meta_graph_def, *copy);
    TF_DeleteBuffer(copy);
  }
  return {};
}

}  // namespace
}  // namespace resolver_saved_model

TF_Session* TF_LoadSessionFromSavedModel(const TF_SessionOptions* session_options,
                                         const TF_Buffer* run_options, const char* export_dir,
                                         const char* const* tags, int tags_len, TF_Graph* graph,
                                         TF_Buffer* meta_graph_def, TF_Status* status) {
  TF_Session* session = nullptr;
  status->status =
      resolver_saved_model::Load(session_options, run_options, export_dir, {tags, tags + tags_len},
                                 graph, meta_graph_def, &session);
  if (status->status.ok()) return session;
  TF_Status ignored;
  TF_DeleteSession(session, &ignored);
  return nullptr;
}
