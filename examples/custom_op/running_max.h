// The arithmetic of the example op, which does not depend on TensorFlow.
#ifndef EXAMPLES_CUSTOM_OP_RUNNING_MAX_H_
#define EXAMPLES_CUSTOM_OP_RUNNING_MAX_H_

#include <algorithm>
#include <cstdint>

// The first of the `window` positions that end at `position`. It is never negative.
int64_t WindowStart(int64_t position, int64_t window);

// Sets each element of `out` to the largest of the last `window` elements of `in`.
template <typename T>
void RunningMax(const T* in, int64_t length, int64_t window, T* out) {
  for (int64_t i = 0; i < length; ++i) {
    out[i] = *std::max_element(in + WindowStart(i, window), in + i + 1);
  }
}

#endif  // EXAMPLES_CUSTOM_OP_RUNNING_MAX_H_
