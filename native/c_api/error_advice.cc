// Wraps TF_Message, to append advice to errors about ops or types that this library was built
// without.
#include <cstring>
#include <string>

#include "build_command.h"
#include "tensorflow/c/tf_status.h"

// TensorFlow's own TF_Message.
extern "C" const char* Replaced_TF_Message(const TF_Status* status);

namespace {

const char* const kMissingKernelErrors[] = {
    "Op type not registered", "No OpKernel was registered", "No registered '",
    "is not a registered op", "is not supported\n\t [[",    "Unhandled input dimensions",
};

const char kAdvice[] =
    "\nThis is a reduced build of TensorFlow, which has only the ops and types of the models that "
    "it was built for. To add this model, build it again for all of them: " RESOLVER_BUILD_COMMAND;

}  // namespace

// Every error reaches the caller through this function, whichever call it came from.
const char* TF_Message(const TF_Status* status) {
  const char* message = Replaced_TF_Message(status);
  for (const char* fragment : kMissingKernelErrors) {
    if (std::strstr(message, fragment) && !std::strstr(message, kAdvice)) {
      const std::string advised = std::string(message) + kAdvice;
      TF_SetStatus(const_cast<TF_Status*>(status), TF_GetCode(status), advised.c_str());
      return Replaced_TF_Message(status);
    }
  }
  return message;
}
