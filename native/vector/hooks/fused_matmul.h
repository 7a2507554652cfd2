// Overrides _FusedMatMul. The whole kernel is replaced, because TensorFlow's returns zeros when the
// inner dimension is 0, where the unfused ops return the bias.
#include "fusion.h"

namespace tensorflow {

template <typename Device, typename T>
class FusedMatMulOp;

template <>
class FusedMatMulOp<Eigen::ThreadPoolDevice, float> : public OpKernel {
 public:
  using ResolverOverride = void;

  explicit FusedMatMulOp(OpKernelConstruction* context) : OpKernel(context) {
    using Type = FusedComputationType;
    const std::vector<FusedComputationPattern> fusions = {
        {Type::kBiasAdd, {"BiasAdd"}},
        {Type::kBiasAddWithElu, {"BiasAdd", "Elu"}},
        {Type::kBiasAddWithLeakyRelu, {"BiasAdd", "LeakyRelu"}},
        {Type::kBiasAddWithRelu, {"BiasAdd", "Relu"}},
        {Type::kBiasAddWithRelu6, {"BiasAdd", "Relu6"}}};
    OP_REQUIRES_OK(context, context->GetAttr("transpose_a", &transposes_a_));
    OP_REQUIRES_OK(context, context->GetAttr("transpose_b", &transposes_b_));
    OP_REQUIRES_OK(context,
                   InitializeFusedComputation(context, "MatMul", fusions, &fusion_, &arguments_));
  }

  void Compute(OpKernelContext* context) override {
    using namespace resolver_vector;
    const Tensor &a = context->input(0), &b = context->input(1);
    const int a_summed = transposes_a_ ? 0 : 1, b_summed = transposes_b_ ? 1 : 0;
    OP_REQUIRES(
        context, a.dims() == 2 && b.dims() == 2 && SizeOf(a, a_summed) == SizeOf(b, b_summed),
        errors::InvalidArgument("Matrix size-incompatible: In[0]: ", a.shape().DebugString(),
                                ", In[1]: ", b.shape().DebugString()));
    const Index rows = SizeOf(a, 1 - a_summed), columns = SizeOf(b, 1 - b_summed);
    TensorShape shape;
    Tensor* c = nullptr;
    OP_REQUIRES_OK(context, TensorShape::BuildTensorShape({rows, columns}, &shape));
    OP_REQUIRES_OK(context, context->allocate_output(0, shape, &c));
    Fuse(context, fusion_, arguments_, c, [&](const Epilogue& epilogue) {
      Multiply(CpuOf(context->eigen_cpu_device()),
               {rows, columns, SizeOf(a, a_summed), transposes_a_, transposes_b_, epilogue}, 1,
               [&](Index) { return OperandsOf(a, b, c); });
    });
  }

 private:
  bool transposes_a_ = false, transposes_b_ = false;
  FusedComputationType fusion_ = FusedComputationType::kUndefined;
  FusedComputationArgs arguments_;
};

}  // namespace tensorflow
