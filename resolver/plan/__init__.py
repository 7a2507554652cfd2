"""The planner, which matches the needs of some models against an index of TensorFlow."""

from resolver.plan.planner import make_plan
from resolver.plan.records import Dep, Gap, Kind, Origin, Plan, Provision

__all__ = ["Dep", "Gap", "Kind", "Origin", "Plan", "Provision", "make_plan"]
