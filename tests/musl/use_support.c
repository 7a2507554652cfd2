/* Uses native/musl/ as a library does. It prints what fails, and exits with 1. */
#define _GNU_SOURCE
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(condition) ((condition) ? 0 : (puts(#condition), exit(1), 0))

/* The program's side of the library's boundary. */
void* __real_malloc(size_t size);
void __real_free(void* block);

enum { kThreads = 4, kSlots = 256, kRounds = 20000, kMarked = 512 };

/* The threads take each other's blocks from here. Each block starts with its size. */
static size_t* slots[kSlots];

static size_t marked(size_t size) { return size < kMarked ? size : kMarked; }

static void release(size_t* block, int by_program) {
  if (!block) return;
  const unsigned char* bytes = (const unsigned char*)block;
  for (size_t i = sizeof *block; i < marked(*block); ++i) REQUIRE(bytes[i] == *block % 251);
  (by_program ? __real_free : free)(block);
}

static void* churn(void* argument) {
  unsigned* seed = argument;
  for (int round = 0; round < kRounds; ++round) {
    const int bits = 4 + rand_r(seed) % (round % 64 ? 14 : 23), way = rand_r(seed) % 8;
    const size_t size = 8 + rand_r(seed) % (1 << bits), alignment = (size_t)8 << way;
    void* block = NULL;
    if (way < 5) {
      REQUIRE(posix_memalign(&block, alignment, size) == 0);
      REQUIRE((uintptr_t)block % alignment == 0);
    } else {
      block = (way == 5 ? __real_malloc : malloc)(size);
    }
    REQUIRE(block && malloc_usable_size(block) >= size);
    memset(block, (int)(size % 251), marked(size));
    *(size_t*)block = size;
    size_t** slot = &slots[rand_r(seed) % kSlots];
    release(__atomic_exchange_n(slot, block, __ATOMIC_ACQ_REL), rand_r(seed) % 8 == 0);
  }
  return NULL;
}

static void* measure_stack(void* size) {
  pthread_attr_t attributes;
  pthread_getattr_np(pthread_self(), &attributes);
  pthread_attr_getstacksize(&attributes, size);
  return NULL;
}

static size_t stack_with(const pthread_attr_t* attributes) {
  pthread_t thread;
  size_t size = 0;
  REQUIRE(pthread_create(&thread, attributes, measure_stack, &size) == 0);
  pthread_join(thread, NULL);
  return size;
}

int main(void) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  REQUIRE(stack_with(NULL) >= 7 << 20 && stack_with(&attributes) >= 7 << 20);
  pthread_attr_setstacksize(&attributes, 1 << 20);
  REQUIRE(stack_with(&attributes) < 2 << 20);

  /* A freed block is used again, and is not given back to the system, which would clear it. */
  enum { kLarge = 1 << 20 };
  volatile char* tensor = malloc(kLarge);
  tensor[kLarge / 2] = 7;
  free((void*)tensor);
  tensor = malloc(kLarge);
  REQUIRE(tensor[kLarge / 2] == 7); /* NOLINT(clang-analyzer-core.UndefinedBinaryOperatorResult) */
  free((void*)tensor);

  void* none = NULL;
  REQUIRE(posix_memalign(&none, 24, 8) == EINVAL);
  REQUIRE(posix_memalign(&none, 64, SIZE_MAX / 2) == ENOMEM);

  pthread_t threads[kThreads];
  unsigned seeds[kThreads] = {1, 2, 3, 4};
  for (int i = 0; i < kThreads; ++i) pthread_create(&threads[i], NULL, churn, &seeds[i]);
  for (int i = 0; i < kThreads; ++i) pthread_join(threads[i], NULL);
  for (int slot = 0; slot < kSlots; ++slot) release(slots[slot], 0);
  puts("passed");
  return 0;
}
