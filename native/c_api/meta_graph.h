// Scans a serialized SavedModel for the few fields that loading needs, without the generated
// message classes.
#ifndef RESOLVER_META_GRAPH_H_
#define RESOLVER_META_GRAPH_H_

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/wire_format_lite.h"
#include "tensorflow/core/framework/graph.pb.h"
#include "tensorflow/core/platform/status.h"

namespace resolver_saved_model {

namespace tf = tensorflow;
using Bytes = std::string_view;
using Code = absl::StatusCode;
using tf::Status;

inline Status Error(Code code, std::initializer_list<Bytes> parts, std::string message = "") {
  for (const Bytes part : parts) message += part;
  return {code, message};
}

inline Status Malformed(std::initializer_list<Bytes> parts) {
  return Error(Code::kFailedPrecondition, parts, "The SavedModel is malformed: ");
}

// Collects every value of a string or message field. Returns the status code that TensorFlow gives
// for such a file: kOutOfRange if it is truncated, and kDataLoss for other corruption.
inline Code ReadField(Bytes message, int field, std::vector<Bytes>* values) {
  using Wire = google::protobuf::internal::WireFormatLite;
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(message.data()),
                                                static_cast<int>(message.size()));
  while (const uint32_t tag = stream.ReadTag()) {
    int size = 0;
    if (tag != Wire::MakeTag(field, Wire::WIRETYPE_LENGTH_DELIMITED)) {
      if (!Wire::SkipField(&stream, tag)) return Code::kDataLoss;
    } else if (stream.ReadVarintSizeAsInt(&size) && stream.Skip(size)) {
      values->push_back(message.substr(stream.CurrentPosition() - size, size));
    } else {
      return Code::kOutOfRange;
    }
  }
  return stream.ConsumedEntireMessage() ? Code::kOk : Code::kDataLoss;
}

inline std::vector<Bytes> All(Bytes message, int field) {
  std::vector<Bytes> values;
  ReadField(message, field, &values);
  return values;
}

inline Bytes One(Bytes message, int field) {
  const std::vector<Bytes> values = All(message, field);
  return values.empty() ? Bytes() : values.back();
}

inline std::optional<Bytes> Entry(Bytes message, int map, Bytes key) {
  constexpr int kKey = 1, kValue = 2;
  std::optional<Bytes> last;
  for (const Bytes entry : All(message, map)) {
    if (One(entry, kKey) == key) last = One(entry, kValue);
  }
  return last;
}

struct FedFile {
  Bytes tensor;
  std::string path;
};

// A view of the bytes of a MetaGraphDef.
class MetaGraph {
 public:
  // Points this view at the first MetaGraph of a serialized SavedModel that has exactly these tags.
  Status Find(Bytes model, const std::set<Bytes>& tags) {
    std::vector<Bytes> candidates, infos;
    const Code code = ReadField(model, kMetaGraphs, &candidates);
    if (code != Code::kOk) return Damaged(code);
    for (const Bytes candidate : candidates) {
      if (ReadField(candidate, kMetaInfo, &infos) != Code::kOk) return Damaged();
    }
    std::string others;
    for (const Bytes candidate : candidates) {
      const std::vector<Bytes> listed = All(One(candidate, kMetaInfo), kTags);
      const std::set<Bytes> own(listed.begin(), listed.end());
      bytes_ = candidate;
      if (own == tags) return {};
      others += " " + Listed(own);
    }
    return Error(Code::kNotFound,
                 {"Could not find meta graph def matching supplied tags: ", Listed(tags),
                  ". The model has", others.empty() ? " none" : others});
  }

  Bytes bytes() const { return bytes_; }
  Bytes Graph() const { return One(bytes_, kGraph); }
  bool HasSaver() const { return !All(bytes_, kSaver).empty(); }
  Bytes CheckpointTensor() const { return One(One(bytes_, kSaver), kFilenameTensor); }
  Bytes RestoreOp() const { return One(One(bytes_, kSaver), kRestoreOp); }

  Status Parse(tf::GraphDef* graph) const {
    const Bytes bytes = Graph();
    return graph->ParseFromArray(bytes.data(), static_cast<int>(bytes.size())) ? Status()
                                                                               : Damaged();
  }

  // Finds the node that initializes the model. TensorFlow 2 names it in a signature, and TensorFlow
  // 1 in a collection. `name` is left unchanged if the model has none.
  Status InitOp(Bytes* name) const {
    constexpr Bytes kInit = "__saved_model_init_op";
    if (const auto signature = Entry(bytes_, kSignatures, kInit)) {
      const auto output = Entry(*signature, kOutputs, kInit);
      if (!output) return Malformed({"the signature ", kInit, " has no output of that name"});
      *name = One(*output, kTensorName);
      return {};
    }
    for (const Bytes key : {"saved_model_main_op", "legacy_init_op"}) {
      if (const auto collection = Entry(bytes_, kCollections, key)) {
        const std::vector<Bytes> nodes = All(One(*collection, kNodeList), kListItems);
        if (nodes.size() != 1) return Malformed({key, " must hold exactly one main op"});
        *name = nodes[0];
        break;
      }
    }
    return {};
  }

  // The paths are relative to the folder of assets.
  Status Assets(std::vector<FedFile>* files) const {
    std::vector<Bytes> assets = All(bytes_, kAssets), unused;
    const auto collection = Entry(bytes_, kCollections, "saved_model_assets");
    if (assets.empty() && collection) {
      for (const Bytes any : All(One(*collection, kAnyList), kListItems)) {
        const Bytes url = One(any, kAnyType), type = url.substr(url.rfind('/') + 1);
        assets.push_back(One(any, kAnyValue));
        if (type == url || type != "tensorflow.AssetFileDef" ||
            ReadField(assets.back(), kAssetFile, &unused) != Code::kOk) {
          return Malformed({"saved_model_assets holds something other than an AssetFileDef"});
        }
      }
    }
    for (const Bytes asset : assets) {
      const Bytes tensor = One(One(asset, kAssetTensor), kTensorName);
      files->push_back({tensor, std::string(One(asset, kAssetFile))});
    }
    return {};
  }

 private:
  // Field numbers, from saved_model.proto, meta_graph.proto, saver.proto and any.proto.
  static constexpr int kMetaGraphs = 2, kMetaInfo = 1, kGraph = 2, kSaver = 3, kCollections = 4;
  static constexpr int kSignatures = 5, kAssets = 6, kTags = 4, kFilenameTensor = 1, kRestoreOp = 3;
  static constexpr int kOutputs = 2, kTensorName = 1, kNodeList = 1, kAnyList = 5, kListItems = 1;
  static constexpr int kAnyType = 1, kAnyValue = 2, kAssetTensor = 1, kAssetFile = 2;

  static Status Damaged(Code code = Code::kDataLoss) {
    return Error(code, {"saved_model.pb is damaged: it holds no whole MetaGraph"});
  }

  static std::string Listed(const std::set<Bytes>& tags) {
    std::string text = "{ ";
    for (const Bytes tag : tags) text.append(tag).append(" ");
    return text + "}";
  }

  Bytes bytes_;
};

}  // namespace resolver_saved_model

#endif  // RESOLVER_META_GRAPH_H_
