// Chooses the kernel for float weights. resolver/builder/tf_2_14/xnnpack.py lists XNNPACK's files.
#include "arm_cores.h"
#include "gemm_kernel.h"

#define XNNPACK(name) xnn_f32_gemm_minmax_ukernel_##name

namespace resolver_vector {

#if defined(__x86_64__)

extern const GemmKernel avx512_gemm, avx2_gemm, baseline_gemm;

const GemmKernel& BestFloatGemm() {
  static const Index lanes = BestMicrokernels().lanes;
  return lanes == 16 ? avx512_gemm : lanes == 8 ? avx2_gemm : baseline_gemm;
}

#elif defined(__aarch64__)

#define ASSEMBLY(size, core) XNNPACK(size##__asm_aarch64_neonfma_##core)

extern "C" GemmFunction ASSEMBLY(1x8, cortex_a53_prfm), ASSEMBLY(1x8, cortex_a75_prfm),
    ASSEMBLY(1x8, ld128_acc4), ASSEMBLY(6x8, cortex_a53_prfm), ASSEMBLY(6x8, cortex_a55),
    ASSEMBLY(6x8, cortex_a73), ASSEMBLY(6x8, cortex_a75_prfm), ASSEMBLY(6x8, ld128);

template <GemmFunction* OneRow, GemmFunction* ManyRows>
constexpr GemmKernel kKernel = {Operand::kFloat, 6, 8, 1, OneRow, ManyRows};

const GemmKernel& BestFloatGemm() {
  switch (CurrentCore()) {
    case Core::kCortexA53:
      return kKernel<ASSEMBLY(1x8, cortex_a53_prfm), ASSEMBLY(6x8, cortex_a53_prfm)>;
    case Core::kCortexA35:
    case Core::kCortexA55:
      return kKernel<ASSEMBLY(1x8, cortex_a53_prfm), ASSEMBLY(6x8, cortex_a55)>;
    case Core::kCortexA73:
      return kKernel<ASSEMBLY(1x8, cortex_a75_prfm), ASSEMBLY(6x8, cortex_a73)>;
    case Core::kCortexA57:
    case Core::kCortexA72:
    case Core::kCortexA75:
    case Core::kCortexA76:
    case Core::kNeoverseN1:
      return kKernel<ASSEMBLY(1x8, cortex_a75_prfm), ASSEMBLY(6x8, cortex_a75_prfm)>;
    default:
      return kKernel<ASSEMBLY(1x8, ld128_acc4), ASSEMBLY(6x8, ld128)>;
  }
}

#else

#define ASSEMBLY(size, core) XNNPACK(size##__asm_aarch32_neon_##core)

extern "C" GemmFunction ASSEMBLY(1x8, cortex_a53_prfm), ASSEMBLY(4x8, cortex_a7),
    ASSEMBLY(4x8, cortex_a53_prfm), ASSEMBLY(4x8, cortex_a55), ASSEMBLY(4x8, cortex_a75_prfm);

template <GemmFunction* ManyRows>
constexpr GemmKernel kKernel = {Operand::kFloat, 4, 8, 1, ASSEMBLY(1x8, cortex_a53_prfm), ManyRows};

const GemmKernel& BestFloatGemm() {
  switch (CurrentCore()) {
    case Core::kCortexA7:
      return kKernel<ASSEMBLY(4x8, cortex_a7)>;
    case Core::kCortexA53:
      return kKernel<ASSEMBLY(4x8, cortex_a53_prfm)>;
    case Core::kCortexA35:
    case Core::kCortexA55:
      return kKernel<ASSEMBLY(4x8, cortex_a55)>;
    default:
      return kKernel<ASSEMBLY(4x8, cortex_a75_prfm)>;
  }
}

#endif

}  // namespace resolver_vector
