"""The ways in which a library can be made to list its kernels, and to run a model."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from resolver import dtypes
from resolver.builder.results import LinkedLibrary
from resolver.builder.verify.runner import Runner, Tensor
from resolver.builder.verify.worker import protocol
from resolver.builder.verify.worker.protocol import RunnerError
from resolver.check.library.ask import ask_library
from resolver.check.library.protos import read_kernels
from resolver.errors import FindingError, InputError
from resolver.host import elf
from resolver.host.files import StrPath
from resolver.host.processes import call_worker
from resolver.index import Kernel
from resolver.model.location import local_path
from resolver.model.workload import SERVE
from resolver.reference.recording import Reference
from resolver.reference.running import request_for

DELIVER_ANYWAY = "--no-verify delivers the library all the same."

_TENSORFLOW_MARKER = b"Op type not registered"
# What kernels say when their switch over dtypes has no case for a tensor. A "fusion type" or a
# "loss type" is not a dtype.
_UNSUPPORTED_DTYPE = re.compile(
    r"(?i)(unsupported|unhandled|unimplemented|unexpected) (data ?|d)?type"
    r"|(?<!fusion )type (is )?not supported|not supported, DataType"
    r"|not (implemented|supported) for (data|d)?type|Cast \w+ to \w+ is not supported"
)


class Interface(ABC):
    prefix = ""
    """The prefix of the functions that run a model. Empty for TensorFlow's C API."""

    def __init__(self, built: LinkedLibrary, runner: Runner) -> None:
        self._built, self.runner = built, runner

    def hint_for(self, error: RunnerError) -> str:
        """`--select kernels` helps only if dtypes were left out, and the error is about one."""
        if _UNSUPPORTED_DTYPE.search(str(error)) and any(
            unit.types is not None or unit.casts is not None for unit in self._built.units
        ):
            return "A kernel may need a dtype that was left out of it: try --select kernels."
        return DELIVER_ANYWAY

    @abstractmethod
    def kernels(self) -> Iterable[Kernel]: ...

    def libraries(self) -> list[Path]:
        """What must be loaded to run a model. The last one is called."""
        return [self._built.library]

    def saved_model(self, reference: Reference) -> tuple[Path | None, Sequence[str]]:
        """The folder and the tags, if the library loads the model as a SavedModel."""
        return None, ()

    def run(self, reference: Reference) -> list[list[Tensor]]:
        """The tensors that each of the reference's steps fetches."""
        assert reference.graph
        folder, tags = self.saved_model(reference)
        if folder is None:
            items = self.run_graph(reference.graph, reference.steps)
        else:
            # The library's own loader restores variables and fills tables.
            steps = [step for step in reference.steps if not step["setup"]]
            task = protocol.run_task("", "model", tags, steps)
            items = self.runner.call(self.libraries(), task, {"model": folder})
        return protocol.by_step(reference.steps, items)

    def run_graph(self, graph: Path, steps: Sequence[Mapping[str, Any]]) -> list[Tensor]:
        # Clients tell a memory-mapped graph by the end of its name.
        name = "model" + graph.suffix
        task = protocol.run_task(self.prefix, name, None, steps)
        return self.runner.call(self.libraries(), task, {name: graph})

    def ask_worker(
        self, name: str, reference: Reference, python: StrPath | None, **more: object
    ) -> Any:
        """Call a verification worker, which can run both TensorFlow and this library."""
        saved_model, tags = self.saved_model(reference)
        with self.runner.prepared(self.libraries()) as folder:
            request = {
                **request_for(reference.model, None),
                "steps": reference.steps,
                "folder": str(folder),
                "command": self.runner.command,
                "libraries": [library.name for library in self.libraries()],
                "prefix": self.prefix,
                "saved_model": saved_model and str(saved_model),
                "loaded_tags": tags,
                "may_be_old": self._built.may_be_old,
                **more,
            }
            return call_worker(f"resolver.builder.verify.worker.{name}", request, python)


class ClientInterface(Interface):
    """A client's library. Unless it exports `DS_RunModel`, a probe library runs the models.

    With a shared framework, the probe uses the client's own kernel registry. Otherwise the probe is
    linked from the same objects, and the kernels are listed from the client's library if possible.
    """

    def __init__(self, built: LinkedLibrary, runner: Runner) -> None:
        super().__init__(built, runner)
        shared = [built.library] * bool(built.companions)
        self._probe = [*shared, *built.others] if built.others else []
        with elf.opened(built.library) as file:
            self.prefix = "DS_" if file.exported_among(["DS_RunModel"]) else "Resolver"
            self._has_framework = any("libtensorflow" in name for name in file.needed)

    def kernels(self) -> Iterable[Kernel]:
        built = self._built
        if self.runner.is_native and not built.companions:
            with suppress(InputError):
                return ask_library(built.library).all_kernels()
        if not self._has_framework and _TENSORFLOW_MARKER not in built.library.read_bytes():
            raise FindingError(
                f"{built.library.name}: it was built, but holds no TensorFlow",
                f"Check that --target links the rule that was patched. {DELIVER_ANYWAY}",
            )
        (listing,) = self.runner.call(self._probes(), ["kernels of probe"])
        return map(_kernel, listing.decode().splitlines())

    def libraries(self) -> list[Path]:
        return [self._built.library] if self.prefix == "DS_" else self._probes()

    def _probes(self) -> list[Path]:
        if not self._probe:
            raise FindingError(
                f"{self._built.library.name}: no model was run in it: it exports no DS_RunModel, "
                "and the probe that would stand in for that could not be built",
                f"Bazel's log says why. {DELIVER_ANYWAY}",
            )
        return self._probe


class CInterface(Interface):
    """TensorFlow's C API, called as its users call it."""

    def kernels(self) -> Iterable[Kernel]:
        return read_kernels(self.runner.call(self.libraries(), ["registry of C API"])[0])

    def saved_model(self, reference: Reference) -> tuple[Path | None, Sequence[str]]:
        model = reference.model
        if reference.graph and reference.graph.is_dir():
            return reference.graph, model.tags or SERVE
        path = local_path(model.path).absolute()
        folder = path.parent if path.name == "saved_model.pb" else path
        return (folder, model.tags) if (folder / "saved_model.pb").is_file() else (None, ())


def _kernel(line: str) -> Kernel:
    op, device, label, *columns = line.split("\t")
    constraints = {
        name: tuple(dtypes.from_number(int(number)) for number in numbers)
        for name, *numbers in map(str.split, columns)
    }
    return Kernel(op, device, label, constraints)
