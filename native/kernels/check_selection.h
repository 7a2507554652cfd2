// Fails the build if selection.h or ops_to_register.h did not take effect. Every file of TensorFlow
// is followed by this header, so it sees the macros as that file left them. It emits no code.
#ifndef RESOLVER_CHECK_SELECTION_H_
#define RESOLVER_CHECK_SELECTION_H_

namespace resolver_checks {

constexpr bool Contains(const char* text, const char* part) {
  for (; *text != '\0'; ++text) {
    int length = 0;
    while (part[length] != '\0' && part[length] == text[length]) ++length;
    if (part[length] == '\0') return true;
  }
  return false;
}

}  // namespace resolver_checks

#define RESOLVER_QUOTE(...) #__VA_ARGS__
// Requires that `code` contains `text` after macro expansion, as it does if `header` took effect.
#define RESOLVER_CHECK_MACRO(header, code, text)                         \
  static_assert(::resolver_checks::Contains(RESOLVER_QUOTE(code), text), \
                header " did not take effect")

#if defined(RESOLVER_SELECTS_OPS) && defined(REGISTER_OP)
RESOLVER_CHECK_MACRO("ops_to_register.h", REGISTER_OP("Op"), "resolver_selection");
#endif

#if defined(RESOLVER_SELECTS_OPS) && defined(REGISTER_KERNEL_BUILDER)
#ifdef SELECTIVE_REGISTRATION
RESOLVER_CHECK_MACRO("ops_to_register.h", REGISTER_KERNEL_BUILDER(Name("Op"), Op),
                     "resolver_selection");
#else
RESOLVER_CHECK_MACRO("selection.h", REGISTER_KERNEL_BUILDER(Name("Op"), Op), "CallIf");
#endif
#endif

// cast_op.cc undefines CAST_CASE, after the files that use it.
#if defined(RESOLVER_SELECTS_CASTS) && \
    !defined(RESOLVER_COMPILED_tensorflow_core_kernels_cast_op_cc)
RESOLVER_CHECK_MACRO("selection.h", CURRY_TYPES3(CAST_CASE, CPUDevice, float), "CallIf");
#endif

#endif  // RESOLVER_CHECK_SELECTION_H_
