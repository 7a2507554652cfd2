"""Questions that an index answers."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from resolver.host.files import StrPath, read_bytes, write_atomically
from resolver.index import store
from resolver.index.records import Kernel, OpDef, Problem, Release, Target


class Index:
    """One TensorFlow tree's op definitions, kernel registrations and Bazel targets."""

    def __init__(
        self, data: bytes, name: str = "index", tree: Path | None = None, *, lazy: bool = False
    ) -> None:
        """Damaged data is refused at once, unless `lazy` puts off reading it until it is used."""
        self.name = name
        """What `--tf` takes to select this index: a bundled version or a path."""
        self.tree = tree
        """The checkout that was indexed, when the index was opened through it."""
        self._data = data
        self._parts = None if lazy else store.unpack(data, name)
        self._ops: dict[str, OpDef] = {}
        self._kernels: dict[str, tuple[Kernel, ...]] = {}
        self._targets: dict[str, Target] = {}

    def _unpacked(self) -> tuple[Release, tuple[Problem, ...], dict[str, store.Section]]:
        self._parts = self._parts or store.unpack(self._data, self.name)
        return self._parts

    @cached_property
    def release(self) -> Release:
        return self._unpacked()[0]

    @cached_property
    def problems(self) -> tuple[Problem, ...]:
        return self._unpacked()[1]

    @cached_property
    def _sections(self) -> dict[str, store.Section]:
        return self._unpacked()[2]

    def __repr__(self) -> str:
        return f"<Index {self.name}: TensorFlow {self.release.version}>"

    @classmethod
    def load(cls, path: StrPath) -> "Index":
        """Open a file that `save` or `resolver index -o` wrote."""
        return cls(read_bytes(path, store.MAX_BYTES), str(path))

    def save(self, path: StrPath) -> None:
        write_atomically(path, self._data)

    @property
    def op_names(self) -> list[str]:
        """The ops that the tree defines, sorted."""
        return list(self._sections["ops"])

    @property
    def labels(self) -> list[str]:
        """The labels that `target` knows, sorted."""
        return list(self._sections["targets"])

    def op(self, name: str) -> OpDef | None:
        if name not in self._ops and name in self._sections["ops"]:
            self._ops[name] = store.decode_op(name, self._sections["ops"][name])
        return self._ops.get(name)

    def kernels(self, op: str) -> tuple[Kernel, ...]:
        """The kernels of one op, on every device."""
        if op not in self._kernels:
            rows = self._sections["kernels"].get(op, ())
            self._kernels[op] = tuple(store.decode_kernel(op, row) for row in rows)
        return self._kernels[op]

    def all_kernels(self) -> Iterator[Kernel]:
        for op in self._sections["kernels"]:
            yield from self.kernels(op)

    def registers(self, source: str) -> bool:
        """Whether a file registers any kernel or op."""
        return source in self._sections["sources"]

    def kernels_in(self, source: str) -> tuple[Kernel, ...]:
        ops = self._sections["sources"].get(source, {}).get("kernels", ())
        return tuple(k for op in ops for k in self.kernels(op) if k.source == source)

    def ops_in(self, source: str) -> tuple[str, ...]:
        """The ops that a file defines."""
        return tuple(self._sections["sources"].get(source, {}).get("ops", ()))

    def owners(self, source: str) -> tuple[str, ...]:
        """The libraries that compile a registering file, the best one to depend on first."""
        return tuple(self._sections["sources"].get(source, {}).get("owners", ()))

    def public_label(self, owner: str) -> str:
        """The narrowest label that any package may depend on to link `owner`.

        Empty if there is none.
        """
        return str(self._sections["labels"].get(owner, owner))

    def target(self, label: str) -> Target | None:
        """The C++ rule, filegroup or alias with this absolute label."""
        if label not in self._targets:
            row = self._sections["targets"].get(label)
            if row is None:
                return None
            self._targets[label] = store.decode_target(label, row)
        return self._targets[label]

    def closure(self, labels: Iterable[str], *, any_configuration: bool = False) -> list[Target]:
        """The known targets among `labels` and all that they depend on, sorted by label."""
        found: dict[str, Target] = {}
        pending = list(labels)
        while pending:
            label = pending.pop()
            if label not in found and (target := self.target(label)):
                found[label] = target
                pending += target.deps + (target.other_deps if any_configuration else ())
        return [found[label] for label in sorted(found)]
