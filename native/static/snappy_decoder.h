// A Snappy decoder for TensorFlow's table reader. The index of a checkpoint may have
// Snappy-compressed blocks, and the core is compiled without the Snappy library.
#ifndef RESOLVER_SNAPPY_DECODER_H_
#define RESOLVER_SNAPPY_DECODER_H_

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "tensorflow/tsl/platform/coding.h"
#include "tensorflow/tsl/platform/snappy.h"

namespace tsl::port {

inline bool DecodedSnappyLength(const char* block, size_t size, size_t* result) {
  uint32_t length = 0;
  const bool is_read = core::GetVarint32Ptr(block, block + size, &length) != nullptr;
  *result = length;
  return is_read;
}

// A block is its uncompressed length, then a series of elements: literals, and copies of earlier
// output. The lowest two bits of an element's first byte give its kind. `output` must have room for
// the uncompressed length.
inline bool DecodeSnappy(const char* block, size_t size, char* output) {
  enum Kind { kLiteral, kNearCopy, kCopy, kFarCopy };
  constexpr uint64_t kLongestShortLiteral = 60;
  uint32_t length = 0;
  const char* const end = block + size;
  const char* next = core::GetVarint32Ptr(block, end, &length);
  if (next == nullptr) return false;
  bool is_truncated = false;
  const auto read = [&](uint64_t bytes) {
    uint64_t number = 0;
    for (uint64_t i = 0; i < bytes && !(is_truncated = next == end); ++i) {
      number |= uint64_t{static_cast<uint8_t>(*next++)} << (8 * i);
    }
    return number;
  };
  uint64_t written = 0;
  while (next != end) {
    const uint64_t tag = read(1), kind = tag & 3;
    uint64_t count = (tag >> 2) + 1, distance = 0;
    if (kind == kNearCopy) {
      count = 4 + (tag >> 2 & 7);
      distance = tag >> 5 << 8 | read(1);
    } else if (kind != kLiteral) {
      distance = read(kind == kCopy ? 2 : 4);
    } else if (count > kLongestShortLiteral) {
      count = read(count - kLongestShortLiteral) + 1;
    }
    if (is_truncated || count > length - written) return false;
    if (kind == kLiteral) {
      if (count > static_cast<uint64_t>(end - next)) return false;
      std::memcpy(output + written, next, count);
      next += count;
    } else {
      if (distance == 0 || distance > written) return false;
      // A copy may overlap its own result, and then repeats it.
      for (uint64_t i = written; i < written + count; ++i) output[i] = output[i - distance];
    }
    written += count;
  }
  return written == length;
}

// The macros below rename calls of these two functions of TensorFlow's.
static_assert(
    std::is_same_v<decltype(Snappy_GetUncompressedLength), decltype(DecodedSnappyLength)>);
static_assert(std::is_same_v<decltype(Snappy_Uncompress), decltype(DecodeSnappy)>);

}  // namespace tsl::port

#define Snappy_GetUncompressedLength DecodedSnappyLength
#define Snappy_Uncompress DecodeSnappy

#endif  // RESOLVER_SNAPPY_DECODER_H_
