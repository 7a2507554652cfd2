/* Applies the library's relative relocations, which the linker has packed into a bitmap.

   Every pointer in a virtual table needs one, and in the usual form each takes 24 bytes. glibc
   reads the packed form (RELR) only from release 2.36. So the table gets Android's tags, which
   glibc ignores, and this function is the library's DT_INIT, which runs before any constructor.

   Until the table is applied, no pointer that is stored in the library's data may be used. */
#define _GNU_SOURCE
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

typedef ElfW(Addr) Address;

enum { kTableTag = 0x6fffe000, kTableSizeTag = 0x6fffe001 };

/* It points to itself once the library is relocated. */
static const volatile void* volatile self = &self;

/* An even entry is the offset of a pointer. An odd one has a bit for each of the next words. */
static void Apply(const Address* table, size_t count, Address base) {
  Address* next = NULL;
  for (size_t index = 0; index < count; ++index) {
    const Address entry = table[index];
    if (entry % 2 == 0) {
      next = (Address*)(base + entry);
      *next++ += base;
    } else if (next) {
      Address* pointer = next;
      for (Address bits = entry >> 1; bits != 0; bits >>= 1, ++pointer) {
        if (bits % 2) *pointer += base;
      }
      next += 8 * sizeof(Address) - 1;
    }
  }
}

/* Sets the protection of the pages that the loader has made read-only (RELRO). */
static void Protect(const struct dl_phdr_info* library, int protection) {
  const Address page = getpagesize();
  for (int index = 0; index < library->dlpi_phnum; ++index) {
    const ElfW(Phdr)* segment = &library->dlpi_phdr[index];
    if (segment->p_type != PT_GNU_RELRO) continue;
    const Address start = library->dlpi_addr + segment->p_vaddr;
    const Address first = start & -page, end = (start + segment->p_memsz) & -page;
    if (first < end && mprotect((void*)first, end - first, protection) != 0) {
      perror("Cannot relocate TensorFlow's library: mprotect");
      abort();
    }
  }
}

/* The loader is asked for the segments, since tools such as patchelf move their headers. */
static int RelocateIfOurs(struct dl_phdr_info* library, size_t size, void* unused) {
  (void)size, (void)unused;
  const Address base = library->dlpi_addr;
  const ElfW(Dyn)* tag = NULL;
  int is_ours = 0;
  for (int index = 0; index < library->dlpi_phnum; ++index) {
    const ElfW(Phdr)* segment = &library->dlpi_phdr[index];
    const Address start = base + segment->p_vaddr;
    if (segment->p_type == PT_DYNAMIC) tag = (const ElfW(Dyn)*)start;
    if (segment->p_type == PT_LOAD && (Address)&self - start < segment->p_memsz) is_ours = 1;
  }
  if (!is_ours || !tag) return 0;
  Address table = 0, table_size = 0;
  for (; tag->d_tag != DT_NULL; ++tag) {
    if (tag->d_tag == kTableTag) table = tag->d_un.d_ptr;
    if (tag->d_tag == kTableSizeTag) table_size = tag->d_un.d_val;
  }
  Protect(library, PROT_READ | PROT_WRITE);
  Apply((const Address*)(base + table), table_size / sizeof(Address), base);
  Protect(library, PROT_READ);
  return 1;
}

/* The usual DT_INIT, if the compiler's start files have one. */
__attribute__((weak, visibility("hidden"))) void _init(void);

/* Not inlined, so that the address of _init is read only after it was relocated. */
__attribute__((noinline)) static void RunUsualInitializer(void) {
  if (_init) _init();
}

void resolver_apply_relocations(void) {
  if (self != &self) dl_iterate_phdr(RelocateIfOurs, NULL);
  RunUsualInitializer();
}
