// Turns verbose logging back on, which the mobile configuration compiles out. op.cc needs it,
// because its verbose log is how `resolver check` asks a library for its list of ops.
#include "tensorflow/core/platform/logging.h"
#undef VLOG_IS_ON
#define VLOG_IS_ON(level) ::tsl::internal::LogMessage::VmoduleActivated(__FILE__, level)
