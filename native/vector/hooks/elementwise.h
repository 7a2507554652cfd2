// Applies a binary functor elementwise, with one loop for every rank and every kind of broadcast.
// The public methods are those of TensorFlow's BinaryFunctor.
#ifndef RESOLVER_VECTOR_HOOKS_ELEMENTWISE_H_
#define RESOLVER_VECTOR_HOOKS_ELEMENTWISE_H_

#include "../strided_loop.h"
#include "device.h"

namespace resolver_vector {

template <typename Functor>
class Elementwise {
  using Device = Eigen::ThreadPoolDevice;
  using In = typename Functor::in_type;
  using Out = typename Functor::out_type;
  using Function = typename Functor::func;
  using Traits = Eigen::internal::functor_traits<Function>;
  using Packets = Eigen::internal::packet_traits<In>;

 public:
  using ResolverOverride = void;

  template <typename Result, typename Input>
  void operator()(const Device& device, Result result, Input a, Input b, bool* error) {
    Dimension all = {result.size(), {1, 1, 1}};
    Run(device, {result.data(), a.data(), b.data(), error}, &all, 1);
  }

  template <typename Result, typename Scalar, typename Input>
  void Left(const Device& device, Result result, Scalar a, Input b, bool* error) {
    Dimension all = {result.size(), {1, 0, 1}};
    Run(device, {result.data(), a.data(), b.data(), error}, &all, 1);
  }

  template <typename Result, typename Input, typename Scalar>
  void Right(const Device& device, Result result, Input a, Scalar b, bool* error) {
    Dimension all = {result.size(), {1, 1, 0}};
    Run(device, {result.data(), a.data(), b.data(), error}, &all, 1);
  }

  template <typename Result, typename Input, typename Repeats>
  void BCast(const Device& device, Result result, Input a, Repeats, Input b, Repeats, bool* error) {
    Dimension dimensions[Result::NumIndices];
    Offsets step = {1, 1, 1};
    for (int i = Result::NumIndices; i--;) {
      const Index size = result.dimension(i), in_a = a.dimension(i), in_b = b.dimension(i);
      dimensions[i] = {size, {step.result, in_a > 1 ? step.a : 0, in_b > 1 ? step.b : 0}};
      step = {step.result * size, step.a * in_a, step.b * in_b};
    }
    Run(device, {result.data(), a.data(), b.data(), error}, dimensions, Result::NumIndices);
  }

  struct Arrays {
    Out* result;
    const In *a, *b;
    bool* error = nullptr;
  };

  __attribute__((noinline)) static void Run(const Device& device, const Arrays& arrays,
                                            Dimension* dimensions, int rank) {
    ForEachBlock(ThreadPoolOf(device), dimensions, rank, kElementCost + Traits::Cost,
                 [&arrays](const Block& block) { Compute(arrays, block); });
  }

 private:
  static Function FunctionFor(bool* error) {
    if constexpr (Functor::has_errors) {
      return Function(error);
    } else {
      return Function();
    }
  }

  // Along a row, an input either has consecutive elements or repeats one.
  __attribute__((flatten)) static void Compute(const Arrays arrays, const Block block) {
    const Function function = FunctionFor(arrays.error);
    const Index count = block.columns.size;
    const Offsets step = block.columns.step;
    for (Index row = 0; row < block.rows.size; ++row) {
      Out* const result = arrays.result + block.start.result + row * block.rows.step.result;
      const In* const a = arrays.a + block.start.a + row * block.rows.step.a;
      const In* const b = arrays.b + block.start.b + row * block.rows.step.b;
      Index i = 0;
      if constexpr (Traits::PacketAccess && Packets::Vectorizable && std::is_same_v<In, Out>) {
        using namespace Eigen::internal;
        using Packet = typename Packets::type;
        const Packet same_a = pset1<Packet>(*a), same_b = pset1<Packet>(*b);
        for (; i + Packets::size <= count; i += Packets::size) {
          const Packet left = step.a ? ploadu<Packet>(a + i) : same_a;
          const Packet right = step.b ? ploadu<Packet>(b + i) : same_b;
          pstoreu<Out, Packet>(result + i, function.packetOp(left, right));
        }
      }
      for (; i < count; ++i) result[i] = function(a[i * step.a], b[i * step.b]);
    }
  }
};

}  // namespace resolver_vector

#endif  // RESOLVER_VECTOR_HOOKS_ELEMENTWISE_H_
