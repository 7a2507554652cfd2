// Turns off oneDNN. On some processors the wheel's framework rewrites graphs to use oneDNN kernels,
// which this library lacks. Setting TF_ENABLE_ONEDNN_OPTS is no use, as the framework reads it
// before any code of this library runs. But it calls these functions through the dynamic linker,
// which finds this library's definitions first.
namespace tensorflow {

__attribute__((visibility("default"))) bool IsMKLEnabled() { return false; }
__attribute__((visibility("default"))) bool IsMklEnabled() { return false; }

}  // namespace tensorflow
