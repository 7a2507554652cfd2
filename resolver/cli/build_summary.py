"""What `resolver build` prints when it is done."""

from collections.abc import Iterator

from resolver.builder.options import Form, Options
from resolver.builder.results import BuildResult
from resolver.builder.signatures import Signature
from resolver.cli import building
from resolver.cli.output import show
from resolver.host.quoting import one_line
from resolver.host.sizes import format_size

_MAX_TENSORS = 12


def show_build(result: BuildResult, options: Options, verbose: bool) -> None:
    building.show_summary(result, verbose)
    for line in (*_packages(result), *_signatures(result), *_folder(result, options)):
        show(one_line(line))


def _packages(result: BuildResult) -> Iterator[str]:
    for each in result.packages:
        if each.path != result.library:
            yield f"Built {each.path} ({format_size(each.path.stat().st_size)})."
        if each.verification:
            yield f"{each.path.name}: {each.verification}."


def _signatures(result: BuildResult) -> Iterator[str]:
    for model, signatures in result.signatures.items():
        for name, signature in signatures.by_name.items():
            yield f"The tensors of {model}, signature {name}:"
            lines = list(_tensors(signature))
            yield from lines[:_MAX_TENSORS]
            if lines[_MAX_TENSORS:]:
                yield f"  and {len(lines) - _MAX_TENSORS} more, which are in the manifest"


def _tensors(signature: Signature) -> Iterator[str]:
    for role, tensors in (("input ", signature.inputs), ("output", signature.outputs)):
        for key, tensor in tensors.items():
            yield f"  {role} {key} = {tensor.name}, {tensor}"


def _folder(result: BuildResult, options: Options) -> Iterator[str]:
    forms = set(map(Form, options.forms))
    is_for_c = bool(forms & {Form.SHARED, Form.STATIC})
    files = "headers, pkg-config and CMake files, manifest" if is_for_c else "manifest"
    yield f"Its {files} and licences are in {options.out}."
    reason = "the C API cannot read the original"
    if options.optimize or options.quantize:
        reason = "the original needs other kernels"
    for path in result.models if forms != {Form.WHEEL} else ():
        yield f"Ship {path} with it: {reason}."
