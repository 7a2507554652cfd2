// Calls this program's `extern "C"` functions for sanitized.py, which describes the protocol.
#include <dlfcn.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <vector>

namespace {

constexpr int kArguments = 6;

void Read(void* place, size_t size) {
  if (std::fread(place, 1, size, stdin) != size) std::_Exit(0);
}

intptr_t ReadNumber() {
  intptr_t number = 0;
  Read(&number, sizeof number);
  return number;
}

// Each has an allocation of its exact size, so that AddressSanitizer sees any access beyond it.
struct Buffer {
  explicit Buffer(size_t size) : size(size), data(new char[size]) { Read(data.get(), size); }

  size_t size;
  std::unique_ptr<char[]> data;
};

}  // namespace

int main() {
  // Integers and pointers are passed in the same registers, and extra arguments are ignored.
  using Function = intptr_t (*)(intptr_t, intptr_t, intptr_t, intptr_t, intptr_t, intptr_t);
  while (true) {
    const Buffer name(ReadNumber());
    std::vector<Buffer> buffers;
    intptr_t args[kArguments];
    for (intptr_t& argument : args) {
      const bool is_buffer = ReadNumber();
      argument = ReadNumber();
      if (is_buffer) {
        argument = reinterpret_cast<intptr_t>(buffers.emplace_back(argument).data.get());
      }
    }
    const auto function = reinterpret_cast<Function>(dlsym(RTLD_DEFAULT, name.data.get()));
    const intptr_t result = function(args[0], args[1], args[2], args[3], args[4], args[5]);
    std::fwrite(&result, sizeof result, 1, stdout);
    for (const Buffer& buffer : buffers) std::fwrite(buffer.data.get(), 1, buffer.size, stdout);
    std::fflush(stdout);
  }
}
