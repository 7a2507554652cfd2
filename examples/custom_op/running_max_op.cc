// RunningMax, a custom op: the maximum over a sliding window along the last axis.
#include "running_max.h"
#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/framework/register_types.h"

namespace tensorflow {

REGISTER_OP("RunningMax")
    .Attr("T: realnumbertype")
    .Attr("window: int >= 1")
    .Input("values: T")
    .Output("maxima: T")
    .SetShapeFn(shape_inference::UnchangedShape);

template <typename T>
class RunningMaxOp : public OpKernel {
 public:
  explicit RunningMaxOp(OpKernelConstruction* context) : OpKernel(context) {
    OP_REQUIRES_OK(context, context->GetAttr("window", &window_));
  }

  void Compute(OpKernelContext* context) override {
    const Tensor& values = context->input(0);
    OP_REQUIRES(context, values.dims() > 0, errors::InvalidArgument("values has no last axis"));
    Tensor* maxima = nullptr;
    OP_REQUIRES_OK(context, context->allocate_output(0, values.shape(), &maxima));
    const T* in = values.flat<T>().data();
    T* out = maxima->flat<T>().data();
    const int64_t length = values.dim_size(values.dims() - 1);
    for (int64_t row = 0; row < values.NumElements(); row += length) {
      RunningMax(in + row, length, window_, out + row);
    }
  }

 private:
  int64_t window_ = 0;
};

#define REGISTER_RUNNING_MAX(T)                                                         \
  REGISTER_KERNEL_BUILDER(Name("RunningMax").Device(DEVICE_CPU).TypeConstraint<T>("T"), \
                          RunningMaxOp<T>);
TF_CALL_REAL_NUMBER_TYPES(REGISTER_RUNNING_MAX)

}  // namespace tensorflow
