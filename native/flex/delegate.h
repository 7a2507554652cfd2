#pragma once

#include "tensorflow/lite/core/c/common.h"

#define RESOLVER_EXPORT extern "C" __attribute__((visibility("default")))

namespace resolver_flex {

// The delegate has no state, so this one serves every interpreter, and is never destroyed.
TfLiteDelegate* Delegate();

}  // namespace resolver_flex
