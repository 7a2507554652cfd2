// Takes the place of libc++abi's demangler, which has 100 kB. TensorFlow asks it for the names of
// types, and shows the mangled name of one that it refuses.
#include <cstdlib>
#include <cstring>
#include <string>

#include "type_names.h"

extern "C" char* __cxa_demangle(const char* mangled, char* buffer, size_t* size, int* status) {
  enum { kSuccess = 0, kOutOfMemory = -1, kInvalidName = -2 };
  const std::string name = resolver_type_names::Demangled(mangled);
  char* result = name.empty() ? nullptr : static_cast<char*>(std::realloc(buffer, name.size() + 1));
  if (result) std::memcpy(result, name.c_str(), name.size() + 1);
  if (result && size) *size = name.size() + 1;
  if (status) *status = result ? kSuccess : name.empty() ? kInvalidName : kOutOfMemory;
  return result;
}
