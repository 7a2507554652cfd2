// Usage: generator OUT ROOT ROOT (cpp|text):FILE...
//
// For each .proto FILE, which is found under either ROOT, writes C++ into the folder OUT: `cpp`
// writes lite messages as protoc does, and `text` writes TensorFlow's parser of their text format.
#include <fcntl.h>

#include <cstdlib>
#include <iostream>
#include <memory>
#include <string>

#include "google/protobuf/compiler/cpp/generator.h"
#include "google/protobuf/compiler/importer.h"
#include "google/protobuf/io/zero_copy_stream_impl.h"

// TensorFlow's generator uses only these logging macros. Its logging headers would need much of the
// core, so their include guards are defined here.
#define TENSORFLOW_CORE_PLATFORM_LOGGING_H_
#define TENSORFLOW_TSL_PLATFORM_LOGGING_H_
#define CHECK GOOGLE_CHECK
#define LOG GOOGLE_LOG
#define DCHECK GOOGLE_DCHECK
#include "tensorflow/tools/proto_text/gen_proto_text_functions_lib.cc"

const char* tsl::kProtobufInt64Typename = "::tensorflow::protobuf_int64";
const char* tsl::kProtobufUint64Typename = "::tensorflow::protobuf_uint64";

namespace compiler = google::protobuf::compiler;
namespace io = google::protobuf::io;

struct Output : compiler::GeneratorContext, compiler::MultiFileErrorCollector {
  std::string folder;

  io::ZeroCopyOutputStream* Open(const std::string& name) override {
    const std::string path = folder + "/" + name;
    auto* stream = new io::FileOutputStream(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0644));
    stream->SetCloseOnDelete(true);
    return stream;
  }

  void Write(const std::string& name, const std::string& text) {
    const std::unique_ptr<io::ZeroCopyOutputStream> stream(Open(name));
    io::CodedOutputStream(stream.get()).WriteString(text);
  }

  void AddError(const std::string& file, int line, int, const std::string& message) override {
    std::cerr << file << ":" << line + 1 << ": error: " << message << "\n";
    std::exit(1);
  }
};

int main(int count, char** arguments) {
  Output output;
  output.folder = arguments[1];
  compiler::DiskSourceTree tree;
  tree.MapPath("", arguments[2]);
  tree.MapPath("", arguments[3]);
  compiler::Importer importer(&tree, &output);
  for (int position = 4; position < count; ++position) {
    const std::string request = arguments[position], name = request.substr(request.find(':') + 1);
    const google::protobuf::FileDescriptor* file = importer.Import(name);
    if (request.rfind("cpp:", 0) == 0) {
      std::string error;
      if (!compiler::cpp::CppGenerator().Generate(file, "lite", &output, &error)) {
        output.AddError(name, 0, 0, error);
      }
      continue;
    }
    const auto code = tensorflow::GetProtoTextFunctionCode(*file, "");
    const std::string stem = compiler::StripProto(name);
    output.Write(stem + ".pb_text.h", code.header);
    output.Write(stem + ".pb_text-impl.h", code.header_impl);
    output.Write(stem + ".pb_text.cc", code.cc);
  }
}
