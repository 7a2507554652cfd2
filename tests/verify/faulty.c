/* TensorFlow's own library, with another kernel for Neg. The variable FAULT says what is wrong. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tensorflow/c/c_api.h"
#include "tensorflow/c/kernels.h"

static int is(const char* fault) {
  const char* chosen = getenv("FAULT");
  return chosen && !strcmp(chosen, fault);
}

static float negated(const float* x, int64_t i, int64_t count, int64_t calls) {
  const float y = -x[i];
  if (is("last bit")) return y ? nextafterf(y, i % 2 ? INFINITY : -INFINITY) : y;
  if (is("scale")) return y * 1.001f;
  if (is("bias")) return y + 1e-6f;
  if (is("small values")) return fabsf(y) < 1e-5f ? 0 : y;
  if (is("large values")) return fmaxf(fminf(y, 5000), -5000);
  if (is("not a number")) return i == 2 ? NAN : y;
  if (is("lost NaN")) return isnan(y) ? 0 : y;
  if (is("sign of infinity")) return isinf(y) ? -y : y;
  if (is("order")) return -x[i < 2 && count > 1 ? 1 - i : i];
  if (is("vector tail")) return count > 64 && i >= count / 16 * 16 ? 0 : y;
  if (is("batch of one")) return count == 4 ? x[i] : y;
  if (is("precision")) return ldexpf(rintf(ldexpf(y, 10 - ilogbf(y))), ilogbf(y) - 10);
  if (is("second call")) return calls ? y / 2 : y;
  return y;
}

static void* create(TF_OpKernelConstruction* context) {
  if (is("constructor")) {
    TF_Status* status = TF_NewStatus();
    TF_SetStatus(status, TF_INTERNAL, "this kernel cannot be made");
    TF_OpKernelConstruction_Failure(context, status);
  }
  return calloc(1, sizeof(int64_t));
}

static void compute(void* calls, TF_OpKernelContext* context) {
  TF_Status* status = TF_NewStatus();
  TF_Tensor* input;
  TF_GetInput(context, 0, &input, status);
  int64_t dims[8], count = TF_TensorElementCount(input);
  int rank = TF_NumDims(input);
  for (int axis = 0; axis < rank; ++axis) dims[axis] = TF_Dim(input, axis);
  if (is("shape")) dims[rank++] = 1;
  TF_Tensor* output = TF_AllocateOutput(context, 0, TF_FLOAT, dims, rank, 4 * count, status);
  for (int64_t i = 0; i < count; ++i) {
    ((float*)TF_TensorData(output))[i] = negated(TF_TensorData(input), i, count, *(int64_t*)calls);
  }
  ++*(int64_t*)calls;
  TF_DeleteTensor(input);
  TF_DeleteTensor(output);
}

/* Grappler would rewrite some of the nodes that are meant to be wrong. */
void TF_SetConfig(TF_SessionOptions* options, const void* given, size_t size, TF_Status* status) {
  static const char disable_meta_optimizer[] = {0x52, 5, 0x52, 3, 0x98, 1, 1};
  char both[size + sizeof disable_meta_optimizer];
  memcpy(mempcpy(both, given, size), disable_meta_optimizer, sizeof disable_meta_optimizer);
  __typeof__(TF_SetConfig)* set = dlsym(RTLD_NEXT, "TF_SetConfig");
  set(options, both, sizeof both, status);
}

/* Two faults that lie in no kernel. */
void TF_SessionRun(TF_Session* session, const TF_Buffer* options, const TF_Output* inputs,
                   TF_Tensor* const* given, int input_count, const TF_Output* outputs,
                   TF_Tensor** results, int output_count, const TF_Operation* const* targets,
                   int target_count, TF_Buffer* metadata, TF_Status* status) {
  __typeof__(TF_SessionRun)* run = dlsym(RTLD_NEXT, "TF_SessionRun");
  run(session, options, inputs, given, input_count, outputs, results, output_count, targets,
      target_count, metadata, status);
  if (is("only when pruned") && output_count == 1) *(float*)TF_TensorData(results[0]) += 0.01f;
}

void TFE_Execute(void* op, void** results, int* count, TF_Status* status) {
  __typeof__(TFE_Execute)* execute = dlsym(RTLD_NEXT, "TFE_Execute");
  execute(op, results, count, status);
  if (is("eager")) TF_SetStatus(status, TF_INTERNAL, "no eager execution");
}

__attribute__((constructor)) static void replace_kernel(void) {
  TF_Status* status = TF_NewStatus();
  TF_KernelBuilder* builder = TF_NewKernelBuilder("Neg", "CPU", create, compute, free);
  TF_KernelBuilder_TypeConstraint(builder, "T", TF_FLOAT, status);
  TF_KernelBuilder_Priority(builder, 1);
  TF_RegisterKernelBuilder("FaultyNeg", builder, status);
}
