// The descriptors that DecodeProto and EncodeProto find under `local://`. In TensorFlow they come
// from the messages that are linked in. Lite messages have none, so the library holds the text of
// the .proto files that the models name, and parses it on first use.
#include <map>
#include <memory>
#include <string>

#include "google/protobuf/compiler/importer.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "tensorflow/core/util/proto/descriptor_pool_registry.h"

namespace tensorflow {
namespace {

class EmbeddedFiles : public protobuf::compiler::SourceTree {
 public:
  protobuf::io::ZeroCopyInputStream* Open(const std::string& name) override {
    const auto found = texts_.find(name);
    if (found == texts_.end()) return nullptr;
    const std::string& text = found->second;
    return new protobuf::io::ArrayInputStream(text.data(), static_cast<int>(text.size()));
  }

  const protobuf::DescriptorPool* ParseAll() {
    auto* importer = new protobuf::compiler::Importer(this, nullptr);
    for (const auto& file : texts_) importer->Import(file.first);
    return importer->pool();  // NOLINT(clang-analyzer-cplusplus.NewDeleteLeaks): kept for good.
  }

 private:
  const std::map<std::string, std::string> texts_ = {
#include "proto_files.inc"
  };
};

Status GetLocalPool(const protobuf::DescriptorPool** pool,
                    std::unique_ptr<protobuf::DescriptorPool>* /* owned */) {
  static auto* const files = new EmbeddedFiles;
  static const protobuf::DescriptorPool* const parsed = files->ParseAll();
  *pool = parsed;
  return OkStatus();
}

REGISTER_DESCRIPTOR_POOL("", GetLocalPool);
REGISTER_DESCRIPTOR_POOL("local://", GetLocalPool);

}  // namespace
}  // namespace tensorflow
