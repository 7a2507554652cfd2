"""The ways in which a library can be made to list its kernels, and to run a model."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from resolver import dtypes
from resolver.errors import FindingError, InputError
from resolver.index import Kernel
from resolver.library import ask_library
from resolver.library.protos import read_kernels
from resolver.model.location import local_path
from resolver.rebuild.runtimes.builder import Built
from resolver.rebuild.verify.runner import Runner, Tensor
from resolver.reference.recording import Reference
from resolver.toolchain import elf

DELIVER_ANYWAY = "--no-verify delivers the library all the same."

_MARK_OF_TENSORFLOW = b"Op type not registered"


class Interface(Protocol):
    def kernels(self) -> Iterable[Kernel]: ...

    def run(self, reference: Reference) -> list[Tensor]:
        """The tensors that the reference's steps fetch, in their order."""


class ClientInterface:
    """A client may export anything. Unless it has the example's functions, a probe runs models.

    Beside a shared framework the probe uses the library's own registries. Otherwise it is a twin,
    linked from the same objects, and the library itself must show that it has the same kernels.
    """

    def __init__(self, built: Built, runner: Runner, is_native: bool) -> None:
        self._built, self._runner, self._is_native = built, runner, is_native
        shared = [built.library] * bool(built.companions)
        self._probe = [*shared, built.probe] if built.probe else []
        with elf.opened(built.library) as file:
            self._runs_models = bool(file.exported_among(["DS_RunModel"]))
            self._has_framework = any("libtensorflow" in name for name in file.needed)

    def kernels(self) -> Iterable[Kernel]:
        built = self._built
        if self._is_native and not built.companions:
            with suppress(InputError):
                return ask_library(built.library).all_kernels()
        if not self._has_framework and _MARK_OF_TENSORFLOW not in built.library.read_bytes():
            raise FindingError(
                f"{built.library.name}: it was built, but holds no TensorFlow",
                f"Check that --target links the rule that was patched. {DELIVER_ANYWAY}",
            )
        return map(_kernel, self._runner.probes_kernels(self._probes()).decode().splitlines())

    def run(self, reference: Reference) -> list[Tensor]:
        assert reference.graph
        libraries = [self._built.library] if self._runs_models else self._probes()
        prefix = "DS_" if self._runs_models else "Resolver"
        return self._runner.run_in_client(libraries, prefix, reference.graph, reference.steps)

    def _probes(self) -> list[Path]:
        if not self._probe:
            raise FindingError(
                f"{self._built.library.name}: no model was run in it: it exports no DS_RunModel, "
                "and the probe that would stand in for that could not be built",
                f"Bazel's log says why. {DELIVER_ANYWAY}",
            )
        return self._probe


class CInterface:
    """TensorFlow's C API, called as its users call it."""

    def __init__(self, library: Path, runner: Runner) -> None:
        self._library, self._runner = library, runner

    def kernels(self) -> Iterable[Kernel]:
        return read_kernels(self._runner.c_apis_kernels(self._library))

    def run(self, reference: Reference) -> list[Tensor]:
        assert reference.graph
        model = local_path(reference.model).absolute()
        folder = model.parent if model.name == "saved_model.pb" else model
        if not (folder / "saved_model.pb").is_file():
            return self._runner.run_in_c_api(self._library, reference.graph, None, reference.steps)
        # The library's own loader restores variables and fills tables.
        steps = [step for step in reference.steps if not step["setup"]]
        return self._runner.run_in_c_api(self._library, folder, reference.tags, steps)


def _kernel(line: str) -> Kernel:
    op, device, label, *columns = line.split("\t")
    constraints = {
        name: tuple(dtypes.from_number(int(number)) for number in numbers)
        for name, *numbers in map(str.split, columns)
    }
    return Kernel(op, device, label, dict(constraints))
