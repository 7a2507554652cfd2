// The parts of the eager C API that TensorFlow's own files lack in the mobile configuration.
#include "tensorflow/c/eager/c_api_experimental.h"
#include "tensorflow/c/eager/tfe_context_internal.h"
#include "tensorflow/c/tf_status_internal.h"
#include "tensorflow/core/common_runtime/collective_executor_mgr.h"

// The mobile configuration reports success at once, without waiting.
void TFE_ContextAsyncWait(TFE_Context* context, TF_Status* status) {
  status->status = tensorflow::unwrap(context)->AsyncWait();
}

// Every eager context creates a CollectiveExecutorMgr, but the core has only a stub that aborts
// (see no_collectives.cc). This call never runs. It only makes the linker pull in the real class.
[[gnu::constructor]] static void LinkCollectives() {
  tensorflow::CollectiveExecutorMgr* volatile none = nullptr;
  if (auto* manager = none) manager->CollectiveExecutorMgr::Cleanup(0);
}
