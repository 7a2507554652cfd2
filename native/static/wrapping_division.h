// Dividing the lowest integer by -1 gives that integer again in TensorFlow, and the remainder is 0.
// TensorFlow gets there by negating it, which is undefined in C++, and for which the pinned Clang
// gives 0. These specializations do the same without the negation. Narrower integers are promoted.
#ifndef RESOLVER_WRAPPING_DIVISION_H_
#define RESOLVER_WRAPPING_DIVISION_H_

#include <cstdint>
#include <limits>

#include "tensorflow/core/kernels/cwise_ops.h"

namespace resolver_division {

template <typename T, typename Divide>
struct Wrapping {
  explicit Wrapping(bool* error) : error(error) {}

  T operator()(const T& a, const T& b) const {
    // Another thread may be writing to a variable, so each value is read only once.
    const T dividend = tensorflow::internal::SubtleMustCopy(a);
    const T divisor = tensorflow::internal::SubtleMustCopy(b);
    if (divisor == 0) {
      *error = true;
      return 0;
    }
    const bool overflows = divisor == -1 && dividend == std::numeric_limits<T>::min();
    return Divide()(dividend, overflows ? T{1} : divisor);
  }

  bool* const error;
};

}  // namespace resolver_division

template <typename Divide>
struct Eigen::internal::safe_div_or_mod_op<int32_t, Divide>
    : resolver_division::Wrapping<int32_t, Divide> {
  using resolver_division::Wrapping<int32_t, Divide>::Wrapping;
};

template <typename Divide>
struct Eigen::internal::safe_div_or_mod_op<int64_t, Divide>
    : resolver_division::Wrapping<int64_t, Divide> {
  using resolver_division::Wrapping<int64_t, Divide>::Wrapping;
};

#endif  // RESOLVER_WRAPPING_DIVISION_H_
