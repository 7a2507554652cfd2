load("//tools:launcher.bzl", "resolver_binary")

# bazel run //:resolver -- ops-to-targets graph.pb
resolver_binary(
    name = "resolver",
    srcs = glob(
        [
            "native/**",
            "resolver/**",
            "templates/**",
        ],
        exclude = ["**/__pycache__/**"],
    ),
    visibility = ["//visibility:public"],
)
