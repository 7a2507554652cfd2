"""Rules that keep a workspace and its TensorFlow models in step."""

load("@rules_cc//cc:defs.bzl", "cc_library")

_COMMON = {
    "models": attr.label_list(
        doc = "Model files. For a SavedModel, its saved_model.pb.",
        allow_empty = False,
        allow_files = True,
        mandatory = True,
    ),
    "tf": attr.string(doc = "A bundled TensorFlow version, such as 2.3."),
    "index": attr.label(
        doc = "A file that `resolver index -o` wrote, in place of `tf`.",
        allow_single_file = True,
    ),
    "device": attr.string(default = "cpu", values = ["cpu", "gpu"]),
    "memmapped": attr.bool(doc = "Count what a .pb needs once it is converted to .pbmm."),
}

def _tool(configuration):
    return attr.label(default = "//:resolver", cfg = configuration, executable = True)

def _arguments(ctx, path_of):
    if ctx.attr.tf and ctx.attr.index:
        fail("give either tf or index, not both")
    tf = path_of(ctx.file.index) if ctx.attr.index else ctx.attr.tf
    return (
        [path_of(model) for model in ctx.files.models] +
        ["--device", ctx.attr.device] +
        (["--tf", tf] if tf else []) +
        (["--memmapped"] if ctx.attr.memmapped else [])
    )

def _in_runfiles(file):
    return "./" + file.short_path

def _in_action(file):
    return "./" + file.path

def _quoted(word):
    return "'" + word.replace("'", "'\\''") + "'"

def _check_test_impl(ctx):
    words = [_in_runfiles(ctx.executable._resolver), "check"] + _arguments(ctx, _in_runfiles)
    words += ["--build", _in_runfiles(ctx.file.build)]
    words += ["--rule", ctx.attr.rule] if ctx.attr.rule else []
    script = ctx.actions.declare_file(ctx.label.name + ".sh")
    ctx.actions.write(
        script,
        """#!/bin/sh
unset BUILD_WORKING_DIRECTORY
export RUNFILES_DIR="${RUNFILES_DIR:-$TEST_SRCDIR}" RESOLVER_CACHE="$TEST_TMPDIR"
exec %s "$@"
""" % " ".join([_quoted(word) for word in words]),
        is_executable = True,
    )
    runfiles = ctx.runfiles(ctx.files.models + ctx.files.build + ctx.files.index + ctx.files.data)
    return [
        DefaultInfo(
            executable = script,
            runfiles = runfiles.merge(ctx.attr._resolver[DefaultInfo].default_runfiles),
        ),
        RunEnvironmentInfo(inherited_environment = ["RESOLVER_PYTHON"]),
    ]

resolver_check_test = rule(
    doc = "A test that fails when a BUILD file no longer covers some models.",
    implementation = _check_test_impl,
    attrs = dict(
        _COMMON,
        build = attr.label(doc = "The BUILD file.", allow_single_file = True, mandatory = True),
        rule = attr.string(doc = "The rule that holds the deps, if several could."),
        data = attr.label_list(doc = "The .bzl files that hold its deps.", allow_files = True),
        _resolver = _tool("target"),
    ),
    test = True,
)

def _header_impl(ctx):
    header = ctx.actions.declare_file(ctx.attr.folder + "/ops_to_register.h")
    ctx.actions.run_shell(
        command = 'header=$1; shift; "$@" >"$header"',
        arguments = [header.path, ctx.executable._resolver.path, "header"] + _arguments(ctx, _in_action),
        inputs = ctx.files.models + ctx.files.index,
        tools = [ctx.attr._resolver[DefaultInfo].files_to_run],
        outputs = [header],
        mnemonic = "ResolverHeader",
        progress_message = "Writing the registration header of %{label}",
        use_default_shell_env = True,
    )
    providers = [DefaultInfo(files = depset([header]))]
    if CcInfo:
        context = cc_common.create_compilation_context(
            headers = depset([header]),
            quote_includes = depset([header.dirname]),
        )
        providers.append(CcInfo(compilation_context = context))
    return providers

_header = rule(
    implementation = _header_impl,
    attrs = dict(_COMMON, folder = attr.string(), _resolver = _tool("exec")),
)

def resolver_header(name, visibility = None, **kwargs):
    """NAME/ops_to_register.h for some models. C++ rules can list it in their deps."""
    if CcInfo:
        _header(name = name, folder = name, visibility = visibility, **kwargs)
        return

    # From Bazel 9 on, only rules_cc has CcInfo, in a file that its earlier releases lack.
    _header(name = name + ".h", folder = name, visibility = visibility, **kwargs)
    cc_library(
        name = name,
        hdrs = [name + ".h"],
        includes = [name],
        testonly = kwargs.get("testonly"),
        visibility = visibility,
    )
