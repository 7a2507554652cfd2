// A helper file: it registers nothing, and the kernel calls it.
#include "running_max.h"

int64_t WindowStart(int64_t position, int64_t window) {
  return std::max<int64_t>(0, position + 1 - window);
}
