#include "layers.h"

namespace resolver_fused {

static const Registration int8_layers("int8", [](Fusion& fusion) {
  return FuseLayer(fusion, BestInt8Gemm);
});

}  // namespace resolver_fused
