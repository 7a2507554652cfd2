"""An index with more ops and kernels than its tree has."""

from collections.abc import Iterable, Iterator

from resolver.index.index import Index
from resolver.index.records import Kernel, OpDef, Target


class ExtendedIndex(Index):
    """The added definitions replace those of `base`. The added kernels join its own."""

    def __init__(self, base: Index, ops: Iterable[OpDef], kernels: Iterable[Kernel]) -> None:
        super().__init__(base._data, base.name)
        self.release, self.tree, self._base = base.release, base.tree, base
        self._added_ops, self._added_kernels = {op.name: op for op in ops}, tuple(kernels)

    @property
    def op_names(self) -> list[str]:
        return sorted({*self._base.op_names, *self._added_ops})

    def op(self, name: str) -> OpDef | None:
        return self._added_ops.get(name) or self._base.op(name)

    def kernels(self, op: str) -> tuple[Kernel, ...]:
        return (*(k for k in self._added_kernels if k.op == op), *self._base.kernels(op))

    def all_kernels(self) -> Iterator[Kernel]:
        yield from self._added_kernels
        yield from self._base.all_kernels()

    def public_label(self, owner: str) -> str:
        return self._base.public_label(owner)

    def target(self, label: str) -> Target | None:
        return self._base.target(label)
