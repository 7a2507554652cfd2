"""The machine that a library is for, the compiler that builds it, and ELF files."""
