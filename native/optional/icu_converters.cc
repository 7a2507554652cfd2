// Gives ICU its tables for the encodings that are no form of Unicode, such as Shift JIS.
#include "unicode/udata.h"

__asm__(
    ".pushsection .rodata\n"
    ".balign 16\n"
    ".hidden kIcuConverters\n"
    "kIcuConverters: .incbin \"resolver_runtime/icu_converters/converters.dat\"\n"
    ".popsection");
extern "C" [[gnu::visibility("hidden")]] const char kIcuConverters[];

[[gnu::constructor]] static void RegisterConverters() {
  UErrorCode status = U_ZERO_ERROR;
  udata_setCommonData(kIcuConverters, &status);
}
