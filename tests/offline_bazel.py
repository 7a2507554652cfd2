"""What Bazel 6 and 7 need in order to use their own C++ rules without downloading anything."""

FLAGS = ("--noenable_bzlmod", "--experimental_repository_disable_download")

FORWARDED = {
    "rules_cc": "cc_binary cc_import cc_library cc_test cc_toolchain cc_toolchain_suite",
    "rules_java": "java_binary java_import java_library java_runtime java_toolchain",
    "rules_python": "py_binary py_library py_runtime py_test",
}
# All that Bazel 7 loads from Skylib.
_NO_LIBRARY = "def bzl_library(**kwargs):\n    pass\n"


def repositories() -> dict[str, dict[str, str]]:
    """The files of each repository that Bazel's own packages load."""
    forwarding = {
        name: {
            "WORKSPACE": "",
            f"{name.removeprefix('rules_')}/BUILD": "",
            f"{name.removeprefix('rules_')}/defs.bzl": "".join(
                f"def {rule}(**kwargs):\n    native.{rule}(**kwargs)\n" for rule in rules.split()
            ),
        }
        for name, rules in FORWARDED.items()
    }
    skylib = {"WORKSPACE": "", "BUILD": "", "bzl_library.bzl": _NO_LIBRARY}
    return {**forwarding, "bazel_skylib": skylib}
