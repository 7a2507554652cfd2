// Gives a file the real Snappy. The core is compiled without that library, so TensorFlow's own five
// functions only report failure. The macros at the end rename the calls of them.
#ifndef RESOLVER_SNAPPY_CODEC_H_
#define RESOLVER_SNAPPY_CODEC_H_

#include <string>

#include "snappy.h"
#include "tensorflow/core/platform/snappy.h"

namespace tsl::port {

inline bool CompressWithSnappy(const char* input, size_t length, std::string* output) {
  snappy::Compress(input, length, output);
  return true;
}

inline bool CompressPiecesWithSnappy(const iovec* pieces, size_t length, std::string* output) {
  output->resize(snappy::MaxCompressedLength(length));
  size_t written = 0;
  snappy::RawCompressFromIOVec(pieces, length, output->data(), &written);
  output->resize(written);
  return true;
}

inline bool LengthWithSnappy(const char* input, size_t length, size_t* result) {
  return snappy::GetUncompressedLength(input, length, result);
}

inline bool UncompressWithSnappy(const char* input, size_t length, char* output) {
  return snappy::RawUncompress(input, length, output);
}

inline bool UncompressPiecesWithSnappy(const char* input, size_t length, const iovec* pieces,
                                       size_t count) {
  return snappy::RawUncompressToIOVec(input, length, pieces, count);
}

}  // namespace tsl::port

namespace tensorflow::port {
using tsl::port::CompressPiecesWithSnappy;
using tsl::port::CompressWithSnappy;
using tsl::port::LengthWithSnappy;
using tsl::port::UncompressPiecesWithSnappy;
using tsl::port::UncompressWithSnappy;
}  // namespace tensorflow::port

#define Snappy_Compress CompressWithSnappy
#define Snappy_CompressFromIOVec CompressPiecesWithSnappy
#define Snappy_GetUncompressedLength LengthWithSnappy
#define Snappy_Uncompress UncompressWithSnappy
#define Snappy_UncompressToIOVec UncompressPiecesWithSnappy

#endif  // RESOLVER_SNAPPY_CODEC_H_
