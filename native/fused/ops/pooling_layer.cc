// MaxPool, and the Pad that may come before it.
#include "fused/loops/windows.h"
#include "window.h"

namespace resolver_fused {
namespace {

class Pooling : public Computation {
 public:
  Status Run(tf::OpKernelContext& context) const override {
    const Tensor& images = context.input(0);
    const Index channels = images.dims() == 4 ? SizeOf(images, 3) : 0;
    Convolution shape;
    Tensor* results = nullptr;
    TF_RETURN_IF_ERROR(
        window.Prepare(context, {sizes[1], sizes[2], channels}, channels, shape, results));
    if (results->NumElements() == 0) return {};
    MaxPool(PoolOf(context), shape, FloatsOf(images), window.padding == tf::EXPLICIT,
            FloatsOf(*results));
    return {};
  }

  // Only a Pad gives it explicit paddings.
  Window window;
  std::vector<int64_t> sizes;
};

bool AbsorbPaddings(Fusion& fusion, const Node* pad, Window& window) {
  const std::optional<Tensor> amounts = fusion.AbsorbConstant(pad, 1);
  if (!amounts || amounts->dtype() != tf::DT_INT32 || amounts->shape() != tf::TensorShape({4, 2})) {
    return false;
  }
  const int32_t* const first = static_cast<const int32_t*>(amounts->data());
  window.padding = tf::EXPLICIT;
  window.paddings.assign(first, first + 8);
  return tf::CheckValidPadding(tf::EXPLICIT, window.paddings, 4, tf::FORMAT_NHWC).ok();
}

Computation* FusePooling(Fusion& fusion) {
  constexpr int64_t kLargestWindow = 1 << 15;
  const Node* const root = fusion.root;
  std::optional<Window> window = Window::Of(root);
  const std::vector<int64_t> sizes = NumbersOf(root, "ksize");
  const auto is_size = [](int64_t size) { return 0 < size && size <= kLargestWindow; };
  if (root->type_string() != "MaxPool" || !window || window->padding == tf::EXPLICIT ||
      sizes.size() != 4 || sizes[0] != 1 || !is_size(sizes[1]) || !is_size(sizes[2]) ||
      sizes[3] != 1) {
    return nullptr;
  }
  const Node* const pad = window->padding == tf::VALID ? fusion.Absorb(root, 0, "Pad") : nullptr;
  if (pad && !AbsorbPaddings(fusion, pad, *window)) return nullptr;
  fusion.AddInput(pad ? pad : root, 0);
  auto* const pooling = new Pooling;
  pooling->window = *window, pooling->sizes = sizes;
  return pooling;
}

const Registration pooling_layers("pooling", FusePooling);

}  // namespace
}  // namespace resolver_fused
