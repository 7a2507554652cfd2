"""Find, link and verify only the TensorFlow kernels that a model needs.

    model files ──> Needs ─┐                 ┌─> targets, BUILD patch, header
                           ├─> Plan (pure) ──┼─> check, why, explain, requires
    TensorFlow ───> Index ─┘                 └─> Request ─> pipeline ─> library

`model` reads the needs, `index` describes a TensorFlow tree, and `plan` matches the two. `check`,
`buildfile`, `explain` and `builder` work from the plan. `reference` and `fold` run models in Python
TensorFlow, and `cli` parses and prints. docs/architecture.md has the whole map.

    >>> import resolver
    >>> plan = resolver.resolve(["examples/mfsc.pb"], tf="2.14")
    >>> "//tensorflow/core/kernels:cwise_op" in plan.labels
    True
"""

from collections.abc import Iterable

from resolver.errors import BuildError, FindingError, InputError, ResolverError
from resolver.host.files import StrPath
from resolver.index import Index
from resolver.model import Workload, read_needs
from resolver.model.workload import WHOLE_MODEL
from resolver.plan import Plan, make_plan
from resolver.plan.selection import select_index
from resolver.version import __version__

__all__ = [
    "BuildError",
    "FindingError",
    "InputError",
    "Plan",
    "ResolverError",
    "Workload",
    "__version__",
    "make_plan",
    "resolve",
]


def resolve(
    models: Iterable[StrPath] | StrPath,
    *,
    tf: Index | StrPath | None = None,
    device: str = "cpu",
    memmapped: bool = False,
    workload: Workload = WHOLE_MODEL,
) -> Plan:
    """The plan for some models. The arguments mean what the flags of `ops-to-targets` mean."""
    needs = read_needs(models, device, workload)
    index = tf if isinstance(tf, Index) else select_index(tf, needs).index
    return make_plan(needs, index, memmapped=memmapped)
