// CPU kernels for the XLA ops that ordinary models contain. TensorFlow runs these ops by compiling
// them with XLA. They only move data, so each kernel here serves every numeric dtype.
#include <algorithm>
#include <cstring>
#include <vector>

#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/framework/shape_inference.h"

namespace resolver_xla {
namespace {

namespace tf = tensorflow;
using tf::errors::InvalidArgument;
using tf::shape_inference::InferenceContext;
using Indices = std::vector<int64_t>;

// Reads an input that has one index for each dimension of input 0.
tf::Status ReadIndices(tf::OpKernelContext* context, int number, Indices* values) {
  const tf::Tensor& tensor = context->input(number);
  const int rank = context->input(0).dims();
  if (tensor.dims() != 1 || tensor.NumElements() != rank) {
    return InvalidArgument("input ", number, " must be a vector of length ", rank,
                           ", but its shape is ", tensor.shape().DebugString());
  }
  for (int i = 0; i < rank; ++i) {
    values->push_back(tensor.dtype() == tf::DT_INT32 ? tensor.vec<tf::int32>()(i)
                                                     : tensor.vec<tf::int64>()(i));
  }
  return tf::Status();
}

// A box of elements inside a larger tensor.
class Window {
 public:
  // As in XLA, a window that would reach outside the tensor is moved until it fits.
  tf::Status Place(const tf::Tensor& whole, const Indices& starts, const Indices& sizes) {
    if (!tf::DataTypeCanUseMemcpy(whole.dtype())) {
      return InvalidArgument("XLA has no dtype ", tf::DataTypeString(whole.dtype()));
    }
    for (int i = 0; i < whole.dims(); ++i) {
      if (sizes[i] < 0 || sizes[i] > whole.dim_size(i)) {
        return InvalidArgument("a slice of size ", sizes[i], " does not fit in dimension ", i,
                               " of the shape ", whole.shape().DebugString());
      }
    }
    if (std::count(sizes.begin(), sizes.end(), 0) > 0) return tf::Status();
    int64_t stride = run_bytes_ = tf::DataTypeSize(whole.dtype());
    run_count_ = 1;
    for (int i = whole.dims() - 1; i >= 0; --i) {
      const int64_t last_start = whole.dim_size(i) - sizes[i];
      first_byte_ += stride * std::max<int64_t>(0, std::min(starts[i], last_start));
      // A run goes on into this dimension as long as the window spans all the later ones.
      if (run_bytes_ == stride) {
        run_bytes_ *= sizes[i];
      } else {
        outer_.push_back({sizes[i], stride});
        run_count_ *= sizes[i];
      }
      stride *= whole.dim_size(i);
    }
    return tf::Status();
  }

  // Calls `copy(offset in the tensor, offset in the window, length)`, all in bytes, for each run of
  // adjacent elements.
  template <typename Copy>
  void ForEachRun(Copy copy) const {
    Indices position(outer_.size());
    int64_t offset = first_byte_;
    for (int64_t run = 0; run < run_count_; ++run) {
      copy(offset, run * run_bytes_, run_bytes_);
      for (size_t i = 0; i < outer_.size(); ++i) {
        offset += outer_[i].stride;
        if (++position[i] < outer_[i].size) break;
        offset -= outer_[i].size * outer_[i].stride;
        position[i] = 0;
      }
    }
  }

 private:
  struct Dimension {
    int64_t size, stride;
  };

  // The dimensions that runs do not cover, from the innermost to the outermost.
  std::vector<Dimension> outer_;
  int64_t first_byte_ = 0, run_bytes_ = 0, run_count_ = 0;
};

char* BytesOf(const tf::Tensor& tensor) { return const_cast<char*>(tensor.tensor_data().data()); }

class XlaDynamicSliceOp : public tf::OpKernel {
 public:
  using OpKernel::OpKernel;

  void Compute(tf::OpKernelContext* context) override {
    const tf::Tensor& input = context->input(0);
    Indices starts, sizes;
    Window window;
    OP_REQUIRES_OK(context, ReadIndices(context, 1, &starts));
    OP_REQUIRES_OK(context, ReadIndices(context, 2, &sizes));
    OP_REQUIRES_OK(context, window.Place(input, starts, sizes));
    tf::TensorShape shape;
    for (const int64_t size : sizes) shape.AddDim(size);
    tf::Tensor* output = nullptr;
    OP_REQUIRES_OK(context, context->allocate_output(0, shape, &output));
    const char* from = BytesOf(input);
    char* to = BytesOf(*output);
    window.ForEachRun([=](int64_t in_input, int64_t in_output, int64_t length) {
      std::memcpy(to + in_output, from + in_input, length);
    });
  }
};

class XlaDynamicUpdateSliceOp : public tf::OpKernel {
 public:
  using OpKernel::OpKernel;

