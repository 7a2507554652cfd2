// Wraps TF_Message, to append advice to errors about ops or types that this library was built
// without. `resolver explain` recognizes the library by the first words of that advice.
#include <cstring>
#include <string>

#include "build_command.h"
#include "tensorflow/c/tf_status.h"

// TensorFlow's own TF_Message.
extern "C" const char* Replaced_TF_Message(const TF_Status* status);

namespace {

const char* const kErrorsOfGraphs[] = {
    "Op type not registered", "No OpKernel was registered", "No registered '",
    "is not a registered op", "is not supported\n\t [[",    "Unhandled input dimensions",
};

const char kReduced[] =
    "\nThis is a reduced build of TensorFlow, which has only the ops and types that it was built "
    "for. Build it again for all of your models, with an --op flag for each op that the program "
    "runs by itself: ";

// The text between the first `open` and the next `close`. Empty if either is missing.
std::string Between(const char* text, const char* open, const char* close) {
  const char* start = std::strstr(text, open);
  if (!start) return {};
  start += std::strlen(open);
  const char* end = std::strstr(start, close);
  return end ? std::string(start, end) : std::string();
}

// Turns "Sum[T=DT_FLOAT, Tidx=DT_INT32, keep_dims=false" into "Sum:T=DT_FLOAT,Tidx=DT_INT32".
std::string OpWithTypes(const std::string& node) {
  std::string op = node.substr(0, node.find('['));
  char separator = ':';
  for (size_t at = node.find("=DT_"); at != std::string::npos; at = node.find("=DT_", at + 1)) {
    const size_t start = node.find_last_of("[ ", at) + 1;
    op += separator + node.substr(start, node.find(',', at) - start);
    separator = ',';
  }
  return op;
}

// The value of --op that adds what an eager call lacked. Empty for any other error.
std::string MissingEagerOp(const char* message) {
  if (std::strstr(message, "Could not find device for node")) {
    return OpWithTypes(Between(message, "}} = ", "]\n"));
  }
  const std::string cast = Between(message, "Cast ", " is not supported");
  const size_t to = cast.find(" to ");
  // No build casts strings.
  if (to != std::string::npos && cast.find("string") == std::string::npos) {
    return "Cast:SrcT=" + cast.substr(0, to) + ",DstT=" + cast.substr(to + std::strlen(" to "));
  }
  return Between(message, "'", "' is neither a type of a primitive operation");
}

// What to append to a message. Empty if the message is not about a missing op or type.
std::string AdviceFor(const char* message) {
  std::string advice = std::string(kReduced) + RESOLVER_BUILD_COMMAND;
  for (const char* fragment : kErrorsOfGraphs) {
    if (std::strstr(message, fragment)) return advice;
  }
  const std::string op = MissingEagerOp(message);
  return op.empty() ? op : advice + " --op " + op;
}

}  // namespace

// Every error reaches the caller through this function, whichever call it came from.
const char* TF_Message(const TF_Status* status) {
  const char* message = Replaced_TF_Message(status);
  if (*message == '\0' || std::strstr(message, kReduced)) return message;
  const std::string advice = AdviceFor(message);
  if (advice.empty()) return message;
  TF_SetStatus(const_cast<TF_Status*>(status), TF_GetCode(status), (message + advice).c_str());
  return Replaced_TF_Message(status);
}
