// Leaves out the custom ops and the dtypes that the models do not use. It comes before each source
// that the user gives, after these two macros:
//
//   RESOLVER_OPS     the ops to keep, as in "Add|Mul|", or "*" for all
//   RESOLVER_DTYPES  the dtypes to keep, with one bit for each number of the DataType enumeration
//
// selection.h picks kernels by their class names, which are not known for a custom op. This header
// reads the registration itself, and keeps whatever it cannot judge when compiling.
#ifndef RESOLVER_CUSTOM_OP_SELECTION_H_
#define RESOLVER_CUSTOM_OP_SELECTION_H_

#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_kernel.h"

// This replaces macros of the headers above.
#include "ops_to_register.h"

#ifndef RESOLVER_DTYPES
#define RESOLVER_DTYPES ~0ULL
#endif

namespace resolver_custom_ops {
namespace {

namespace tf = ::tensorflow;

// `code` is the source text of an op's name. Only a single string literal can be judged.
constexpr bool MayBeSelected(const char* code) {
  constexpr int kLongestName = 200;
  char name[kLongestName + 1] = {};
  int length = 0;
  if (*code++ != '"') return true;
  while (*code != '"' && length < kLongestName) name[length++] = *code++;
  return code[0] != '"' || code[1] != '\0' || RESOLVER_IS_LISTED(RESOLVER_OPS, name);
}

// Stands in for KernelDefBuilder inside decltype. The type at the end of a chain of calls says
// whether each dtype that the chain names as a template argument is selected.
template <bool kIsSelected>
struct Builder : std::integral_constant<bool, kIsSelected> {
  template <typename T>
  Builder<kIsSelected && ((RESOLVER_DTYPES >> tf::DataTypeToEnum<T>::value) & 1) != 0>
  TypeConstraint(const char*);
  Builder TypeConstraint(const char*, tf::DataType);
  Builder TypeConstraint(const char*, tf::gtl::ArraySlice<tf::DataType>);
  template <typename T>
  Builder AttrConstraint(const char*, T);
  template <typename T>
  Builder AttrConstraint(const char*, tf::gtl::ArraySlice<T>);
  Builder Device(const char*);
  Builder HostMemory(const char*);
  Builder Label(const char*);
  Builder Priority(int);
};

// A kernel whose op's name was computed is judged here, when the library is loaded.
inline bool Register(const tf::KernelDef* kernel, const char* class_name,
                     tf::OpKernel* (*create)(tf::OpKernelConstruction*)) {
  if (RESOLVER_IS_LISTED(RESOLVER_OPS, kernel->op().c_str())) {
    tf::kernel_factory::OpKernelRegistrar(kernel, class_name, create);
  } else {
    delete kernel;
  }
  return true;
}

// Python runs an op that has no shape function, and the C API refuses a graph with one. So such an
// op is registered with the shapes that Python assumes, which are unknown.
struct OpRegistrar {
  template <typename Wrapper>
  bool operator<<(const Wrapper& wrapper) const {
    tf::OpRegistry::Global()->Register([builder = wrapper.builder()](tf::OpRegistrationData* op) {
      tf::Status status = builder.Finalize(op);
      if (!op->shape_inference_fn) op->shape_inference_fn = tf::shape_inference::UnknownShape;
      return status;
    });
    return true;
  }
};

}  // namespace
}  // namespace resolver_custom_ops

#undef SHOULD_REGISTER_OP
#define SHOULD_REGISTER_OP(name) ::resolver_custom_ops::MayBeSelected(#name)

// Releases without this macro have another OpDefBuilderWrapper, and keep their own REGISTER_OP.
#ifdef TF_NEW_ID_FOR_INIT
#undef REGISTER_OP
#define REGISTER_OP(name) TF_NEW_ID_FOR_INIT(RESOLVER_CUSTOM_OP, name)
#define RESOLVER_CUSTOM_OP(counter, name)                              \
  static const bool resolver_op_##counter =                            \
      std::integral_constant<bool, SHOULD_REGISTER_OP(name)>::value && \
      ::resolver_custom_ops::OpRegistrar() << ::tensorflow::register_op::OpDefBuilderWrapper(name)
#endif

// Pasted onto a chain that starts with Name(...), this turns it into a chain on a Builder.
#define RESOLVER_JUDGE_Name(name) ::resolver_custom_ops::Builder<SHOULD_REGISTER_OP(name)>()

#undef REGISTER_KERNEL_BUILDER
#define REGISTER_KERNEL_BUILDER(builder, ...) RESOLVER_CUSTOM_1(__COUNTER__, builder, __VA_ARGS__)
#define RESOLVER_CUSTOM_1(counter, builder, ...) RESOLVER_CUSTOM_2(counter, builder, __VA_ARGS__)
#define RESOLVER_CUSTOM_2(counter, builder, ...)                                       \
  static const bool resolver_kernel_##counter =                                        \
      decltype(RESOLVER_JUDGE_##builder)::value &&                                     \
      ::resolver_custom_ops::Register(                                                 \
          ::tensorflow::register_kernel::builder.Build(), #__VA_ARGS__,                \
          [](::tensorflow::OpKernelConstruction* context) -> ::tensorflow::OpKernel* { \
            return new __VA_ARGS__(context);                                           \
          });

#endif  // RESOLVER_CUSTOM_OP_SELECTION_H_
