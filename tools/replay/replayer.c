/* Runs many cases in one library with TensorFlow's C API, each in a session of its own.

   The file `request` has the library's name, a ConfigProto, the seconds that a case may take, and
   then a GraphDef and a step for each case. The answer to a case is its status code and message,
   and its tensors if the code is 0.
 */
#define main main_of_the_verifier
#include "runner.c" /* NOLINT(bugprone-suspicious-include): it has the encoding of tensors. */
#undef main

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): the tensors are small, and are never freed. */

static int code(void) { return CALL(int, TF_GetCode, void*)(status); }

static void put_status(void) {
  put_number(code());
  put_text(CALL(char*, TF_Message, void*)(status));
}

/* The last of a step's fetches is its only target. */
static void run(void* graph, void* session, const Step* step) {
  const int count = step->fetch_count - 1;
  if (count < 0) fail("RequestError", "a step has no target");
  Output* inputs = calloc(step->feed_count + 1, sizeof(Output));
  Output* outputs = calloc(count + 1, sizeof(Output));
  void **given = calloc(step->feed_count + 1, 8), **results = calloc(count + 1, 8);
  for (int i = 0; i < step->feed_count; ++i) {
    inputs[i] = output_named(graph, step->feeds[i].name);
    given[i] = to_tensorflow(&step->feeds[i]);
  }
  for (int i = 0; i < step->fetch_count; ++i)
    outputs[i] = output_named(graph, step->fetches[i].name);
  CALL(void, TF_SessionRun, void*, void*, Output*, void**, int, Output*, void**, int, void**, int,
       void*, void*)(session, NULL, inputs, given, step->feed_count, outputs, results, count,
                     &outputs[count].operation, 1, NULL, status);
  put_status();
  for (int i = 0; i < count && !code(); ++i) {
    const Tensor result = from_tensorflow(results[i]);
    put_tensor(&result);
    CALL(void, TF_DeleteTensor, void*)(results[i]);
  }
}

static void replay(void* options) {
  Buffer content = {0};
  content.data = get_text(&content.length);
  const Step step = get_step();
  void* graph = CALL(void*, TF_NewGraph, void)();
  void* import = CALL(void*, TF_NewImportGraphDefOptions, void)();
  CALL(void, TF_GraphImportGraphDef, void*, Buffer*, void*, void*)(graph, &content, import, status);
  void* session = NULL;
  if (!code()) session = CALL(void*, TF_NewSession, void*, void*, void*)(graph, options, status);
  if (code()) {
    put_status();
  } else {
    run(graph, session, &step);
    CALL(void, TF_DeleteSession, void*, void*)(session, status);
  }
  CALL(void, TF_DeleteGraph, void*)(graph);
}

int main(void) {
  if (!(answer = fopen("answer", "wb")) || !(request = fopen("request", "rb"))) return 1;
  if (!(library = dlopen(get_text(NULL), RTLD_NOW))) {
    fprintf(stderr, "%s\n", dlerror());
    return 1;
  }
  status = CALL(void*, TF_NewStatus, void)();
  void* options = CALL(void*, TF_NewSessionOptions, void)();
  size_t size;
  const char* config = get_text(&size);
  CALL(void, TF_SetConfig, void*, const char*, size_t, void*)(options, config, size, status);
  const int64_t seconds = get_number();
  for (int64_t left = get_number(); left; --left) {
    alarm(seconds);
    replay(options);
    put_text("end of case");
    fflush(answer);
  }
  _exit(0);
}

/* NOLINTEND(clang-analyzer-unix.Malloc) */
