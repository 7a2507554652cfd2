/* The part of runner.c that calls TensorFlow's C API, as its users do. */

/* The process serves one request and exits, so it frees little.
   NOLINTBEGIN(clang-analyzer-unix.Malloc) */

typedef struct {
  const void* data;
  size_t length;
  void* deallocator;
} Buffer;

typedef struct {
  void* operation;
  int index;
} Output;

/* A TF_TString has the same size on 32-bit machines. */
enum { kString = 7, kStringSize = 24 };

#define CALL(result, name, ...) ((result (*)(__VA_ARGS__))find(#name))

static void* status;

static void check(const char* stage) {
  if (CALL(int, TF_GetCode, void*)(status)) fail(stage, CALL(char*, TF_Message, void*)(status));
}

static void list_registry_of_c_api(void) {
  status = CALL(void*, TF_NewStatus, void)();
  const Buffer* kernels = CALL(Buffer*, TF_GetAllRegisteredKernels, void*)(status);
  check("LoadError");
  put_text("text");
  put_bytes(kernels->data, kernels->length);
  const Buffer* ops = CALL(Buffer*, TF_GetAllOpList, void)();
  put_text("text");
  put_bytes(ops->data, ops->length);
  put_text("text");
  put_text(CALL(char*, TF_Version, void)());
}

static void* open_session(void* graph) {
  void* options = CALL(void*, TF_NewSessionOptions, void)();
  /* A ConfigProto with allow_soft_placement, as the reference has: nodes may be pinned to a GPU. */
  CALL(void, TF_SetConfig, void*, const char*, size_t, void*)(options, "\x38\x01", 2, status);
  const char* path = get_text(NULL);
  const int tag_count = get_number(); /* Negative for a graph that is no SavedModel. */
  if (tag_count >= 0) {
    const char** tags = calloc(tag_count + 1, sizeof(char*));
    for (int i = 0; i < tag_count; ++i) tags[i] = get_text(NULL);
    return CALL(void*, TF_LoadSessionFromSavedModel, void*, void*, const char*, const char**, int,
                void*, void*, void*)(options, NULL, path, tags, tag_count, graph, NULL, status);
  }
  FILE* file = fopen(path, "rb");
  if (!file || fseek(file, 0, SEEK_END)) fail("RequestError", "the model's file is not here");
  Buffer content = {NULL, ftell(file), NULL};
  if (content.length == (size_t)-1 || fseek(file, 0, SEEK_SET)) {
    fail("RequestError", "the model's file cannot be read");
  }
  void* data = malloc(content.length);
  content.length = fread(data, 1, content.length, file);
  fclose(file);
  content.data = data;
  void* import = CALL(void*, TF_NewImportGraphDefOptions, void)();
  CALL(void, TF_GraphImportGraphDef, void*, Buffer*, void*, void*)(graph, &content, import, status);
  check("CreateError");
  free(data);
  return CALL(void*, TF_NewSession, void*, void*, void*)(graph, options, status);
}

static Output output_named(void* graph, const char* name) {
  char* node = strdup(name + (name[0] == '^'));
  char* colon = strchr(node, ':');
  if (colon) *colon = 0;
  Output output = {CALL(void*, TF_GraphOperationByName, void*, char*)(graph, node),
                   colon ? strtol(colon + 1, NULL, 10) : 0};
  if (!output.operation)
    fail("RunError", "the graph lacks one of the nodes that are fed or fetched");
  return output;
}

/* In a Tensor, the lengths of all strings come first, each as a varint, and then their bytes. */
static const char* read_varint(const char* place, size_t* number) {
  *number = 0;
  for (int shift = 0;; shift += 7) {
    *number |= (size_t)(*place & 127) << shift;
    if (!(*place++ & 128)) return place;
  }
}

static void* to_tensorflow(const Tensor* tensor) {
  size_t count = 1, length;
  for (int axis = 0; axis < tensor->rank; ++axis) count *= tensor->dims[axis];
  const size_t size = tensor->dtype == kString ? count * kStringSize : tensor->size;
  void* result = CALL(void*, TF_AllocateTensor, int, const int64_t*, int, size_t)(
      tensor->dtype, tensor->dims, tensor->rank, size);
  char* data = CALL(char*, TF_TensorData, void*)(result);
  if (tensor->dtype != kString) {
    if (size) memcpy(data, tensor->data, size);
    return result;
  }
  const char *lengths = tensor->data, *bytes = tensor->data;
  for (size_t i = 0; i < count; ++i) bytes = read_varint(bytes, &length);
  for (size_t i = 0; i < count; ++i, bytes += length) {
    lengths = read_varint(lengths, &length);
    CALL(void, TF_StringInit, char*)(data + i * kStringSize);
    CALL(void, TF_StringCopy, char*, const char*, size_t)(data + i * kStringSize, bytes, length);
  }
  return result;
}

