// The functions of c_api_experimental.h that programs use to configure a session. TensorFlow's
// implementation is not compiled, because it needs XLA and the distributed runtime.
#include <string>

#include "tensorflow/c/c_api_experimental.h"
#include "tensorflow/core/framework/logging.h"
#include "tensorflow/core/protobuf/config.pb.h"

namespace {

TF_Buffer* Serialized(const google::protobuf::MessageLite& message) {
  const std::string bytes = message.SerializeAsString();
  return TF_NewBufferFromString(bytes.data(), bytes.size());
}

}  // namespace

// XLA would only change the speed, and there is no GPU.
void TF_EnableXLACompilation(TF_SessionOptions*, unsigned char) {}

// The mobile configuration ignores the listener.
void TF_RegisterLogListener(void (*listener)(const char*)) {
  tensorflow::logging::RegisterListener(listener);
}

void TF_InitMain(const char*, int*, char***) {}

TF_Buffer* TF_CreateConfig(unsigned char, unsigned char, unsigned int cpu_count) {
  tensorflow::ConfigProto config;
  (*config.mutable_device_count())["CPU"] = cpu_count;
  return Serialized(config);
}

TF_Buffer* TF_CreateRunOptions(unsigned char full_trace) {
  using tensorflow::RunOptions;
  RunOptions options;
  options.set_trace_level(full_trace ? RunOptions::FULL_TRACE : RunOptions::NO_TRACE);
  return Serialized(options);
}
