"""Check a client's BUILD file against a plan, or patch it so that it covers the plan.

1. `source` parses the file, and `deps` follows a rule's deps through variables, macros, selects
   and other packages.
2. `rules` picks the rule, and `configurations` lists the combinations of select arms that it can
   be built with. `locate` returns both as a `Site`. No index is needed up to this point.
3. `coverage` looks up in the index what the deps provide, and `variants` decides which
   configurations must be able to run the models.
4. For a check, `review` reports what those configurations lack.
5. For a patch, `changes` decides which deps to add and remove, `placement` picks a list for each
   new dep, and `patcher` applies the text edits of `edit`.

`makefile` checks the list of source files that a Makefile build has instead of a BUILD file.
"""

from resolver.buildfile.locate import find_site
from resolver.buildfile.patch import FileChange, Patch
from resolver.buildfile.patcher import make_patch
from resolver.buildfile.review import review_site
from resolver.buildfile.source import BuildFile
from resolver.check.verdict import Verdict
from resolver.host.files import StrPath
from resolver.plan import Plan

__all__ = ["FileChange", "Patch", "check_build", "make_patch"]


def check_build(plan: Plan, build: StrPath, *, rule: str | None = None) -> Verdict:
    """What the plan surely needs that a BUILD file lacks, and the deps that nothing needs."""
    return review_site(plan, find_site(BuildFile.read(build), rule))
