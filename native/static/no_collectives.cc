// A weak stub of the function that a session calls only for a graph with collective ops. It keeps
// their implementation from being linked. For a model that has such ops, the real function is
// linked and overrides the stub.
#include "tensorflow/core/common_runtime/collective_executor_mgr.h"

[[gnu::weak]] std::unique_ptr<tensorflow::CollectiveExecutorMgr>
tensorflow::CreateProdLocalCollectiveExecutorMgr(const ConfigProto&, const DeviceMgr*,
                                                 std::unique_ptr<NcclCommunicatorInterface>) {
  LOG(FATAL) << "This library was built without collective ops. Rebuild it for this model.";
}