  void Compute(tf::OpKernelContext* context) override {
    const tf::Tensor& input = context->input(0);
    const tf::Tensor& update = context->input(1);
    OP_REQUIRES(
        context, update.dims() == input.dims(),
        InvalidArgument("the update has the shape ", update.shape().DebugString(),
                        ", whose rank is not that of the input ", input.shape().DebugString()));
    Indices starts, sizes;
    Window window;
    for (int i = 0; i < update.dims(); ++i) sizes.push_back(update.dim_size(i));
    OP_REQUIRES_OK(context, ReadIndices(context, 2, &starts));
    OP_REQUIRES_OK(context, window.Place(input, starts, sizes));
    // Generation updates a large cache for each token, so the input is reused where that is safe.
    tf::Tensor* output = nullptr;
    OP_REQUIRES_OK(context,
                   context->forward_input_or_allocate_output({0}, 0, input.shape(), &output));
    const char* from = BytesOf(update);
    char* to = BytesOf(*output);
    if (to != BytesOf(input)) std::copy_n(BytesOf(input), input.TotalBytes(), to);
    window.ForEachRun([=](int64_t in_output, int64_t in_update, int64_t length) {
      std::memcpy(to + in_output, from + in_update, length);
    });
  }
};

// For the ops that are only hints to the compiler.
class XlaHintOp : public tf::OpKernel {
 public:
  using OpKernel::OpKernel;

  void Compute(tf::OpKernelContext* context) override {
    for (int i = 0; i < context->num_inputs(); ++i) context->set_output(i, context->input(i));
  }
  bool IsExpensive() override { return false; }
};

tf::Status ShapeOfSlice(InferenceContext* context) {
  tf::shape_inference::ShapeHandle shape;
  TF_RETURN_IF_ERROR(context->MakeShapeFromShapeTensor(2, &shape));
  if (!context->RankKnown(shape) && context->RankKnown(context->input(0))) {
    shape = context->UnknownShapeOfRank(context->Rank(context->input(0)));
  }
  context->set_output(0, shape);
  return tf::Status();
}

tf::Status ShapesOfInputs(InferenceContext* context) {
  for (int i = 0; i < context->num_inputs(); ++i) context->set_output(i, context->input(i));
  return tf::Status();
}

// TensorFlow's file with these definitions needs XLA's messages, so it cannot be compiled here.
REGISTER_OP("XlaDynamicSlice")
    .Attr("T: type")
    .Attr("Tindices: {int32, int64}")
    .Input("input: T")
    .Input("start_indices: Tindices")
    .Input("size_indices: Tindices")
    .Output("output: T")
    .SetShapeFn(ShapeOfSlice);
REGISTER_OP("XlaDynamicUpdateSlice")
    .Attr("T: type")
    .Attr("Tindices: {int32, int64}")
    .Input("input: T")
    .Input("update: T")
    .Input("indices: Tindices")
    .Output("output: T")
    .SetShapeFn(tf::shape_inference::UnchangedShape);
REGISTER_OP("XlaOptimizationBarrier")
    .Attr("T: list(type) >= 0")
    .Input("input: T")
    .Output("output: T")
    .SetShapeFn(ShapesOfInputs);
REGISTER_OP("XlaSharding")
    .Attr("T: type")
    .Attr("sharding: string = ''")
    .Attr("unspecified_dims: list(int) = []")
    .Input("input: T")
    .Output("output: T")
    .SetShapeFn(ShapesOfInputs);

// resolver/plan/xla.py lists these ops and their classes.
REGISTER_KERNEL_BUILDER(Name("XlaDynamicSlice").Device(tf::DEVICE_CPU), XlaDynamicSliceOp);
REGISTER_KERNEL_BUILDER(Name("XlaDynamicUpdateSlice").Device(tf::DEVICE_CPU),
                        XlaDynamicUpdateSliceOp);
REGISTER_KERNEL_BUILDER(Name("XlaOptimizationBarrier").Device(tf::DEVICE_CPU), XlaHintOp);
REGISTER_KERNEL_BUILDER(Name("XlaSharding").Device(tf::DEVICE_CPU), XlaHintOp);

}  // namespace
}  // namespace resolver_xla
