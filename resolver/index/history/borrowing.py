"""An approximate index for a release that has no bundled one."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from resolver.index import Index, Kernel, OpDef, Target, bundled_index, bundled_versions
from resolver.index.history.ops import known_ops, op_history
from resolver.index.history.releases import position, wheel_of


class BorrowedIndex(Index):
    """The nearest bundled index, with each op corrected to match one release's wheel.

    Source files, classes and labels come from the nearest index. If that is older than the
    release, the next newer index provides the ops and kernels that were added in between.
    """

    def __init__(self, release: str) -> None:
        here = position(release)
        # On a tie the newer index wins, as it has more of the release's ops.
        versions = sorted(bundled_versions(), key=lambda v: (abs(position(v) - here), -position(v)))
        newer = [version for version in versions if position(version) > here]
        self._lenders = [bundled_index(v) for v in dict.fromkeys([versions[0], *newer[:1]])]
        self.nearest = self._lenders[0]
        super().__init__(self.nearest._data, release)
        self.release = replace(self.nearest.release, version=wheel_of(release).version)

    def differs(self, op: str) -> bool:
        """Whether the release and the nearest index disagree on an op's attributes or kernels."""
        return _facts(op, self.name) != _facts(op, self.nearest.name)

    @property
    def op_names(self) -> list[str]:
        names = {name for lender in self._lenders for name in lender.op_names}
        return sorted(name for name in names if self.op(name))

    def op(self, name: str) -> OpDef | None:
        past = op_history(name)
        if not past.defined:
            return self.nearest.op(name)
        released = past.definition(self.name)
        lent = next(filter(None, (lender.op(name) for lender in self._lenders)), None)
        return replace(lent, attrs=released.attrs) if lent and released else None

    def kernels(self, op: str) -> tuple[Kernel, ...]:
        if op not in self._kernels:
            self._kernels[op] = tuple(self._borrow_kernels(op)) if self.op(op) else ()
        return self._kernels[op]

    def all_kernels(self) -> Iterator[Kernel]:
        return (kernel for op in self.op_names for kernel in self.kernels(op))

    def public_label(self, owner: str) -> str:
        having = (lender for lender in self._lenders if lender.target(owner))
        return next(having, self.nearest).public_label(owner)

    def target(self, label: str) -> Target | None:
        return next(filter(None, (lender.target(label) for lender in self._lenders)), None)

    def _borrow_kernels(self, op: str) -> Iterator[Kernel]:
        offers = [lender.kernels(op) for lender in self._lenders if lender.op(op)]
        if not self.differs(op):
            yield from offers[0]
            return
        # The history comes from CPU wheels, so kernels that need CUDA are kept as they are.
        yield from (k for k in offers[0] if k.device == "GPU" or k.cuda_only)
        for released in op_history(op).kernels(self.name):
            shared = ([*filter(None, (_overlap(k, released) for k in offer))] for offer in offers)
            yield from next(filter(None, shared), ())


@cache
def index_of_release(release: str) -> Index:
    """The index for one of `known_releases()`."""
    return bundled_index(release) if release in bundled_versions() else BorrowedIndex(release)


def differing_ops(index: BorrowedIndex) -> list[str]:
    """Every op on which a release and its nearest index disagree, except oneDNN's ops."""
    return [op for op in known_ops() if not op.startswith("_Mkl") and index.differs(op)]


def _facts(op: str, release: str) -> object:
    past = op_history(op)
    definition = past.definition(release)
    kernels = [kernel for kernel in past.kernels(release) if not kernel.label.startswith("Mkl")]
    return definition and (sorted(definition.attrs), kernels)


def _overlap(lent: Kernel, released: Kernel) -> Kernel | None:
    """The bundled index's kernel, narrowed to the dtypes that the release's kernel takes too."""
    if lent.device == "GPU" or lent.cuda_only or lent.label != released.label:
        return None
    constraints = dict(released.constraints)
    for name, values in lent.constraints.items():
        constraints[name] = tuple(v for v in values if v in constraints.get(name, values))
    return replace(lent, constraints=constraints) if all(constraints.values()) else None
