// Computes Erf of floats, and so GELU, with AVX where the processor has it, as TensorFlow's wheel
// does. Eigen's own formula is instantiated for a vector of eight, so the results stay the same.
#ifndef RESOLVER_WIDE_ERF_H_
#define RESOLVER_WIDE_ERF_H_

#if defined(__clang__) && defined(__x86_64__) && !defined(__AVX__)

#include <cstring>

#include "tensorflow/core/kernels/cwise_ops_common.h"
#include "tensorflow/core/platform/cpu_info.h"

namespace resolver_erf {

constexpr Eigen::Index kLanes = 8;
using Floats = float __attribute__((vector_size(kLanes * sizeof(float))));
using Bits = int __attribute__((vector_size(sizeof(Floats))));

// What Eigen calls a packet. These are the operations that its formula uses.
struct Packet {
  Floats lanes;
};
inline Packet pmul(const Packet& a, const Packet& b) { return {a.lanes * b.lanes}; }
inline Packet pdiv(const Packet& a, const Packet& b) { return {a.lanes / b.lanes}; }
inline Packet pmadd(const Packet& a, const Packet& b, const Packet& c) {
  return {a.lanes * b.lanes + c.lanes};
}
inline Packet pabs(const Packet& a) { return {Floats(Bits(a.lanes) & 0x7fffffff)}; }
// It is only used where `a` is far from zero.
inline Packet psign(const Packet& a) { return {a.lanes < 0 ? Floats{} - 1 : Floats{} + 1}; }
inline Packet pcmp_le(const Packet& a, const Packet& b) { return {Floats(a.lanes <= b.lanes)}; }
inline Packet pselect(const Packet& mask, const Packet& a, const Packet& b) {
  return {Bits(mask.lanes) ? a.lanes : b.lanes};
}

}  // namespace resolver_erf

template <>
struct Eigen::internal::unpacket_traits<resolver_erf::Packet> {
  using type = float;
};

template <>
inline resolver_erf::Packet Eigen::internal::pset1<resolver_erf::Packet>(const float& value) {
  return {value - resolver_erf::Floats{}};
}

namespace resolver_erf {

[[gnu::target("avx2"), gnu::flatten]] inline void ErfWithAvx(const float* in, float* out,
                                                             Eigen::Index count) {
  Eigen::Index i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    Packet packet;
    std::memcpy(&packet, in + i, sizeof packet);
    packet = Eigen::internal::generic_fast_erf_float(packet);
    std::memcpy(out + i, &packet, sizeof packet);
  }
  for (; i < count; ++i) out[i] = Eigen::internal::generic_fast_erf_float(in[i]);
}

}  // namespace resolver_erf

template <>
inline void tensorflow::functor::
    UnaryFunctor<Eigen::ThreadPoolDevice, tensorflow::functor::erf<float>>::operator()(
        const Eigen::ThreadPoolDevice& device, TTypes<float>::Flat out,
        TTypes<float>::ConstFlat in) {
  static const bool has_avx2 = port::TestCPUFeature(port::AVX2);
  if (!has_avx2) {
    out.device(device) = in.unaryExpr(erf<float>::func());
    return;
  }
  // The measured cycles for one element, which include loading and storing it.
  const Eigen::TensorOpCost cost(0, 0, 1.2);
  device.parallelFor(in.size(), cost, [&](Eigen::Index first, Eigen::Index end) {
    resolver_erf::ErfWithAvx(in.data() + first, out.data() + first, end - first);
  });
}

#endif

#endif  // RESOLVER_WIDE_ERF_H_
