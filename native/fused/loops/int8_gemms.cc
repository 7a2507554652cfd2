// Chooses the kernel for int8 weights. resolver/builder/tf_2_14/xnnpack.py lists XNNPACK's files.
#include "arm_cores.h"
#include "gemm_kernel.h"
#include "tensorflow/tsl/platform/cpu_info.h"

#define XNNPACK(name) xnn_qd8_f32_qc8w_gemm_minmax_ukernel_##name

namespace resolver_vector {

template <Index Rows, Index Panel, Index Group, GemmFunction* OneRow, GemmFunction* ManyRows>
constexpr GemmKernel kKernel = {Operand::kSignedByte, Rows, Panel, Group, OneRow, ManyRows};

#if defined(__x86_64__)

extern const GemmKernel vnni_gemm;
extern "C" GemmFunction XNNPACK(1x16c8__avx512skx_prfm), XNNPACK(8x16c8__avx512skx_prfm),
    XNNPACK(1x8c8__avx2), XNNPACK(4x8c8__avx2), XNNPACK(1x4c8__sse2_ld64),
    XNNPACK(4x4c8__sse2_ld64);

const GemmKernel& BestInt8Gemm() {
  using namespace tsl::port;
  static const GemmKernel& best = []() -> const GemmKernel& {
    const Index lanes = BestMicrokernels().lanes;
    const bool has_byte_vectors = lanes == 16 && TestCPUFeature(AVX512BW) &&
                                  TestCPUFeature(AVX512DQ) && TestCPUFeature(AVX512VL);
    if (has_byte_vectors && TestCPUFeature(AVX512_VNNI)) return vnni_gemm;
    if (has_byte_vectors) {
      return kKernel<8, 16, 8, XNNPACK(1x16c8__avx512skx_prfm), XNNPACK(8x16c8__avx512skx_prfm)>;
    }
    if (lanes >= 8) return kKernel<4, 8, 8, XNNPACK(1x8c8__avx2), XNNPACK(4x8c8__avx2)>;
    return kKernel<4, 4, 8, XNNPACK(1x4c8__sse2_ld64), XNNPACK(4x4c8__sse2_ld64)>;
  }();
  return best;
}

#elif defined(__aarch64__)

extern "C" GemmFunction XNNPACK(4x16c4__asm_aarch64_neondot_cortex_a55),
    XNNPACK(4x16c4__asm_aarch64_neondot_ld128), XNNPACK(1x16__neon_mlal_lane),
    XNNPACK(4x16__neon_mlal_lane);

template <GemmFunction* Function>
constexpr GemmKernel kDotKernel = kKernel<4, 16, 4, Function, Function>;

const GemmKernel& BestInt8Gemm() {
  if (!HasDotProduct()) {
    return kKernel<4, 16, 1, XNNPACK(1x16__neon_mlal_lane), XNNPACK(4x16__neon_mlal_lane)>;
  }
  if (CurrentCore() == Core::kCortexA55) {
    return kDotKernel<XNNPACK(4x16c4__asm_aarch64_neondot_cortex_a55)>;
  }
  return kDotKernel<XNNPACK(4x16c4__asm_aarch64_neondot_ld128)>;
}

#else

extern "C" GemmFunction XNNPACK(1x8__neon_mlal_lane), XNNPACK(4x8__neon_mlal_lane);

const GemmKernel& BestInt8Gemm() {
  return kKernel<4, 8, 1, XNNPACK(1x8__neon_mlal_lane), XNNPACK(4x8__neon_mlal_lane)>;
}

#endif

}  // namespace resolver_vector
