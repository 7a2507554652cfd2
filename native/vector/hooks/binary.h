// Add, Mul, Less and every other op that pairs the elements of two tensors, in all dtypes. Eigen's
// code for one pair, or one vector of pairs, stays. Its code for broadcasting, which is most of
// these kernels, goes.
#include "pairing.h"
#include "tensorflow/core/kernels/cwise_ops.h"

// Each of these is more special than any of TensorFlow's, and so is chosen over them.
#define RESOLVER_PAIRING(parameters, Functor, rank, has_errors)                               \
  template <parameters>                                                                       \
  struct tensorflow::functor::BinaryFunctor<Eigen::ThreadPoolDevice, Functor, rank, has_errors> \
      : resolver_vector::Pairing<Functor> {}
#define RESOLVER_ANY_FUNCTOR template <typename> class F, typename T
#define RESOLVER_PAIRINGS(rank)                                      \
  RESOLVER_PAIRING(RESOLVER_ANY_FUNCTOR, F<T>, rank, false);         \
  RESOLVER_PAIRING(RESOLVER_ANY_FUNCTOR, F<T>, rank, true);          \
  RESOLVER_PAIRING(, tensorflow::functor::logical_and, rank, false); \
  RESOLVER_PAIRING(, tensorflow::functor::logical_or, rank, false)

RESOLVER_PAIRINGS(1);
RESOLVER_PAIRINGS(2);
RESOLVER_PAIRINGS(3);
RESOLVER_PAIRINGS(4);
RESOLVER_PAIRINGS(5);
