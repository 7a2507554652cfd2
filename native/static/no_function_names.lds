/* libc++ makes a class for each kind of callable in a std::function, and nothing reads the long
   names in the type information of those classes. In .bss they are empty, and take no bytes of the
   file. The names of the callables themselves, which target() compares, are not affected. */
OVERWRITE_SECTIONS {
  .bss (NOLOAD) : {
    *(.bss .bss.* COMMON)
    *(.rodata._ZTSNSt3__110__function*)
  }
}
