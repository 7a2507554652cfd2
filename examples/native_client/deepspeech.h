/* The C interface of the example client. A function that returns int returns 0 on success. */
#ifndef EXAMPLE_DEEPSPEECH_H_
#define EXAMPLE_DEEPSPEECH_H_

#include <stddef.h>
#include <stdint.h>

#define DS_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
  const char* name; /* "node" or "node:1". Among outputs, "^node" is run and not fetched. */
  int32_t dtype;    /* TensorFlow's DataType: 1 is float, 3 is int32. */
  int32_t rank;
  const int64_t* dims;
  const void* data; /* Row-major. For strings: all their lengths as varints, then their bytes. */
  size_t size;      /* In bytes. */
} DS_Tensor;

/* Loads a frozen graph, .pb or .pbmm. Succeeds only once a session holds it. */
DS_API int DS_CreateModel(const char* path, void** model);

/* The caller names the outputs, and the call fills in the rest. What they point to belongs to the
   model, until its next run. One model serves one thread at a time. */
DS_API int DS_RunModel(void* model, const DS_Tensor* inputs, int input_count, DS_Tensor* outputs,
                       int output_count);

DS_API void DS_FreeModel(void* model);

/* Why this thread's last call failed. The same text goes to standard error. */
DS_API const char* DS_LastError(void);

#ifdef __cplusplus
}
#endif

#endif /* EXAMPLE_DEEPSPEECH_H_ */
