// C entry points to the parts of native/ that parse or index data. The program is linked to the
// wheel's libtensorflow_framework, whose Snappy library is the reference.
#include <cxxabi.h>

#include <cstdlib>
#include <cstring>
#include <string>

#include "tensorflow/tsl/platform/snappy.h"

extern "C" size_t reference_compress(const char* data, size_t size, char* block) {
  std::string compressed;
  tsl::port::Snappy_Compress(data, size, &compressed);
  return compressed.copy(block, compressed.size());
}

extern "C" size_t reference_uncompress(const char* block, size_t size, char* output) {
  return tsl::port::Snappy_Uncompress(block, size, output);
}

// From here on, the names of TensorFlow's Snappy functions mean ours.
#include "c_api/libcxx/type_names.h"
#include "c_api/meta_graph.h"
#include "static/snappy_decoder.h"

extern "C" ptrdiff_t uncompressed_length(const char* block, size_t size) {
  size_t length = 0;
  return tsl::port::Snappy_GetUncompressedLength(block, size, &length) ? length : -1;
}

extern "C" size_t uncompress_block(const char* block, size_t size, char* output) {
  return tsl::port::Snappy_Uncompress(block, size, output);
}

namespace tsl::crc32c {
bool CanAccelerate();
uint32_t AcceleratedExtend(uint32_t sum, const char* data, size_t size);
}  // namespace tsl::crc32c

// Returns -1 if this processor has no instruction for it.
extern "C" int64_t checksum(uint32_t sum, const char* data, size_t start, size_t end) {
  if (!tsl::crc32c::CanAccelerate()) return -1;
  return tsl::crc32c::AcceleratedExtend(sum, data + start, end - start);
}

extern "C" size_t demangle(const char* name, size_t size, char* text, size_t capacity) {
  return resolver_type_names::Demangled({name, size}).copy(text, capacity);
}

extern "C" size_t reference_demangle(const char* name, size_t, char* text, size_t capacity) {
  char* demangled = abi::__cxa_demangle(name, nullptr, nullptr, nullptr);
  const size_t length = std::string_view(demangled ? demangled : "").copy(text, capacity);
  std::free(demangled);
  return length;
}

// Writes a line for each field of the MetaGraph tagged "serve". Returns TensorFlow's status code.
extern "C" size_t scan_saved_model(const char* model, size_t size, char* text, size_t capacity) {
  using namespace resolver_saved_model;
  MetaGraph meta_graph;
  Bytes init_op;
  std::vector<FedFile> assets;
  Status status = meta_graph.Find({model, size}, {"serve"});
  status.Update(meta_graph.InitOp(&init_op));
  status.Update(meta_graph.Assets(&assets));
  std::string lines;
  for (const Bytes field : {meta_graph.CheckpointTensor(), meta_graph.RestoreOp(), init_op}) {
    lines.append(field).append("\n");
  }
  for (const FedFile& asset : assets) lines.append(asset.tensor).append("=" + asset.path + "\n");
  lines.copy(text, capacity);
  return static_cast<size_t>(status.code());
}
