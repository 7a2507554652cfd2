"""Find the kernel targets that `resolver fold` would make unnecessary."""

from resolver.plan.records import Origin, Plan, Provision


def is_foldable(provision: Provision, plan: Plan) -> bool:
    """Whether every node of the need only computes a constant, through stateless ops."""
    through = provision.need.constant_through
    if provision.origin is not Origin.MODEL or not through or provision.need.op == "Const":
        return False
    definitions = (plan.index.op(op) for op in through)
    return all(op_def and not op_def.stateful for op_def in definitions)


def foldable_targets(plan: Plan) -> list[str]:
    """The kernel targets that only constant subgraphs need."""
    if any(not model.format.startswith(("graphdef", "memmapped")) for model in plan.needs.models):
        return []
    own = [provision for provision in plan.provisions if provision.certain and provision.kernel]
    kept = {provision.target for provision in own if not is_foldable(provision, plan)}
    return sorted({provision.target for provision in own} - kept)
