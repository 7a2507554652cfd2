# In .pre-commit-config.yaml, give the models and the BUILD file:
#   - id: resolver-check
#     args: [models/output_graph.pb, --build, native_client/BUILD]
- id: resolver-check
  name: resolver check
  description: Fail when a BUILD file no longer covers the ops of a TensorFlow model.
  entry: resolver check
  language: python
  files: (^|/)BUILD(\.bazel)?$|\.(bzl|pb|pbmm|pbtxt|meta|tflite)$
  pass_filenames: false
