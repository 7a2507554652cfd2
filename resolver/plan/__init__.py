"""The plan: needs matched against an index. It knows nothing of the outputs made from it."""

from resolver.plan.planner import make_plan
from resolver.plan.records import Dep, Gap, Kind, Origin, Plan, Provision

__all__ = ["Dep", "Gap", "Kind", "Origin", "Plan", "Provision", "make_plan"]
