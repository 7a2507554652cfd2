"""The Bazel package that compiles the core, as a `Runtime`."""

import posixpath
import shutil
import subprocess
from pathlib import Path

from resolver.cache import cache_dir, digest, locked
from resolver.errors import BuildError, InputError
from resolver.plan import Origin, Plan
from resolver.rebuild.products.client.substitutes import PACKAGE as KERNELS_PACKAGE
from resolver.rebuild.runtimes.linked_core import Runtime
from resolver.rebuild.runtimes.static import third_party, tuning
from resolver.rebuild.runtimes.static.core import PROTO_TEXT, Core, find_core
from resolver.system.folders import synchronize
from resolver.tensorflow_tree.sources import Sources, version_of
from resolver.text.rendering import render

_TEMPLATES = (
    "core.h",
    "exports.lds",
    "fft.cc",
    "generator.cc",
    "mutex.cc",
    "no_collectives.cc",
    "relr.cc",
    "verbose.h",
)
_OPTIONS = "tensorflow/core/framework/registration/options.h"
# Libraries of headers alone, at the commits that TensorFlow pins, which no distribution has.
_FROM_THE_WHEEL = (
    *("Eigen", "unsupported", "include/float8.h", _OPTIONS),
    *("external/gemmlowp", "external/highwayhash"),
)
# The generator of messages is linked with these, so they cannot wait for any message.
_PLATFORM = ("default/env_time.cc", "default/logging.cc", "protobuf.cc")
_PLATFORM_FOLDER = "tensorflow/tsl/platform/"
_LISTS_OPS = "tensorflow/core/framework/op.cc"
_HEAVY_HEADER = "tensorflow/core/framework/tensor.h"


def static_runtime(tree: Path, plan: Plan, wheel_include: Path) -> Runtime:
    """The core of `tree`. The plan decides what is linked, never how the core is compiled."""
    platform = [_PLATFORM_FOLDER + name for name in _PLATFORM]
    if not all((tree / path).is_file() for path in (*platform, PROTO_TEXT)):
        raise InputError(
            f"{tree}: the static runtime does not know the layout of TensorFlow {version_of(tree)}",
            "It is made for 2.14. With this tree, use --runtime wheel or --runtime workspace.",
        )
    _require_system_packages()
    libraries = third_party.unpacked()
    sources = Sources(tree)
    core = find_core(sources, plan.index, libraries["protobuf"])
    compiled = [*core.roots, *core.on_demand]
    own_protos = [path for path in core.protos if not path.startswith("google/")]

    mirror = cache_dir() / "static" / f"tree-{digest(str(tree))}"
    with locked(mirror):
        linked = (*compiled, *core.headers, *own_protos, PROTO_TEXT)
        synchronize(mirror, {path: tree / path for path in linked})

    build = render(
        "static/BUILD.j2",
        kernels_package=KERNELS_PACKAGE,
        core=core,
        own_protos=own_protos,
        platform=platform,
        proto_text=PROTO_TEXT,
        protobuf_lite=third_party.lite_sources(libraries["protobuf"]),
        units=[_unit(path, core, sources) for path in compiled if path not in platform],
        copts=tuning.COPTS,
        small=tuning.SMALL,
        collectives=_has_collectives(plan),
        relr=tuning.packs_relocations(),
    )
    return Runtime(
        name="static",
        files={
            "BUILD": build,
            "tree": mirror,
            **{name: render(f"static/{name}.j2") for name in _TEMPLATES},
            **{f"third_party/{name}": folder for name, folder in libraries.items()},
            **{
                f"wheel/{name}": wheel_include / name
                for name in _FROM_THE_WHEEL
                if (wheel_include / name).exists()
            },
        },
        include_dirs=(mirror,),
        flags=tuning.FLAGS,
        copts=tuning.COPTS,
        source_copts=tuning.source_copts(plan),
        sources=_optional_sources(core, plan),
        provided=frozenset(compiled),
        grappler=False,
    )


def _unit(source: str, core: Core, sources: Sources) -> dict[str, object]:
    hot = tuning.is_hot_core(source)
    return {
        "source": source,
        "object": "objects/" + posixpath.splitext(source)[0] + ".pic.o",
        "root": source in core.roots,
        "hot": hot,
        "precompiled": not hot and _HEAVY_HEADER in sources.reach([source], lambda sought: True),
        "verbose": source == _LISTS_OPS,
    }


def _optional_sources(core: Core, plan: Plan) -> tuple[str, ...]:
    """The files of the core that register something, as far as the models can use it."""
    rewritten = any(
        provision.kernel is None
        or provision.origin is Origin.LOWERING
        or any("func" in attr.kind for attr in provision.op_def.attrs.values())
        for provision in plan.provisions
    )
    return (
        *core.registering,
        *(core.passes if rewritten else ()),
        *(core.collectives if _has_collectives(plan) else ()),
    )


def _has_collectives(plan: Plan) -> bool:
    return any("collective" in provision.op_def.source for provision in plan.provisions)


def _require_system_packages() -> None:
    present = {
        "lld": shutil.which("ld.lld"),
        "binutils": shutil.which("objcopy"),
        "libre2-dev": _has_header("re2/re2.h"),
        "zlib1g-dev": _has_header("zlib.h"),
    }
    if missing := [package for package, found in present.items() if not found]:
        raise BuildError(
            f"the static runtime needs these Debian packages: {', '.join(missing)}",
            f"Install them with `apt-get install {' '.join(missing)}`.",
        )


def _has_header(name: str) -> bool:
    """A missing compiler is reported elsewhere, so it does not count against the header."""
    compiler = shutil.which("gcc") or shutil.which("cc")
    if compiler is None:
        return True
    source = f"#if !__has_include(<{name}>)\n#error\n#endif\n".encode()
    return not subprocess.run([compiler, "-E", "-"], input=source, capture_output=True).returncode
