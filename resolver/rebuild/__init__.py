"""Patch a BUILD file, build its library with Bazel, and prove that the models run in it.

`pipeline` tells the story, once `preparation` has settled what to use. There are two builders.
`checkout` works in the user's own workspace. `generated` makes one: `standins` hosts the user's
BUILD file, `units` and `helpers` choose TensorFlow's files, `selection` and `layout` say how they
are compiled, and a `runtime` (`wheel` or `static`) is what they link to. `references` records what
Python TensorFlow computes, and `verify` holds the library to it.
"""

from resolver.rebuild.compile.units import Select
from resolver.rebuild.pipeline import rebuild, rehearse
from resolver.rebuild.records import Options, Rebuilt, Rehearsal, Verified

__all__ = ["Options", "Rebuilt", "Rehearsal", "Select", "Verified", "rebuild", "rehearse"]
