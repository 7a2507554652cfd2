/* Keeps freed blocks for the next allocation, in front of musl's allocator.

   That allocator has one lock for all threads, and gives memory back to the system at once, so each
   run of a model would fault its tensors' pages in again. The linker's --wrap option redirects the
   library's own calls here. Every block is one of the real `malloc`'s, with no header of ours, so
   the program may free what the library allocated, and the other way round. */
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

void* __real_malloc(size_t size);
void __real_free(void* block);

enum {
  kMallocAlignment = 16,
  kTensorAlignment = 64,
  /* Each thread keeps small blocks in lists: one for each size class and alignment. */
  kLargestSmall = 16 << 10,
  kSmallClasses = 36,
  kBytesInList = 32 << 10,
  /* All threads share the large blocks. These limits are those of glibc's allocator. */
  kLargest = 32 << 20,
  kSharedBytes = 64 << 20,
  kSharedBlocks = 128,
};

/* The size classes are 16, 32, 48, 64, and then four for each doubling. `size` is at least 1. */
static int class_above(size_t size) {
  const size_t units = (size - 1) / kMallocAlignment;
  if (units < 4) return (int)units;
  const int shift = 61 - __builtin_clzll(units);
  return 4 * shift + (int)(units >> shift);
}

static size_t size_of(int size_class) {
  const int shift = size_class < 4 ? 0 : size_class / 4 - 1;
  return (size_t)kMallocAlignment * (size_class - 4 * shift + 1) << shift;
}

static int suits_tensors(const void* block) { return (uintptr_t)block % kTensorAlignment == 0; }

/* ---- Small blocks ---- */

typedef struct {
  void* first; /* Each block starts with a pointer to the next one. */
  size_t bytes;
} List;

typedef struct {
  enum { kUnused, kInUse, kEnded } state;
  List lists[kSmallClasses][2];
} ThreadCache;

static _Thread_local ThreadCache thread_cache;
static pthread_key_t thread_end;
static int has_thread_end;

static void* pop(List* list, int size_class) {
  void* block = list->first;
  if (block) {
    list->first = *(void**)block;
    list->bytes -= size_of(size_class);
  }
  return block;
}

static void empty(void* argument) {
  ThreadCache* cache = argument;
  cache->state = kEnded;
  for (int size_class = 0; size_class < kSmallClasses; ++size_class) {
    for (int aligned = 0; aligned < 2; ++aligned) {
      List* list = &cache->lists[size_class][aligned];
      while (list->first) __real_free(pop(list, size_class));
    }
  }
}

static void create_thread_end(void) { has_thread_end = !pthread_key_create(&thread_end, empty); }

static void* take_small(int size_class, int for_tensor) {
  List* lists = thread_cache.lists[size_class];
  return pop(&lists[for_tensor || !lists[0].first], size_class);
}

static void keep_small(void* block, int size_class) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  ThreadCache* cache = &thread_cache;
  if (cache->state == kUnused) {
    pthread_once(&once, create_thread_end);
    cache->state = has_thread_end && !pthread_setspecific(thread_end, cache) ? kInUse : kEnded;
  }
  List* list = &cache->lists[size_class][suits_tensors(block)];
  if (cache->state == kEnded || list->bytes >= kBytesInList) {
    __real_free(block);
    return;
  }
  *(void**)block = list->first;
  list->first = block;
  list->bytes += size_of(size_class);
}

/* ---- Large blocks ---- */

/* Nobody waits for the lock, since after a `fork` its holder may be gone. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
  void* block;
  int size_class;
} shared[kSharedBlocks]; /* The oldest comes first. */
static int shared_count;
static size_t shared_bytes;

static void* remove_shared(int place) {
  void* block = shared[place].block;
  shared_bytes -= size_of(shared[place].size_class);
  memmove(&shared[place], &shared[place + 1], (--shared_count - place) * sizeof shared[0]);
  return block;
}

static void* take_large(int size_class, int for_tensor) {
  if (pthread_mutex_trylock(&lock)) return NULL;
  void* block = NULL;
  for (int place = shared_count - 1; place >= 0 && !block; --place) {
    if (shared[place].size_class != size_class) continue;
    if (!for_tensor || suits_tensors(shared[place].block)) block = remove_shared(place);
  }
  pthread_mutex_unlock(&lock);
  return block;
}

static void keep_large(void* block, int size_class) {
  if (pthread_mutex_trylock(&lock)) {
    __real_free(block);
    return;
  }
  shared_bytes += size_of(size_class);
  while (shared_count == kSharedBlocks || shared_bytes > kSharedBytes) {
    __real_free(remove_shared(0));
  }
  shared[shared_count].block = block;
  shared[shared_count++].size_class = size_class;
  pthread_mutex_unlock(&lock);
}

/* ---- What the library calls ---- */

static void* allocate(size_t size, size_t alignment) {
  if (size && size <= kLargest && alignment <= kTensorAlignment) {
    const int size_class = class_above(size), for_tensor = alignment > kMallocAlignment;
    size = size_of(size_class);
    void* block = size <= kLargestSmall ? take_small(size_class, for_tensor)
                                        : take_large(size_class, for_tensor);
    if (block) return block;
  }
  return alignment > kMallocAlignment ? aligned_alloc(alignment, size) : __real_malloc(size);
}

void* __wrap_malloc(size_t size) { return allocate(size, kMallocAlignment); }

/* The core already wraps this function, so it is defined here instead, as a hidden symbol. */
int posix_memalign(void** result, size_t alignment, size_t size) {
  if (alignment < sizeof(void*) || (alignment & (alignment - 1))) return EINVAL;
  void* block = allocate(size, alignment);
  if (!block) return ENOMEM;
  *result = block;
  return 0;
}

void __wrap_free(void* block) {
  const size_t size = block ? malloc_usable_size(block) : 0;
  if (size < kMallocAlignment || size > kLargest) {
    __real_free(block);
    return;
  }
  const int size_class = class_above(size + 1) - 1;
  if (size_of(size_class) <= kLargestSmall) {
    keep_small(block, size_class);
  } else {
    keep_large(block, size_class);
  }
}
