#include "layers.h"

namespace resolver_fused {

static const Registration float_layers("packed", [](Fusion& fusion) {
  return FuseLayer(fusion, BestFloatGemm);
});

}  // namespace resolver_fused
