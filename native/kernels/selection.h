// Replaces TensorFlow's macros for registering kernels and casts. TensorFlow's selective
// registration instantiates every kernel's templates and leaves the optimizer to remove the
// unwanted ones. These macros never instantiate them, which compiles much faster.
#ifndef RESOLVER_SELECTION_H_
#define RESOLVER_SELECTION_H_

#include "ops_to_register.h"

namespace resolver_selection {

// The body of a generic lambda is instantiated only if something calls it.
template <typename Lambda, typename... Arguments>
bool CallIf(std::true_type, Lambda lambda, Arguments... arguments) {
  lambda(arguments...);
  return true;
}

template <typename Lambda, typename... Arguments>
constexpr bool CallIf(std::false_type, Lambda, Arguments...) {
  return false;
}

using Construction = ::tensorflow::OpKernelConstruction*;

// Registers a kernel if its op is selected and it runs on the CPU. One class may also implement
// other ops, or run on other devices.
static inline void Register(const ::tensorflow::KernelDef* kernel, const char* class_name,
                            ::tensorflow::OpKernel* (*create)(Construction)) {
  const bool on_host = kernel->device_type() == "CPU" || kernel->device_type() == "DEFAULT";
  if (on_host && SHOULD_REGISTER_OP(kernel->op().c_str())) {
    ::tensorflow::kernel_factory::OpKernelRegistrar(kernel, class_name, create);
  } else {
    delete kernel;
  }
}

template <typename From, typename To>
struct Casts : std::false_type {};

}  // namespace resolver_selection

#undef REGISTER_KERNEL_BUILDER
#define REGISTER_KERNEL_BUILDER(builder, ...) RESOLVER_KERNEL_1(__COUNTER__, builder, __VA_ARGS__)
#define RESOLVER_KERNEL_1(counter, builder, ...) RESOLVER_KERNEL_2(counter, builder, __VA_ARGS__)
#define RESOLVER_KERNEL_2(counter, builder, ...)                                               \
  static const bool resolver_kernel_##counter = ::resolver_selection::CallIf(                  \
      std::integral_constant<bool, SHOULD_REGISTER_OP_KERNEL(#__VA_ARGS__)>(),                 \
      [](auto none) -> void {                                                                  \
        ::resolver_selection::Register(::tensorflow::register_kernel::builder.Build(),         \
                                       #__VA_ARGS__,                                           \
                                       [](decltype(none) context) -> ::tensorflow::OpKernel* { \
                                         return new __VA_ARGS__(context);                      \
                                       });                                                     \
      },                                                                                       \
      ::resolver_selection::Construction());

#define RESOLVER_KEEP_CAST(from, to)                                                       \
  template <>                                                                              \
  struct resolver_selection::Casts<::tensorflow::EnumToDataType<::tensorflow::from>::Type, \
                                   ::tensorflow::EnumToDataType<::tensorflow::to>::Type>   \
      : std::true_type {};

#define RESOLVER_CAST_CASE(Device, From, To)                                                   \
  if (DataTypeToEnum<To>::value == dst_dtype) {                                                \
    CastFunctorType cast;                                                                      \
    ::resolver_selection::CallIf(                                                              \
        ::resolver_selection::Casts<From, To>(),                                               \
        [&cast](auto* none) -> void {                                                          \
          using Out = std::remove_pointer_t<decltype(none)>;                                   \
          cast = [](OpKernelContext* context, const Tensor& in, Tensor* out, bool truncate) {  \
            functor::CastFunctor<Device, Out, From>()(                                         \
                context->eigen_device<Device>(), out->flat<Out>(), in.flat<From>(), truncate); \
          };                                                                                   \
        },                                                                                     \
        static_cast<To*>(nullptr));                                                            \
    return cast;                                                                               \
  }

#endif  // RESOLVER_SELECTION_H_
