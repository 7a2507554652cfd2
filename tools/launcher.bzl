"""resolver as a Bazel executable. It takes no toolchain, so Bazel has nothing to download."""

def _resolver_binary_impl(ctx):
    # The target shares its name with the package's folder, so the script cannot.
    script = ctx.actions.declare_file(ctx.label.name + ".sh")
    ctx.actions.expand_template(
        template = ctx.file._launcher,
        output = script,
        substitutions = {"%repository%": ctx.label.workspace_name or ctx.workspace_name},
        is_executable = True,
    )
    return [DefaultInfo(executable = script, runfiles = ctx.runfiles(ctx.files.srcs))]

resolver_binary = rule(
    implementation = _resolver_binary_impl,
    attrs = {
        "srcs": attr.label_list(allow_files = True),
        "_launcher": attr.label(default = "//tools:launcher.sh", allow_single_file = True),
    },
    executable = True,
)
