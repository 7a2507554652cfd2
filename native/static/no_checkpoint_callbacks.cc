// Weak stubs of what SaveV2 and RestoreV2 call to run the callbacks that a program has registered.
// The real functions match file names with RE2, which every model with variables would then carry.
// Code that registers a callback links TensorFlow's file, whose definitions override these.
#include "tensorflow/core/kernels/checkpoint_callback_manager.h"

namespace tensorflow::checkpoint {

[[gnu::weak]] extern const absl::string_view kCheckpointCallbackManagerResourceName =
    "checkpoint_callback_manager";

[[gnu::weak]] void CheckpointCallbackManager::Save(absl::string_view) {}

[[gnu::weak]] void CheckpointCallbackManager::Restore(absl::string_view) {}

}  // namespace tensorflow::checkpoint
