// _FusedMatMul.
#include "fusion.h"

namespace tensorflow {

template <typename Device, typename T>
struct LaunchFusedMatMulOp;

template <>
struct LaunchFusedMatMulOp<Eigen::ThreadPoolDevice, float> {
  void operator()(OpKernelContext* context, const Tensor& a, const Tensor& b,
                  const Eigen::array<Eigen::IndexPair<Eigen::DenseIndex>, 1>& summed,
                  FusedComputationType fusion, const FusedComputationArgs& arguments, Tensor* c,
                  bool) {
    using namespace resolver_vector;
    Fuse(context, fusion, arguments, c, [&](const Ending& ending) {
      const Product product = {SizeOf(*c, 0),        SizeOf(*c, 1),         SizeOf(a, summed[0].first),
                               summed[0].first == 0, summed[0].second == 1, ending};
      Multiply(MachineOf(context->eigen_cpu_device()), product, 1,
               [&](Index) { return OperandsOf(a, b, c); });
    });
  }
};

}  // namespace tensorflow
