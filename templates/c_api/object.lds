/* Nothing refers to the unwind tables, so `ld -r --gc-sections` would drop them. */
SECTIONS { .eh_frame : { KEEP(*(.eh_frame)) } }
