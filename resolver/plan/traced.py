"""Adding to a plan the kernels that a run in TensorFlow instantiated."""

from collections.abc import Sequence
from dataclasses import replace

from resolver.index import Index
from resolver.model import Needs
from resolver.plan.records import Origin, Provision
from resolver.plan.runtime import Insertion
from resolver.plan.serving import serve


def with_traced(predicted: Sequence[Provision], needs: Needs, index: Index) -> list[Provision]:
    """Mark the provisions that a trace confirms, and add one for each kernel that none covers."""
    provisions = list(predicted)
    for need in needs.traced:
        request = Insertion(need, Origin.TRACED, "TensorFlow instantiated it in a run", True)
        # The log also shows attempts, such as at folding, for which there is no kernel.
        for seen in serve(request, index, needs.device):
            same = [i for i, known in enumerate(provisions) if _is_seen_in(known, seen)]
            for position in same:
                provisions[position] = replace(provisions[position], traced=True)
            # Grappler may have been predicted to insert an op that runs for another reason too.
            # Only the fused ops, whose names start with an underscore, have no other source.
            origins = {provisions[position].origin for position in same}
            if not origins or (origins == {Origin.GRAPPLER} and not need.op.startswith("_")):
                provisions.append(replace(seen, traced=True))
    return provisions


def _is_seen_in(known: Provision, seen: Provision) -> bool:
    """Whether a provision accounts for a traced kernel. One that names no dtype serves any."""
    if known.need.op != seen.need.op or known.kernel != seen.kernel:
        return False
    return all(
        isinstance(dtype, tuple) or seen.need.types.get(name, dtype) == dtype
        for name, dtype in known.need.types.items()
    )
