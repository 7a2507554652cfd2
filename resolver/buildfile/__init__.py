"""A client's BUILD file: checking it against a plan, and patching it to cover one.

1. Reading: `source` parses a file, and `packages` finds the workspace's others. `deps` follows a
   rule's deps to their `entries`, through `variables`, `macros` and selects, whose `conditions`
   come from `settings`.
2. Without an index: `rules` picks the rule, `configurations` lists the ways to build it, and
   `sharing` says what other rules use too. `locate` puts these together as a site.
3. With an index: `coverage` says what deps provide, helped by `comments`, `fork` and `mobile`.
   `variants` says which configurations must run the models.
4. `review` judges them, with `remarks` on all that is not known.
5. `changes` decides what comes and goes, by `pruning`, `clashes` and `slim`. `placement` picks the
   lists, `edit` moves the bytes, and `patcher` makes the `patch`.

`makefile` judges the list of files that a Makefile build has in a BUILD file's place.
"""

from resolver.buildfile.locate import find_site
from resolver.buildfile.makefile import check_sources
from resolver.buildfile.patch import FileChange, Patch
from resolver.buildfile.patcher import make_patch
from resolver.buildfile.review import review_site
from resolver.buildfile.source import BuildFile
from resolver.check.verdict import Verdict
from resolver.host.files import StrPath
from resolver.plan import Plan

__all__ = ["FileChange", "Patch", "check_build", "check_sources", "make_patch"]


def check_build(plan: Plan, build: StrPath, *, rule: str | None = None) -> Verdict:
    """What the plan surely needs that a BUILD file lacks, and the deps that nothing needs."""
    return review_site(plan, find_site(BuildFile.read(build), rule))
