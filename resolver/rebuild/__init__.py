"""Build a library with Bazel, and prove that the models run in it.

`pipeline` tells the story for the user's own client, and `standalone` for libtensorflow. Both
settle their `tools` and the `core_plan`, and leave the rest to `proving`. The latter may first swap
the models for those of `optimizing`, or ship copies from `converting`. Below them:

products/   what is linked: a client, or the C API
runtimes/   where the core comes from, and the two builders: `workspace` and `generated`
compile/    which of TensorFlow's files are compiled, and what is left out of each
verify/     holding the library to the plan, and to Python TensorFlow's results
report/     what takes the room
"""

from resolver.rebuild.compile.units import Select
from resolver.rebuild.options import Listener, Options
from resolver.rebuild.pipeline import rebuild, rehearse
from resolver.rebuild.results import Rebuilt, Rehearsal, Verified
from resolver.rebuild.standalone import build

__all__ = [
    "Listener",
    "Options",
    "Rebuilt",
    "Rehearsal",
    "Select",
    "Verified",
    "build",
    "rebuild",
    "rehearse",
]