static Tensor from_tensorflow(void* value) {
  Tensor tensor = {0};
  tensor.dtype = CALL(int, TF_TensorType, void*)(value);
  tensor.rank = CALL(int, TF_NumDims, void*)(value);
  int64_t* dims = calloc(tensor.rank + 1, 8);
  for (int i = 0; i < tensor.rank; ++i) dims[i] = CALL(int64_t, TF_Dim, void*, int)(value, i);
  tensor.dims = dims;
  tensor.data = CALL(char*, TF_TensorData, void*)(value);
  tensor.size = CALL(size_t, TF_TensorByteSize, void*)(value);
  if (tensor.dtype != kString) return tensor;

  const char* first = tensor.data;
  const char* end = first + CALL(int64_t, TF_TensorElementCount, void*)(value) * kStringSize;
  size_t (*length_of)(const char*) = find("TF_StringGetSize");
  const char* (*bytes_of)(const char*) = find("TF_StringGetDataPointer");
  char* packed;
  FILE* stream = open_memstream(&packed, &tensor.size);
  for (const char* item = first; item != end; item += kStringSize) {
    size_t length = length_of(item);
    for (; length > 127; length >>= 7) fputc(length | 128, stream);
    fputc(length, stream);
  }
  for (const char* item = first; item != end; item += kStringSize) {
    fwrite(bytes_of(item), 1, length_of(item), stream);
  }
  fclose(stream);
  tensor.data = packed;
  return tensor;
}

static void run_in_c_api(void) {
  status = CALL(void*, TF_NewStatus, void)();
  void* graph = CALL(void*, TF_NewGraph, void)();
  void* session = open_session(graph);
  check("CreateError");
  for (int64_t left = get_number(); left; --left) {
    const Step step = get_step();
    const int most = step.feed_count + step.fetch_count + 1;
    Output *inputs = calloc(most, sizeof(Output)), *outputs = calloc(most, sizeof(Output));
    void **given = calloc(most, 8), **results = calloc(most, 8), **targets = calloc(most, 8);
    int output_count = 0, target_count = 0;
    for (int i = 0; i < step.feed_count; ++i) {
      inputs[i] = output_named(graph, step.feeds[i].name);
      given[i] = to_tensorflow(&step.feeds[i]);
    }
    for (int i = 0; i < step.fetch_count; ++i) {
      const Output output = output_named(graph, step.fetches[i].name);
      if (step.fetches[i].name[0] == '^') {
        targets[target_count++] = output.operation;
      } else {
        outputs[output_count++] = output;
      }
    }
    CALL(void, TF_SessionRun, void*, void*, Output*, void**, int, Output*, void**, int, void**, int,
         void*, void*)(session, NULL, inputs, given, step.feed_count, outputs, results,
                       output_count, targets, target_count, NULL, status);
    check("RunError");
    for (int i = 0; i < output_count; ++i) {
      const Tensor result = from_tensorflow(results[i]);
      put_tensor(&result);
    }
  }
  CALL(void, TF_DeleteSession, void*, void*)(session, status);
  check("RunError");
}

/* Each op comes with its attributes, and with a step whose feeds are its inputs. */
static void run_eagerly(void) {
  status = CALL(void*, TF_NewStatus, void)();
  void* options = CALL(void*, TFE_NewContextOptions, void)();
  void* context = CALL(void*, TFE_NewContext, void*, void*)(options, status);
  check("CreateError");
  for (int64_t left = get_number(); left; --left) {
    void* op = CALL(void*, TFE_NewOp, void*, char*, void*)(context, get_text(NULL), status);
    check("RunError");
    for (int64_t attrs = get_number(); attrs; --attrs) {
      size_t size;
      const char* name = get_text(NULL);
      const char* value = get_text(&size);
      CALL(void, TFE_OpSetAttrValueProto, void*, const char*, const char*, size_t, void*)(
          op, name, value, size, status);
      check("RunError");
    }
    const Step step = get_step();
    for (int i = 0; i < step.feed_count; ++i) {
      void* input =
          CALL(void*, TFE_NewTensorHandle, void*, void*)(to_tensorflow(&step.feeds[i]), status);
      check("RunError");
      CALL(void, TFE_OpAddInput, void*, void*, void*)(op, input, status);
      check("RunError");
    }
    int count = step.fetch_count;
    void** outputs = calloc(count + 1, 8);
    CALL(void, TFE_Execute, void*, void**, int*, void*)(op, outputs, &count, status);
    check("RunError");
    for (int i = 0; i < count; ++i) {
      void* value = CALL(void*, TFE_TensorHandleResolve, void*, void*)(outputs[i], status);
      check("RunError");
      const Tensor result = from_tensorflow(value);
      put_tensor(&result);
    }
  }
}

/* NOLINTEND(clang-analyzer-unix.Malloc) */
