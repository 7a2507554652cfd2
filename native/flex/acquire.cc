// TF_AcquireFlexDelegate, which an interpreter looks up by itself when a model has Flex ops.
//
// It must return a std::unique_ptr<TfLiteDelegate, void (*)(TfLiteDelegate*)> of the caller's C++
// library. That is two words, but libstdc++ puts the deleter first and libc++ the pointer, and
// nothing tells which one the caller was built with. So both words get one address that is right
// for either use: that of a delegate whose first field, which the interpreter never reads, holds
// the machine code of a function that does nothing.
#include <sys/mman.h>

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstring>

#include "delegate.h"

namespace {

#if defined(__x86_64__)
constexpr uint64_t kReturn = 0xc3'fa1e0ff3;  // endbr64; ret
#elif defined(__aarch64__)
constexpr uint32_t kReturn = 0xd65f03c0;  // ret
#elif defined(__arm__)
constexpr uint32_t kReturn = 0xe12fff1e;  // bx lr
#endif
static_assert(offsetof(TfLiteDelegate, data_) == 0 && sizeof kReturn <= sizeof(void*));

// The rest of the page is zero, as the fields of newer releases must be.
void* NewCallableDelegate() {
  constexpr size_t kSize = 4096;
  void* page = mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page != MAP_FAILED) {
    std::memcpy(page, resolver_flex::Delegate(), sizeof(TfLiteDelegate));
    std::memcpy(page, &kReturn, sizeof kReturn);
    __builtin___clear_cache(static_cast<char*>(page), static_cast<char*>(page) + sizeof kReturn);
    if (mprotect(page, kSize, PROT_READ | PROT_EXEC) == 0) return page;
  }
  std::perror(
      "Flex delegate: give it to the interpreter explicitly, with tflite_plugin_create_delegate or "
      "load_delegate, because this process cannot map executable memory");
  return nullptr;
}

}  // namespace

// With a destructor, it is returned through memory, as a unique_ptr is.
struct DelegatePointer {
  void* words[2];
  ~DelegatePointer() {}
};

#ifdef __clang__
#pragma clang diagnostic ignored "-Wreturn-type-c-linkage"
#endif

RESOLVER_EXPORT DelegatePointer TF_AcquireFlexDelegate() {
  static void* const delegate = NewCallableDelegate();
  return {{delegate, delegate}};
}
