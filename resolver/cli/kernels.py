"""`resolver kernels`."""

import difflib
from typing import Annotated

import typer

from resolver.cli import loading, options
from resolver.cli.output import note, show_json, show_table
from resolver.errors import InputError
from resolver.index import Index, Kernel


def command(
    ops: Annotated[
        list[str] | None,
        typer.Argument(metavar="[OP]...", help="Only these ops.", show_default=False),
    ] = None,
    tf: options.Tf = None,
    library: options.Library = None,
    timeout: options.Timeout = 60,
    form: options.FormatOption = options.Format.text,
) -> None:
    """List what a TensorFlow tree or a built library registers, on every device.

    \b
    Examples:
      resolver kernels RealDiv MaxPool3D --tf 2.14
      resolver kernels --library libdeepspeech.so --format json
    """
    if library and tf:
        raise InputError("kernels lists one source at a time", "Give --tf or --library, not both.")
    if library:
        # Imported late, because listing an index does not need it.
        from resolver.check.library.ask import ask_library

        index = ask_library(library, timeout=timeout)
        for problem in index.problems:
            if not ops or problem.path in ops:
                note(f"warning: {problem.path}: {problem.message}")
    else:
        index = loading.load_index(tf)
    names = sorted(set(ops or ()))
    kernels = [k for op in names for k in index.kernels(op)] if ops else list(index.all_kernels())
    if form is options.Format.json:
        defined = [op for op in names if index.op(op)] if ops else index.op_names
        show_json({"ops": defined, "kernels": [_document(kernel, index) for kernel in kernels]})
    elif kernels:
        heads = ("OP", "DEVICE", "CONSTRAINTS", "" if library else "TARGET")
        show_table(heads, ((k.op, _device(k), _constraints(k), _label(k, index)) for k in kernels))
    for op in names:
        if not index.op(op):
            close = difflib.get_close_matches(op, index.op_names, 1, 0.8)
            note(f"{op} is not defined." + (f" Did you mean {close[0]}?" if close else ""))
        elif not index.kernels(op):
            note(f"{op} is defined, but has no kernel.")
    raise typer.Exit(0 if all(map(index.kernels, names)) else 1)


def _device(kernel: Kernel) -> str:
    return kernel.device + (" (CUDA builds)" if kernel.cuda_only and kernel.device != "GPU" else "")


def _constraints(kernel: Kernel) -> str:
    parts = [f"{k}={'|'.join(map(str, values))}" for k, values in kernel.constraints.items()]
    return ", ".join(parts + ([f"label={kernel.label}"] if kernel.label else []))


def _label(kernel: Kernel, index: Index) -> str:
    return index.public_label(kernel.target) or kernel.target


def _document(kernel: Kernel, index: Index) -> dict[str, object]:
    return {
        "op": kernel.op,
        "device": kernel.device,
        "label": kernel.label,
        "constraints": dict(kernel.constraints),
        "class": kernel.class_name,
        "source": kernel.source,
        "target": kernel.target,
        "dep": _label(kernel, index),
        "cuda_only": kernel.cuda_only,
    }
