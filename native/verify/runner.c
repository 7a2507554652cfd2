/* The verifier's runner: loads a library, and replays recorded runs in it.

   It is built for the library's own platform, so that the same check works under an emulator or on
   a board. It reads the file `request` and answers on standard output, both in one encoding: a
   number is 8 bytes, little-endian, and a text is its length and then its bytes. See protocol.py.
 */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* DS_Tensor of the example client, which the probe shares. */
typedef struct {
  const char* name;
  int32_t dtype, rank;
  const int64_t* dims;
  const char* data;
  size_t size;
} Tensor;

typedef struct {
  Tensor *feeds,
      *fetches; /* A fetch whose name starts with ^ is a target: it runs, and has no result. */
  int feed_count, fetch_count;
} Step;

static FILE *request, *answer;
static void* library;

static void put_number(int64_t number) { fwrite(&number, 8, 1, answer); }

static void put_bytes(const void* data, size_t size) {
  put_number(size);
  if (size) fwrite(data, 1, size, answer); /* An empty tensor has no data pointer. */
}

static void put_text(const char* text) { put_bytes(text, strlen(text)); }

/* Writes the last record of the answer, and exits. The stage "done" means success. */
_Noreturn static void fail(const char* stage, const char* message) {
  put_text(stage);
  put_text(message);
  fflush(answer);
  _exit(0);
}

static void get(void* place, size_t size) {
  if (fread(place, 1, size, request) != size) fail("RequestError", "the request is cut short");
}

static int64_t get_number(void) {
  int64_t number;
  get(&number, 8);
  return number;
}

static char* get_text(size_t* size) {
  const size_t length = get_number();
  char* text = calloc(length + 1, 1);
  get(text, length);
  if (size) *size = length;
  return text;
}

static Step get_step(void) {
  Step step;
  step.feed_count = get_number();
  step.feeds = calloc(step.feed_count + 1, sizeof(Tensor));
  for (Tensor* feed = step.feeds; feed != step.feeds + step.feed_count; ++feed) {
    size_t size;
    feed->name = get_text(NULL);
    feed->dtype = get_number();
    feed->dims = (const int64_t*)get_text(&size);
    feed->rank = size / 8;
    feed->data = get_text(&feed->size);
  }
  step.fetch_count = get_number();
  step.fetches = calloc(step.fetch_count + 1, sizeof(Tensor));
  for (int i = 0; i < step.fetch_count; ++i) step.fetches[i].name = get_text(NULL);
  return step;
}

static void put_tensor(const Tensor* tensor) {
  put_text("tensor");
  put_number(tensor->dtype);
  put_bytes(tensor->dims, 8 * tensor->rank);
  put_bytes(tensor->data, tensor->size);
}

static void* find(const char* name) {
  void* function = dlsym(library, name);
  if (!function) fail("LoadError", dlerror());
  return function;
}

#include "c_api_calls.h"

/* ---- The interface of the example client and of the probe, whose names differ by a prefix ---- */

static void* find_prefixed(const char* prefix, const char* name) {
  char whole[64];
  snprintf(whole, sizeof whole, "%s%s", prefix, name);
  return find(whole);
}

static void run_in_client(const char* prefix) {
  int (*create)(const char*, void**) = find_prefixed(prefix, "CreateModel");
  int (*run)(void*, const Tensor*, int, Tensor*, int) = find_prefixed(prefix, "RunModel");
  const char* (*error)(void) = find_prefixed(prefix, "LastError");
  void* model = NULL;
  if (create(get_text(NULL), &model)) fail("CreateError", error());
  for (int64_t left = get_number(); left; --left) {
    Step step = get_step();
    if (run(model, step.feeds, step.feed_count, step.fetches, step.fetch_count)) {
      fail("RunError", error());
    }
    for (int i = 0; i < step.fetch_count; ++i) {
      if (step.fetches[i].name[0] != '^') put_tensor(&step.fetches[i]);
    }
  }
}

int main(void) {
  /* What a library prints must not get into the answer. */
  const int output = dup(1);
  if (output < 0 || !(answer = fdopen(output, "wb"))) return 1;
  dup2(2, 1);
  if (!(request = fopen("request", "rb"))) fail("RequestError", "the file `request` is not here");

  /* The last library is the one that is called. */
  for (int64_t left = get_number(); left; --left) {
    if (!(library = dlopen(get_text(NULL), RTLD_NOW))) fail("LoadError", dlerror());
  }
  const char* task = get_text(NULL);
  if (!strcmp(task, "kernels of probe")) {
    put_text("text");
    put_text(((const char* (*)(void))find("ResolverListKernels"))());
  } else if (!strcmp(task, "registry of C API")) {
    list_registry_of_c_api();
  } else if (!strcmp(task, "run in client")) {
    run_in_client(get_text(NULL));
  } else if (!strcmp(task, "run in C API")) {
    run_in_c_api();
  } else if (!strcmp(task, "run eagerly")) {
    run_eagerly();
  }
  fail("done", "");
}
