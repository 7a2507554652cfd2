// Overrides Add, Mul, Less and every other elementwise binary op, for all dtypes. Eigen's scalar
// and packet functors still do the arithmetic. Only its broadcasting is replaced, which is most of
// these kernels' code.
#include "elementwise.h"
#include "tensorflow/core/kernels/cwise_ops.h"

// These partial specializations are more specialized than TensorFlow's, so the compiler prefers
// them.
#define RESOLVER_OVERRIDE_BINARY(parameters, Functor, rank, has_errors)                         \
  template <parameters>                                                                         \
  struct tensorflow::functor::BinaryFunctor<Eigen::ThreadPoolDevice, Functor, rank, has_errors> \
      : resolver_vector::Elementwise<Functor> {}
#define RESOLVER_ANY_FUNCTOR \
  template <typename>        \
  class F, typename T
#define RESOLVER_OVERRIDE_RANK(rank)                                         \
  RESOLVER_OVERRIDE_BINARY(RESOLVER_ANY_FUNCTOR, F<T>, rank, false);         \
  RESOLVER_OVERRIDE_BINARY(RESOLVER_ANY_FUNCTOR, F<T>, rank, true);          \
  RESOLVER_OVERRIDE_BINARY(, tensorflow::functor::logical_and, rank, false); \
  RESOLVER_OVERRIDE_BINARY(, tensorflow::functor::logical_or, rank, false)

RESOLVER_OVERRIDE_RANK(1);
RESOLVER_OVERRIDE_RANK(2);
RESOLVER_OVERRIDE_RANK(3);
RESOLVER_OVERRIDE_RANK(4);
RESOLVER_OVERRIDE_RANK(5);
