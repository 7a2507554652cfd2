"""The kernels that are refused are exactly those that the source shows cannot be compiled."""

import re

import pytest

from resolver.builder.tf_2_14 import layout
from resolver.builder.tf_2_14.unbuildable import obstacle_to
from resolver.index.tree import conditions
from resolver.index.tree.sources import Sources
from tests.rebuild.bench import copy_client
from tests.support import run
from tools import survey

# Headers of what the static core does not have.
ABSENT = re.compile(
    r"grpcpp/|sobol_data\.h|Python\.h|tensorflow/core/data/(rewrite_utils\.h|service/)"
    r"|tensorflow/core/(debug|grappler)/|tensorflow/(lite|compiler/mlir|compiler/jit)/"
    r"|tensorflow/core/kernels/data/experimental/sql/|tensorflow/core/distributed_runtime/"
)


def test_the_list_follows_from_the_source(tf_tree):
    mobile = Sources(tf_tree, macros=conditions.MOBILE)
    desktop = Sources(tf_tree, macros=conditions.ON_CPU)
    kernels = [each for found in survey.cpu_kernels(survey.INDEX).values() for each in found]
    lacking = {
        source
        for source in {kernel.source for kernel in kernels}
        for name in (source, *mobile.included_names([source], lambda name: "/kernels/" in name))
        if ABSENT.match(name)
    }
    compiled_out = {
        kernel.op
        for kernel in kernels
        if f'"{kernel.op}"' in desktop.text(kernel.source)
        and f'"{kernel.op}"' not in mobile.text(kernel.source)
        and not layout.DESKTOP_KERNELS & {kernel.source, *mobile.includes(kernel.source)}
    }
    derived = compiled_out | {kernel.op for kernel in kernels if kernel.source in lacking}
    # This one shares its file with the summary writers that need no database.
    assert derived | {"CreateSummaryDbWriter"} == set(survey.refused_ops())


def test_nearly_every_op_can_be_built():
    assert len(survey.refused_ops()) < 0.03 * len(survey.cpu_kernels(survey.INDEX))


def test_the_kernels_of_python_and_of_xla_are_refused_too():
    for op in ("PyFunc", "XlaLaunch"):
        assert all(map(obstacle_to, survey.INDEX.kernels(op)))


@pytest.mark.parametrize("command", ["build", "rebuild"])
def test_every_such_op_is_named_before_anything_is_fetched(command, tf, tmp_path):
    with tf.Graph().as_default() as graph:
        tf.math.sobol_sample(2, 3)
        tf.raw_ops.DebugIdentityV2(input=tf.constant(1.0))
    (tmp_path / "model.pb").write_bytes(graph.as_graph_def().SerializeToString())
    build = ["--build", copy_client(tmp_path)] if command == "rebuild" else []
    arguments = (tmp_path / "model.pb", *build, "--offline", "--out", tmp_path / "dist")
    result = run(command, *arguments, env={"RESOLVER_CACHE": str(tmp_path / "cache")})
    assert result.returncode == 1
    assert "DebugIdentityV2, for lack of TensorFlow's debugger" in result.stderr
    assert "SobolSample" in result.stderr
    assert "as a constant" in result.stderr
