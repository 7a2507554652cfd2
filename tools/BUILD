exports_files([
    "defs.bzl",
    "launcher.sh",
])
