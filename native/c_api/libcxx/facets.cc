// Leaves out the facets of libc++'s locale that TensorFlow never uses: those for money, dates,
// message catalogs and numbers in wide characters. Any stream constructs all the facets, so their
// virtual tables keep 80 kB alive. Those tables are weak symbols, which the ones here override.
//
// The library's copy of libc++ is hidden, so a program's own streams are not affected.
#include <cstdio>
#include <cstdlib>

namespace resolver_facets {

[[noreturn]] static void LeftOut() {
  std::fputs("This reduced build of TensorFlow lacks a facet of the C++ locale.\n", stderr);
  std::abort();
}

using Method = void (*)();
#define RESOLVER_EIGHT(method) method, method, method, method, method, method, method, method

// It is longer than the table of any facet.
extern "C" const Method resolver_left_out_facet[] = {
    RESOLVER_EIGHT(LeftOut), RESOLVER_EIGHT(LeftOut), RESOLVER_EIGHT(LeftOut)};

#define RESOLVER_LEAVE_OUT(name, mangled)                 \
  extern const Method name[24] asm("_ZTVNSt3__1" mangled) \
      __attribute__((alias("resolver_left_out_facet")))
// The template arguments of a facet that reads or writes a stream of `char` (c) or `wchar_t` (w).
#define RESOLVER_STREAM(direction, c) \
  "I" c "NS_19" direction "streambuf_iteratorI" c "NS_11char_traitsI" c "EEEEEE"

RESOLVER_LEAVE_OUT(money_get, "9money_get" RESOLVER_STREAM("i", "c"));
RESOLVER_LEAVE_OUT(money_put, "9money_put" RESOLVER_STREAM("o", "c"));
RESOLVER_LEAVE_OUT(time_get, "8time_get" RESOLVER_STREAM("i", "c"));
RESOLVER_LEAVE_OUT(time_put, "8time_put" RESOLVER_STREAM("o", "c"));
RESOLVER_LEAVE_OUT(messages, "8messagesIcEE");
RESOLVER_LEAVE_OUT(wide_money_get, "9money_get" RESOLVER_STREAM("i", "w"));
RESOLVER_LEAVE_OUT(wide_money_put, "9money_put" RESOLVER_STREAM("o", "w"));
RESOLVER_LEAVE_OUT(wide_time_get, "8time_get" RESOLVER_STREAM("i", "w"));
RESOLVER_LEAVE_OUT(wide_time_put, "8time_put" RESOLVER_STREAM("o", "w"));
RESOLVER_LEAVE_OUT(wide_messages, "8messagesIwEE");
RESOLVER_LEAVE_OUT(wide_num_get, "7num_get" RESOLVER_STREAM("i", "w"));
RESOLVER_LEAVE_OUT(wide_num_put, "7num_put" RESOLVER_STREAM("o", "w"));

}  // namespace resolver_facets
