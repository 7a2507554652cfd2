// Dense layers, convolutions and LSTMs, with their weights packed for one kind of kernel.
#ifndef RESOLVER_FUSED_OPS_LAYERS_H_
#define RESOLVER_FUSED_OPS_LAYERS_H_

#include "weights.h"

namespace resolver_fused {

Computation* FuseLayer(Fusion& fusion, PackedMatrix::KernelChoice kernel);
Computation* FuseLstm(Fusion& fusion, PackedMatrix::KernelChoice kernel);

}  // namespace resolver_fused

#endif  // RESOLVER_FUSED_OPS_LAYERS_H_
