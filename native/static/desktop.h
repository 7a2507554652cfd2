// A file that includes this header first compiles the desktop side of its `#if IS_MOBILE_PLATFORM`
// branches.

// These come first, so that their classes have the same layout as in every other file.
#include "tensorflow/core/framework/function.h"
#include "tensorflow/core/framework/op_kernel.h"

#undef IS_MOBILE_PLATFORM
