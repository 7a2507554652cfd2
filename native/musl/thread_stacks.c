/* Gives the library's threads the stack that glibc would give them.

   musl's default is 128 kB, and TensorFlow recurses over graphs and messages. musl reads a larger
   default from a library's header only at start-up, and not in `dlopen`. So the linker's --wrap
   option redirects the library's own calls of pthread_create here. */
#include <pthread.h>

/* This only reserves addresses. A page takes memory once it is touched. */
enum { kStackSize = 8 << 20 };

int __real_pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                          void* (*start)(void*), void* argument);

int __wrap_pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                          void* (*start)(void*), void* argument) {
  pthread_attr_t defaults;
  pthread_attr_init(&defaults);
  /* musl's attributes own no memory, so they can be copied and need not be destroyed. */
  pthread_attr_t chosen = attributes ? *attributes : defaults;
  size_t default_size, size;
  pthread_attr_getstacksize(&defaults, &default_size);
  pthread_attr_getstacksize(&chosen, &size);
  void* own_stack;
  const int has_own_stack = pthread_attr_getstack(&chosen, &own_stack, &size) == 0;
  if (!has_own_stack && size == default_size && size < kStackSize) {
    pthread_attr_setstacksize(&chosen, kStackSize);
  }
  return __real_pthread_create(thread, &chosen, start, argument);
}
