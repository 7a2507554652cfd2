"""Looking up ops, kernels and targets in an index, and opening the bundled indexes."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from resolver.host.files import StrPath, read_bytes, write_atomically
from resolver.host.resources import resource
from resolver.index import store
from resolver.index.records import Kernel, OpDef, Target
from resolver.traversal import reachable

FOLDER = resource("resolver/index/bundled")
_SUFFIX = ".index.gz"


class Index:
    """One TensorFlow tree's op definitions, kernel registrations and Bazel targets."""

    def __init__(self, data: bytes, name: str = "index") -> None:
        self.name = name
        """What `--tf` takes to select this index: a bundled version or a path."""
        self.tree: Path | None = None
        """The checkout that was indexed, when the index was opened through it."""
        self._data = data
        self.release, self.problems, self._sections = store.unpack(data, name)
        self._ops: dict[str, OpDef] = {}
        self._kernels: dict[str, tuple[Kernel, ...]] = {}
        self._targets: dict[str, Target] = {}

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
        if label not in self._targets and label in self._sections["targets"]:
            self._targets[label] = store.decode_target(label, self._sections["targets"][label])
        return self._targets.get(label)

    def closure(self, labels: Iterable[str], *, any_configuration: bool = False) -> list[Target]:
        """The known targets among `labels` and all that they depend on, sorted by label."""

        def deps(label: str) -> tuple[str, ...]:
            target = self.target(label) or Target(label)
            return target.deps + (target.other_deps if any_configuration else ())

        return list(filter(None, map(self.target, sorted(reachable(labels, deps)))))


def bundled_versions() -> list[str]:
    """The versions that have an index of their own, oldest first."""
    names = (path.name.removesuffix(_SUFFIX) for path in FOLDER.glob("*" + _SUFFIX))
    return sorted(names, key=version_key)


def version_key(version: str) -> list[int]:
    """A version's major and minor number, to sort by."""
    return [int(part) for part in re.findall(r"\d{1,4}", version)[:2]]


@cache
def bundled_index(version: str) -> Index:
    """The index for one of `bundled_versions()`."""
    return Index((FOLDER / (version + _SUFFIX)).read_bytes(), version)
