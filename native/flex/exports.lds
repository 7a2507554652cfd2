/* Nothing of TensorFlow is exported, so the delegate can share a process with another copy of it. */
{
  global: TF_AcquireFlexDelegate; tflite_plugin_*; Resolver*;
  local: *;
};
