// The linker's --wrap option redirects every call of NewSession here. The wrapper adapts the
// session's options to a library that has no kernels for the nodes that never run.
//
// The build defines two macros, each as 0 or 1. RESOLVER_PRUNES_GRAPH says that the graph itself
// has such nodes. RESOLVER_CHECKS_PLACEMENT says that their device requests must still be checked.
#include "tensorflow/core/public/session.h"

#if RESOLVER_CHECKS_PLACEMENT
#include "placement_checking_session.h"
#endif

namespace tf = tensorflow;

// native/fused overrides this.
extern "C" {
__attribute__((weak)) const char* resolver_executor_type = "";
}

// The mangled name of NewSession(const SessionOptions&), and the start of that of its overload.
#define NEW_SESSION "_ZN10tensorflow10NewSessionERKNS_14SessionOptionsE"

tf::Status Real(const tf::SessionOptions&,
                tf::Session**) asm("__real_" NEW_SESSION "PPNS_7SessionE");
tf::Status Wrap(const tf::SessionOptions&,
                tf::Session**) asm("__wrap_" NEW_SESSION "PPNS_7SessionE");
tf::Session* Wrap(const tf::SessionOptions&) asm("__wrap_" NEW_SESSION);

tf::Status Wrap(const tf::SessionOptions& options, tf::Session** session) {
  tf::SessionOptions adapted = options;
  tf::GraphOptions& graph_options = *adapted.config.mutable_graph_options();
  // Inlining would put the bodies of functions that never run into the graph, where they need
  // kernels. The functions that do run give the same results when they are called.
  graph_options.mutable_optimizer_options()->set_do_function_inlining(false);
  if (options.config.experimental().executor_type().empty()) {
    adapted.config.mutable_experimental()->set_executor_type(resolver_executor_type);
  }
#if RESOLVER_PRUNES_GRAPH
  // Placing a node needs its kernel, so only the nodes that a run needs are placed.
  graph_options.set_place_pruned_graph(true);
#endif
  tf::Status status = Real(adapted, session);
#if RESOLVER_CHECKS_PLACEMENT
  const tf::ConfigProto& config = options.config;
  if (status.ok() && !config.allow_soft_placement() &&
      !config.graph_options().place_pruned_graph()) {
    *session = new resolver_sessions::PlacementCheckingSession(*session);
  }
#endif
  return status;
}

tf::Session* Wrap(const tf::SessionOptions& options) {
  tf::Session* session = nullptr;
  const tf::Status status = Wrap(options, &session);
  if (!status.ok()) LOG(ERROR) << "Cannot create a session: " << status;
  return session;
}
