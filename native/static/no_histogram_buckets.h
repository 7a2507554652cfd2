// Metrics do nothing in the mobile configuration, whose Buckets::Explicit takes only a list in
// braces. The batching kernels pass it a vector, which would not compile, so this drops the
// argument.
#include "tensorflow/core/lib/monitoring/sampler.h"

#define Explicit(bucket_limits) Explicit({})
