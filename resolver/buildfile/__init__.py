"""A client's BUILD file: checking it against a plan, and patching it to cover one.

`source` parses it, `deps` follows a rule's deps, `locate` picks the rule and the list, `coverage`
says what they provide, `review` judges, `changes` and `slim` decide, and `edit` moves the bytes.
"""

from resolver.buildfile.locate import find_site
from resolver.buildfile.patch import FileChange, Patch
from resolver.buildfile.patcher import make_patch
from resolver.buildfile.review import review_site
from resolver.buildfile.source import BuildFile
from resolver.check import Verdict
from resolver.plan import Plan
from resolver.system.files import StrPath

__all__ = ["FileChange", "Patch", "check_build", "make_patch"]


def check_build(plan: Plan, build: StrPath, *, rule: str | None = None) -> Verdict:
    """What the plan surely needs that a BUILD file lacks, and the deps that nothing needs."""
    return review_site(plan, find_site(BuildFile.read(build), rule, plan.needs.device))
