// Works with interpreters of other releases than the one whose header is compiled here.
//
// An interpreter does not tell its release. But its C structures only ever grow at their ends, and
// the delegate uses no field that is newer than TensorFlow 2.2. So only their sizes matter.
#pragma once

#include <dlfcn.h>

#include <cstdint>

#include "tensorflow/lite/core/c/common.h"

namespace resolver_flex {

// A structure that the interpreter reads. To a newer one, the fields that it has added are zero.
template <typename Known>
struct Padded {
  Known known;
  void* later_fields[16];
};

// If TfLiteTensor has another size, the second tensor is already read from the wrong place. That is
// safe to try, since every interpreter reserves room for 128 tensors.
inline bool HasKnownTensors(const TfLiteContext& context) {
  constexpr unsigned kMostEnumerators = 64;
  for (size_t index = 0; index < context.tensors_size; ++index) {
    const TfLiteTensor& tensor = context.tensors[index];
    const bool has_handle = tensor.buffer_handle != kTfLiteNullBufferHandle;
    const auto owner = reinterpret_cast<uintptr_t>(tensor.delegate);
    if (static_cast<unsigned>(tensor.type) > kMostEnumerators ||
        static_cast<unsigned>(tensor.allocation_type) > kMostEnumerators ||
        (has_handle && !owner) || owner % alignof(void*) != 0) {
      return false;
    }
  }
  return true;
}

// TfLiteRegistration is passed by value. On 32-bit ARM the other arguments follow it on the stack,
// so it must have exactly the interpreter's size, which has been the same since 2.14.
constexpr bool kNeedsExactRegistration = sizeof(void*) == 4;

// 2.14 added this function. Before that, the place held a pointer to the heap, or a number.
inline bool IsAtLeast214(const TfLiteContext& context) {
  Dl_info added, known;
  return dladdr(reinterpret_cast<void*>(context.ReleaseSubgraphContext), &added) &&
         dladdr(reinterpret_cast<void*>(context.ResizeTensor), &known) &&
         added.dli_fbase == known.dli_fbase;
}

inline bool IsCompatible(const TfLiteContext& context) {
  return HasKnownTensors(context) && (!kNeedsExactRegistration || IsAtLeast214(context));
}

inline TfLiteStatus ReplaceNodes(TfLiteContext* context, const TfLiteRegistration& registration,
                                 const TfLiteIntArray* nodes, TfLiteDelegate* delegate) {
  const auto replace = context->ReplaceNodeSubsetsWithDelegateKernels;
  if (kNeedsExactRegistration) return replace(context, registration, nodes, delegate);
  using TakingPadded = TfLiteStatus (*)(TfLiteContext*, Padded<TfLiteRegistration>,
                                        const TfLiteIntArray*, TfLiteDelegate*);
  const auto padded = reinterpret_cast<TakingPadded>(reinterpret_cast<void (*)()>(replace));
  return padded(context, {registration, {}}, nodes, delegate);
}

}  // namespace resolver_flex
