"""Checks that a library registers each planned kernel, and can instantiate it."""

import base64
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from resolver import dtypes
from resolver.builder.verify.interfaces import Interface
from resolver.builder.verify.worker.protocol import RunnerError
from resolver.errors import FindingError
from resolver.index import Kernel
from resolver.plan import Provision
from resolver.reference.recording import Reference
from resolver.reference.running import kernel_types


def count_registered(
    library: Path, kernels: Iterable[Kernel], provisions: Iterable[Provision]
) -> int:
    """Count the needed kernels in the library. Raise if one that is surely needed is missing."""
    registered = defaultdict(list)
    for kernel in kernels:
        registered[kernel.op, kernel.device, kernel.label].append(kernel.constraints)
    seen, missing = set(), set()
    for provision in provisions:
        if (wanted := provision.kernel) is None:
            continue
        types = provision.need.types
        found = any(
            all(
                dtypes.flatten({name: types[name]}) <= set(allowed)
                for name, allowed in constraints.items()
                if name in types
            )
            for constraints in registered[wanted.op, wanted.device, wanted.label]
        )
        if found:
            seen.add((wanted.op, wanted.device, wanted.label, str(wanted.constraints)))
        elif provision.certain:
            missing.add(wanted.op + (f" ({dtypes.describe(types)})" if types else ""))
    if missing:
        raise FindingError(
            f"{library.name}: it has no kernel for {', '.join(sorted(missing))}",
            "Check that the library depends on the rule that was patched (see --rule and "
            "--target), and that --tf describes this source tree.",
        )
    return len(seen)


def instantiate_idle(
    interface: Interface, reference: Reference, provisions: Sequence[Provision]
) -> None:
    """Have the library construct the planned kernels that none of the model's runs reached.

    A session constructs all the kernels of a run before it executes the first. This run then stops
    at a placeholder that is not fed.
    """
    planned = [each for each in provisions if each.kernel and each.certain]
    idle = [kernel for kernel in reference.idle if any(_matches(kernel, each) for each in planned)]
    if not idle or not any(each.need.op == "Placeholder" for each in planned):
        return
    step = {"feeds": [], "fetches": [], "targets": [kernel["node"] for kernel in idle]}
    with tempfile.TemporaryDirectory(prefix="resolver-") as scratch:
        # Serialized messages that are joined read as one.
        graph = Path(scratch, "idle.pb")
        graph.write_bytes(b"".join(base64.b64decode(kernel["graph"]) for kernel in idle))
        try:
            interface.run_graph(graph, [step])
        except RunnerError as error:
            if "must feed a value" not in str(error):
                raise FindingError(
                    f"{reference.model.path}: the library cannot instantiate a kernel of a "
                    f"branch that no input took: {error}",
                    interface.hint_for(error),
                ) from error


def executed(references: Iterable[Reference], provisions: Iterable[Provision]) -> list[Provision]:
    """The planned kernels that some model's runs execute."""
    ran = defaultdict(list)
    for kernel in (kernel for reference in references for kernel in reference.ran):
        ran[kernel["op"]].append(kernel)
    return [p for p in provisions if p.kernel and any(_matches(each, p) for each in ran[p.need.op])]


def _matches(kernel: Mapping[str, Any], provision: Provision) -> bool:
    """Whether a kernel that a worker reported is the one that a provision stands for."""
    planned, found = provision.need.types, kernel_types(kernel)
    is_alike = all(planned.get(name, value) == value for name, value in found.items())
    return is_alike and kernel["op"] == provision.need.op
