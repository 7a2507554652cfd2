"""Asks a Flex delegate for its ops and kernels. This runs its code in a child process."""

import base64
from pathlib import Path

from resolver.check.library import binary, protos
from resolver.errors import InputError
from resolver.host import elf
from resolver.host.files import StrPath
from resolver.host.processes import WorkerError, call_worker
from resolver.index import Index, Release
from resolver.index.assembly import assemble

WORKERS = "resolver.builder.products.flex.worker"


def is_delegate(library: StrPath) -> bool:
    """Whether a library is a Flex delegate that resolver built. Another file is an `InputError`."""
    with elf.opened(Path(library)) as file:
        return bool(file.exported_among(["ResolverFlexKernels"]))


def ask_delegate(path: StrPath, *, timeout: float = 60) -> Index:
    """What `check.library.ask.ask_library` gives for other libraries."""
    library = Path(path)
    binary.require_loadable(library)
    try:
        request = {"library": str(library.absolute())}
        answer = call_worker(f"{WORKERS}.delegate", request, timeout=timeout)
    except WorkerError as error:
        raise InputError(
            f"{library}: it cannot list its kernels: {error}",
            "Its manifest.json lists them too.",
        ) from error
    ops = list(protos.read_ops(base64.b64decode(answer["ops"])))
    kernels = protos.read_kernels(base64.b64decode(answer["kernels"]))
    index = assemble(Release(answer["version"]), ops, kernels)
    index.name = str(path)
    return index
