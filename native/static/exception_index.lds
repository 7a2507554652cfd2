/* Before 2.23, glibc takes the PLT's relocations to follow the others at once, and crashes if they
   do not. On 32-bit ARM, lld would put the index of unwind tables between the two. */
SECTIONS {
  .ARM.exidx : { *(.ARM.exidx*) }
} INSERT AFTER .dynstr;
